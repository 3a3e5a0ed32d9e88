//! The sub-agent family, with the directories that the settings name and the MCP client.

use toolyard_subagents::{Origin, Subagents};

use crate::{RuntimeBuilder, Settings, Trust};

/// Starts from the host's own [`Subagents`], if it gave one.
pub(crate) fn add(builder: RuntimeBuilder, settings: &Settings) -> RuntimeBuilder {
    let mut family = builder.defaults_config::<Subagents>().cloned().unwrap_or_default();
    let origin =
        if settings.trust() == Trust::Trusted { Origin::Trusted } else { Origin::Untrusted };
    // In the home directory, the project's files are the user's own.
    let project = settings.project().filter(|project| Some(*project) != settings.home());
    let places = project.map(|it| (it, origin)).into_iter();
    for (place, origin) in places.chain(settings.home().map(|it| (it, Origin::Trusted))) {
        family = family.directory(place.join(".toolyard"), origin);
        family = family.directory(place.join(".claude"), origin);
    }
    #[cfg(feature = "mcp")]
    if !family.has_mcp() {
        family = family.mcp(mcp::Connector);
    }
    #[cfg(feature = "shell")]
    if settings.sandbox().backend().is_some() {
        family = family.beside_sandbox();
    }
    family.add_to(builder)
}

#[cfg(feature = "mcp")]
mod mcp {
    use std::sync::Arc;

    use toolyard_mcp::{McpClient, McpConfig, ServerState};
    use toolyard_subagents::{InlineServers, McpConnector};

    use crate::{BoxError, ToolError, ToolSource, async_trait};

    pub(super) struct Connector;

    #[async_trait]
    impl McpConnector for Connector {
        async fn connect(&self, inline: InlineServers) -> Result<Arc<dyn ToolSource>, BoxError> {
            let wanted: Vec<_> = inline.servers.keys().cloned().collect();
            let config = McpConfig::from_json(&serde_json::json!({"mcpServers": inline.servers}))?;
            let warnings = config.warnings().join("\n");
            let client =
                McpClient::builder(config).cwd(inline.cwd).env_policy(inline.env_policy).connect();
            client.settled().await;
            for name in wanted {
                let cause =
                    match client.status().into_iter().find(|it| it.name == name).map(|it| it.state)
                    {
                        Some(ServerState::Connected { .. }) => continue,
                        Some(ServerState::Failed { reason, .. }) => reason,
                        Some(other) => format!("{other:?}"),
                        None => warnings,
                    };
                client.shutdown().await;
                // The cause may hold secrets, so only the host gets it.
                let error = ToolError::failed(format!("its MCP server `{name}` did not connect."));
                return Err(error.with_source(cause).into_failure().into());
            }
            Ok(Arc::new(client))
        }
    }
}
