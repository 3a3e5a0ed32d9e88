//! What an agent's type says about its session.

use std::sync::Arc;

use toolyard_core::support::clip_to_line;
use toolyard_core::{ChildKind, Context, Model, ToolError};
use toolyard_dispatch::SessionBuilder;

use super::parent_of;
use crate::agent::definition::AgentType;
use crate::agent::effort::WithEffort;
use crate::agent::manual::Manual;
use crate::{InlineServers, McpConnector, Subagents};

pub(super) fn choose_model(
    family: &Subagents,
    agent: &AgentType,
    cx: &Context,
    notes: &mut Vec<String>,
) -> Result<Arc<dyn Model>, ToolError> {
    let model = named_model(family, agent, cx, notes)?;
    Ok(match agent.effort.clone() {
        Some(effort) => Arc::new(WithEffort { model, effort }),
        None => model,
    })
}

fn named_model(
    family: &Subagents,
    agent: &AgentType,
    cx: &Context,
    notes: &mut Vec<String>,
) -> Result<Arc<dyn Model>, ToolError> {
    let own = cx.session().model.clone();
    let own = own.ok_or_else(|| {
        ToolError::failed("This session has no model for an agent. Do the work yourself.")
    })?;
    let is_other = |name: &&String| *name != "inherit" && **name != own.info().name;
    let Some(name) = agent.model.as_ref().filter(is_other) else { return Ok(own) };
    Ok(family.models.get(name).cloned().unwrap_or_else(|| {
        notes.push(format!(
            "It ran on your model, since none is named `{}`.",
            clip_to_line(name, 64)
        ));
        own
    }))
}

pub(super) fn restrict(
    mut session: SessionBuilder,
    agent: &AgentType,
    kind: ChildKind,
) -> SessionBuilder {
    if kind == ChildKind::Fork {
        return session;
    }
    let selection = agent.tools.clone();
    let servers: Vec<_> =
        agent.shared_servers.iter().chain(agent.inline_servers.keys()).cloned().collect();
    session = session.filter_tools(move |tool| selection.keeps(tool, &servers)).hooks(&agent.hooks);
    session = agent.ask_rules.iter().fold(session, |session, rule| session.ask(rule));
    session = agent.deny_rules.iter().fold(session, |session, rule| session.deny(rule));
    if let Some(mode) = agent.mode {
        session = session.mode(mode);
    }
    if agent.read_only {
        session = session.read_only();
    }
    if agent.has_manual {
        session = session.source(Arc::new(Manual));
    }
    session
}

pub(super) type Servers = Option<(Arc<dyn McpConnector>, InlineServers)>;

pub(super) fn inline_servers(
    family: &Subagents,
    agent: &AgentType,
    cx: &Context,
) -> Result<Servers, ToolError> {
    if agent.inline_servers.is_empty() {
        return Ok(None);
    }
    let connector = family.connector.clone().ok_or_else(|| {
        ToolError::failed(format!(
            "The agent {} needs MCP servers, which this program cannot start. Use another type.",
            agent.name
        ))
    })?;
    let session = parent_of(cx)?;
    // The servers run on the host, where a remote workspace's directories mean nothing.
    let cwd = match session.users_home() {
        _ if !session.is_remote() => cx.cwd().to_owned(),
        Some(home) => home.to_owned(),
        None => std::env::temp_dir(),
    };
    let servers = InlineServers {
        servers: agent.inline_servers.clone(),
        cwd,
        env_policy: cx.session().child_env_policy(),
    };
    Ok(Some((connector, servers)))
}
