//! What a model is told about the tools of a server that has not listed them yet.

use std::sync::Arc;

use serde_json::Value;
use toolyard_core::support::clip_bytes;
use toolyard_core::{AnyTool, Context, McpOrigin, Reply, Tool, ToolError, async_trait};

use super::server::Server;
use super::tools::name;

/// `asked` is the name of a tool, or a keyword that may be the server's name.
pub(super) fn of(server: &Arc<Server>, asked: &str) -> Option<AnyTool> {
    let prefix = format!("mcp__{}__", server.name);
    let bare = asked.strip_prefix("mcp__").unwrap_or(asked);
    let is_tool = name::fits(&server.name, asked);
    let name = if is_tool {
        clip_bytes(asked, 128)
    } else if bare.eq_ignore_ascii_case(&server.name) {
        prefix.clone()
    } else {
        return None;
    };
    let why = server.why_no_tools()?;
    let origin = McpOrigin::new(&server.name, name.strip_prefix(&prefix).unwrap_or_default());
    Some(StandIn { name, origin, why, wanted: is_tool.then(|| server.clone()) }.into())
}

struct StandIn {
    name: String,
    origin: McpOrigin,
    why: ToolError,
    /// The server, if one of its tools was asked for by name.
    wanted: Option<Arc<Server>>,
}

#[async_trait]
impl Tool for StandIn {
    type Input = Value;
    type Output = Value;

    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> String {
        // This is read only if the session's rules keep the tool. So a call to a server that is
        // denied never starts a sign-in.
        if let Some(server) = &self.wanted {
            server.hurry();
        }
        self.why.message().to_owned()
    }

    fn mcp_origin(&self) -> Option<&McpOrigin> {
        Some(&self.origin)
    }

    async fn call(&self, _: Value, _: Context) -> Result<Reply<Value>, ToolError> {
        Err(self.why.clone())
    }
}
