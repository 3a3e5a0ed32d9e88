use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Map, Value};
use toolyard_core::{BoxError, EnvPolicy, ToolSource, async_trait};

/// Starts the MCP servers that an agent's file defines inline. Only trusted files get here.
#[async_trait]
pub trait McpConnector: Send + Sync {
    /// Starts the servers, and returns once their tools are listed. The source is shut down when
    /// the agent ends. If the agent is cancelled first, this future is dropped. The
    /// model reads an error's message, and only the host gets its causes.
    async fn connect(&self, servers: InlineServers) -> Result<Arc<dyn ToolSource>, BoxError>;
}

/// The servers of one sub-agent.
#[derive(Clone)]
#[non_exhaustive]
pub struct InlineServers {
    /// Each server by name, as under `mcpServers` in `.mcp.json`.
    pub servers: Map<String, Value>,
    /// The agent's working directory. In a remote session it is the user's home on the host.
    pub cwd: PathBuf,
    /// Which variables the session's child processes get.
    pub env_policy: EnvPolicy,
}

// A server's arguments, variables and headers may hold secrets.
impl std::fmt::Debug for InlineServers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("InlineServers")
            .field("servers", &self.servers.keys().collect::<Vec<_>>())
            .field("cwd", &self.cwd)
            .finish_non_exhaustive()
    }
}
