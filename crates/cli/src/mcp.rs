//! The MCP servers whose tools join the pool.

use std::env;
use std::path::{Path, PathBuf};

use toolyard::mcp::{ConfigError, McpClient, McpConfig};
use toolyard::{EnvPolicy, Session, Settings, Trust};

/// How many toolyard processes are above this one. A list of servers can hold `toolyard serve`
/// itself, which would otherwise start itself without end.
const DEPTH: &str = "TOOLYARD_MCP_DEPTH";
const MAX_DEPTH: u8 = 2;

pub(crate) struct Servers {
    config: McpConfig,
    pub(crate) warnings: Vec<String>,
    /// The project's file, if it was left unread for want of trust.
    pub(crate) untrusted: Option<PathBuf>,
}

impl Servers {
    /// Those of the project's `.mcp.json` if it is trusted, and on top of them those of `files`.
    pub(crate) fn load(settings: &Settings, files: &[PathBuf]) -> Result<Self, ConfigError> {
        let mut servers =
            Self { config: McpConfig::default(), warnings: Vec::new(), untrusted: None };
        let projects = settings.project().map(|project| project.join(".mcp.json"));
        match projects
            .filter(|file| depth() == 0 && file.exists())
            .map(|file| (file, settings.trust()))
        {
            Some((file, Trust::Trusted)) => match McpConfig::read(file) {
                Ok(config) => servers.config = config,
                Err(error) => servers.warnings.push(format!("{error}; its servers are left out")),
            },
            other => servers.untrusted = other.map(|(file, _)| file),
        }
        for file in files {
            if depth() < MAX_DEPTH {
                servers.config.merge(McpConfig::read(file)?);
            } else {
                servers
                    .warnings
                    .push(format!("{} is left out: it starts toolyard in a loop", file.display()));
            }
        }
        servers.warnings.extend_from_slice(servers.config.warnings());
        Ok(servers)
    }

    pub(crate) fn connect(self, cwd: &Path) -> McpClient {
        let variables = EnvPolicy::default().set(DEPTH, depth().saturating_add(1).to_string());
        McpClient::builder(self.config).cwd(cwd).env_policy(variables).connect()
    }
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
