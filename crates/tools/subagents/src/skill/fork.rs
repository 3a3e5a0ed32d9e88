//! Running a skill with `context: fork` as the task of a sub-agent.

use std::sync::{Arc, Mutex};

use serde_json::json;
use toolyard_core::support::lock;
use toolyard_core::{Context, Extension, FailureKind, ToolError};
use toolyard_dispatch::Session;
use toolyard_hooks::Hooks;

use super::definition::{Fork, Skill};
use crate::agent;
use crate::agent::definition::AgentType;
use crate::library::{Found, Library};

/// What the skill adds to its agent's type. The `Agent` tool's input has no fields for it.
#[derive(Clone)]
struct Additions {
    denials: Vec<String>,
    hooks: Hooks,
    effort: Option<String>,
}

/// Set while a skill calls `Agent`. That skill runs alone, so no other call can see it.
#[derive(Default)]
struct Forking(Mutex<Option<Additions>>);

impl Extension for Forking {}

struct ClearOnDrop(Arc<Forking>);

impl Drop for ClearOnDrop {
    fn drop(&mut self) {
        *lock(&self.0.0) = None;
    }
}

/// How the skill is to be forked, or `None` if it runs in this conversation.
pub(super) fn plan<'a>(
    found: &'a Found<Skill>,
    session: &Session,
) -> Result<Option<&'a Fork>, ToolError> {
    let Some(fork) = &found.definition.fork else { return Ok(None) };
    if session.pool().get(agent::NAME).is_ok() {
        return Ok(Some(fork));
    }
    match fork.agent.as_deref() {
        // Such an agent could do all that this one can, so no restriction is lost.
        None | Some(agent::built_in::GENERAL) => Ok(None),
        Some(name) => Err(ToolError::failed(format!(
            "The skill {} must run in an agent of the type `{name}`, and this session cannot start \
             agents. Tell the user.",
            found.name
        ))),
    }
}

/// Starts the agent through the pipeline, so that rules and hooks about agents bind it.
pub(super) async fn run(
    library: &Library,
    found: &Found<Skill>,
    fork: &Fork,
    denials: Vec<String>,
    text: String,
    cx: &Context,
) -> Result<String, ToolError> {
    let forking = ClearOnDrop(cx.extension::<Forking>());
    let hooks = found.definition.hooks.clone();
    *lock(&forking.0.0) = Some(Additions { denials, hooks, effort: fork.effort.clone() });

    let wanted = fork.agent.as_deref().unwrap_or(agent::built_in::GENERAL);
    let from_file = library.agents.get_from(found, wanted);
    let mut task = json!({
        "description": format!("Skill {}", found.name),
        "prompt": format!("Follow this skill, which is loaded already. {text}"),
        "subagent_type": from_file.map_or(wanted, |agent| &agent.name),
        "run_in_background": fork.in_background,
    });
    if let Some(model) = &fork.model {
        task["model"] = json!(model);
    }
    let result = cx.call_tool(agent::NAME, task).await;
    if cx.cancellation().is_cancelled() {
        return Err(ToolError::new(FailureKind::Cancelled, result.text()));
    }
    if result.is_error() {
        let why = result.text();
        return Err(ToolError::failed(format!(
            "The agent for the skill {} failed. {why}",
            found.name
        )));
    }
    Ok(format!("The skill {} was given to an agent.\n\n{}", found.name, result.text()))
}

/// If a skill is starting this agent, adds the skill's restrictions and effort to the type.
pub(crate) fn add_to_type(agent: &mut AgentType, cx: &Context) {
    let Some(forking) = cx.session().extensions.get::<Forking>() else { return };
    let Some(additions) = lock(&forking.0).clone() else { return };
    agent.deny_rules.extend(additions.denials);
    agent.hooks.extend(&additions.hooks);
    if additions.effort.is_some() {
        agent.effort = additions.effort;
    }
}
