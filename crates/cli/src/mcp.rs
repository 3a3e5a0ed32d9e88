//! The MCP servers whose tools join the pool.

use std::path::{Path, PathBuf};

use toolyard::mcp::{ConfigError, McpClient, McpConfig};
use toolyard::remote::Project;
use toolyard::{BoxError, Message, Session, Settings};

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

/// Waits until each server has connected or given up, those in a remote workspace too.
pub(crate) async fn settled(session: &Session, client: &McpClient) {
    client.settled().await;
    if let Some(project) = Project::of(session) {
        project.settled().await;
    }
}

/// As [`settled`], but only for a server that a tool of this name could be from.
pub(crate) async fn settled_for(session: &Session, client: &McpClient, tool: &str) {
    client.settled_for(tool).await;
    if let Some(project) = Project::of(session)
        && session.pool().get(tool).is_err()
    {
        project.settled_for(tool).await;
    }
}

/// The message for a line that names a server's prompt.
pub(crate) async fn run_prompt(
    session: &Session,
    client: &McpClient,
    line: &str,
) -> Result<Option<Message>, BoxError> {
    if let Some(project) = Project::of(session)
        && let Some(message) = project.run_prompt(line).await?
    {
        return Ok(Some(message));
    }
    Ok(client.run_prompt(line, session.state()).await?)
}

/// `tools` and `exec` are separate processes that must agree on what is deferred. So only a pool
/// with MCP servers, which can grow without bound, defers anything.
pub(crate) fn defer_only_with_servers(session: &Session, client: &McpClient) {
    let has_far_servers = Project::of(session).is_some_and(|it| !it.mcp_servers().is_empty());
    if client.status().is_empty() && !has_far_servers {
        session.pool().disable_deferral();
    }
}
