//! Starting the MCP servers that an agent file defines for itself.

use std::sync::Arc;

use toolyard_mcp::{McpConfig, ServerState};
use toolyard_subagents::{InlineServers, McpConnector};

use crate::{BoxError, Settings, ToolError, ToolSource, async_trait};

pub(in crate::settings) struct Connector(pub(in crate::settings) Settings);

#[async_trait]
impl McpConnector for Connector {
    async fn connect(&self, inline: InlineServers) -> Result<Arc<dyn ToolSource>, BoxError> {
        let wanted: Vec<_> = inline.servers.keys().cloned().collect();
        let listed = serde_json::json!({"mcpServers": inline.servers});
        let config = McpConfig::from_json_with(&listed, &self.0.variables())?;
        let config = self.0.allowed_mcp_servers(config);
        let warnings = config.warnings().join("\n");
        let client =
            self.0.mcp_client(config).cwd(inline.cwd).env_policy(inline.env_policy).connect();
        client.settled().await;
        for name in wanted {
            let status = client.status().into_iter().find(|it| it.name == name);
            let advice = status.as_ref().and_then(|it| it.advice.clone());
            let (what, cause) = match status.map(|it| it.state) {
                Some(ServerState::Connected { .. }) => continue,
                Some(ServerState::Failed { reason, .. }) => ("did not connect", reason),
                Some(other) => ("did not connect", format!("{other:?}")),
                None => ("did not connect: it is faulty, or the settings forbid it", warnings),
            };
            client.shutdown().await;
            let what = advice.as_deref().unwrap_or(what);
            // The cause may hold secrets, so only the host gets it.
            let error = ToolError::failed(format!("its MCP server `{name}` {what}."));
            return Err(error.with_source(cause).into_failure().into());
        }
        Ok(Arc::new(client))
    }
}
