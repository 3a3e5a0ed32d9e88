//! What a model is told about the tools of a server that has not listed them yet.

use serde_json::Value;
use toolyard_core::{AnyTool, Context, McpOrigin, Reply, Tool, ToolError, async_trait};

use super::server::Server;
use super::tools::name;

/// `asked` is the name of a tool, or a keyword that may be the server's name.
pub(super) fn of(server: &Server, asked: &str) -> Option<AnyTool> {
    let prefix = format!("mcp__{}__", server.name);
    let bare = asked.strip_prefix("mcp__").unwrap_or(asked);
    let name = if name::fits(&server.name, asked) {
        toolyard_core::support::clip_bytes(asked, 128)
    } else if bare.eq_ignore_ascii_case(&server.name) {
        prefix.clone()
    } else {
        return None;
    };
    let why = server.why_no_tools()?;
    let origin = McpOrigin::new(&server.name, name.strip_prefix(&prefix).unwrap_or_default());
    Some(StandIn { name, origin, why }.into())
}

struct StandIn {
    name: String,
    origin: McpOrigin,
    why: ToolError,
}

#[async_trait]
impl Tool for StandIn {
    type Input = Value;
    type Output = Value;

    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> String {
        self.why.message().to_owned()
    }

    fn mcp_origin(&self) -> Option<&McpOrigin> {
        Some(&self.origin)
    }

    async fn call(&self, _: Value, _: Context) -> Result<Reply<Value>, ToolError> {
        Err(self.why.clone())
    }
}
