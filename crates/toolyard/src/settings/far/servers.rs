//! In a worker: the MCP servers of the project and its plugins.

use std::sync::Arc;
use std::time::Duration;

use toolyard_mcp::{McpClient, ServerPattern, ServerState};

use super::brief::Brief;
use super::questions::Relay;
use super::services::{Report, RunPrompt, Settle};
use crate::settings::Settings;
use crate::{RuntimeBuilder, Session, ToolError, ToolExt, ToolSource};

const WAIT_AFTER_RECONNECT: Duration = Duration::from_secs(10);
/// The host's servers have tools of these names too.
const RESOURCE_TOOLS: [(&str, &str); 2] = [
    ("ListMcpResourcesTool", "ListWorkspaceMcpResourcesTool"),
    ("ReadMcpResourceTool", "ReadWorkspaceMcpResourceTool"),
];

/// Starts them, and does not wait. The client has no sign-in.
pub(super) fn start(
    mut builder: RuntimeBuilder,
    settings: &Settings,
    brief: &Brief,
    report: &mut Report,
) -> (RuntimeBuilder, McpClient) {
    let mut servers = settings.servers_in_workspace();
    let taken: Vec<_> = brief.servers.iter().cloned().map(ServerPattern::Name).collect();
    servers.deny(&taken, "the host has a server of that name");
    report.warnings.extend_from_slice(servers.warnings());
    report.servers.extend(servers.names().map(str::to_owned));

    let mut client = settings.nested_mcp_client(servers).cwd(&settings.working_directory);
    if brief.takes_questions {
        let relay = Relay::default();
        builder = relay.add_services(builder);
        client = client.elicitor(relay);
    }
    let client = client.connect();
    builder = builder.source(Arc::new(client.clone()));
    if !brief.servers.is_empty() {
        for (name, here) in RESOURCE_TOOLS {
            builder = builder.wrap_tool(name, move |tool| tool.renamed(here));
        }
    }
    let waited_for = client.clone();
    let builder = builder.service(move |question: Settle, _| {
        let client = waited_for.clone();
        async move {
            let Some(tool) = question.tool else {
                client.settled().await;
                return Ok(None);
            };
            client.settled_for(&tool).await;
            Ok(client.stand_in(&tool).map(|stand_in| stand_in.description()))
        }
    });
    let with_prompts = client.clone();
    let builder = builder.service(move |question: RunPrompt, cx| {
        let client = with_prompts.clone();
        async move {
            let session = Session::of(&cx).ok_or_else(ToolError::cancelled)?;
            let message = client.run_prompt(&question.line, session.state()).await;
            let message = message.map_err(|error| ToolError::failed(error.to_string()))?;
            Ok(message.map(|message| message.content).unwrap_or_default())
        }
    });
    (builder, client)
}

/// The model knows their tools, and the call that has reconnected may be for one. It blocks.
pub(super) fn wait_briefly(client: &McpClient) {
    let settled = async { tokio::time::timeout(WAIT_AFTER_RECONNECT, client.settled()).await };
    let _ = tokio::runtime::Handle::current().block_on(settled);
}

/// How each server is doing, once it has connected or given up.
pub(super) async fn rows_of(client: &McpClient) -> Vec<(String, String)> {
    client.settled().await;
    let mut rows = Vec::new();
    for server in client.status() {
        let text = format!("MCP server {} {}", server.name, server.state);
        rows.push(match server.state {
            ServerState::Connected { .. } => {
                ("ok".to_owned(), format!("{text}; tools: {}", server.tool_count))
            }
            _ => ("failed".to_owned(), text),
        });
        for warning in &server.warnings {
            rows.push(("warning".to_owned(), format!("{}: {warning}", server.name)));
        }
    }
    for prompt in client.prompts() {
        rows.push(("prompt".to_owned(), format!("/{} {}", prompt.command, prompt.description)));
    }
    rows
}
