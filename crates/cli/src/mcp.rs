//! The MCP servers whose tools join the pool.

use std::path::{Path, PathBuf};

use toolyard::mcp::{ConfigError, McpClient, McpConfig};
use toolyard::{Session, Settings};

/// How deep `toolyard serve` may be among its own servers.
const MAX_DEPTH: u8 = 2;

/// Those of the set-up, and on top of them those of `files`. A toolyard that is itself one of those
/// servers has only the latter.
pub(crate) fn servers(settings: &Settings, files: &[PathBuf]) -> Result<McpConfig, ConfigError> {
    if Settings::mcp_depth() == 0 {
        return settings.mcp_servers(files);
    }
    let mut servers = McpConfig::default();
    for file in files {
        if Settings::mcp_depth() < MAX_DEPTH {
            servers.merge(settings.given_mcp_servers(file)?);
        } else {
            servers.warn(format!("{} is left out: it starts toolyard in a loop", file.display()));
        }
    }
    Ok(settings.allowed_mcp_servers(servers))
}

/// Without `cwd`, the servers start where this process did.
pub(crate) fn connect(servers: McpConfig, settings: &Settings, cwd: Option<&Path>) -> McpClient {
    let mut client = settings.nested_mcp_client(servers);
    if let Some(cwd) = cwd {
        client = client.cwd(cwd);
    }
    client.connect()
}

/// `tools` and `exec` are separate processes that must agree on what is deferred. So only a pool
/// with MCP servers, which can grow without bound, defers anything.
pub(crate) fn defer_only_with_servers(session: &Session, client: &McpClient) {
    if client.status().is_empty() {
        session.pool().disable_deferral();
    }
}
