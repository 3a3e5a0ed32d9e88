//! The MCP servers whose tools join the pool.

use std::env;
use std::path::{Path, PathBuf};

use toolyard::mcp::{ConfigError, McpClient, McpConfig};
use toolyard::{Session, Settings};

/// How many toolyard processes are above this one. A list of servers can hold `toolyard serve`
/// itself, which would otherwise start itself without end.
const DEPTH: &str = "TOOLYARD_MCP_DEPTH";
const MAX_DEPTH: u8 = 2;

/// Those of the set-up, and on top of them those of `files`. A toolyard that is itself one of those
/// servers has only the latter.
pub(crate) fn servers(settings: &Settings, files: &[PathBuf]) -> Result<McpConfig, ConfigError> {
    if depth() == 0 {
        return settings.mcp_servers(files);
    }
    let mut servers = McpConfig::default();
    for file in files {
        if depth() < MAX_DEPTH {
            servers.merge(settings.given_mcp_servers(file)?);
        } else {
            servers.warn(format!("{} is left out: it starts toolyard in a loop", file.display()));
        }
    }
    Ok(settings.allowed_mcp_servers(servers))
}

pub(crate) fn connect(servers: McpConfig, settings: &Settings, cwd: &Path) -> McpClient {
    let variables = settings.env_policy().set(DEPTH, depth().saturating_add(1).to_string());
    settings.mcp_client(servers).cwd(cwd).env_policy(variables).connect()
}

fn depth() -> u8 {
    env::var(DEPTH).ok().and_then(|depth| depth.parse().ok()).unwrap_or(0)
}

/// `tools` and `exec` are separate processes that must agree on what is deferred. So only a pool
/// with MCP servers, which can grow without bound, defers anything.
pub(crate) fn defer_only_with_servers(session: &Session, client: &McpClient) {
    if client.status().is_empty() {
        session.pool().disable_deferral();
    }
}
