//! What loading a skill does: its text, and its rules and hooks for the session.

use serde_json::Value;
use toolyard_core::support::clip;
use toolyard_core::{Context, Opinion, Prepared, SessionState, ToolError, Verdict};
use toolyard_dispatch::Session;
use toolyard_hooks::Hooks;
use toolyard_permissions::{Subject, ToolName};

use super::definition::Skill;
use super::folders;
use super::loaded::LoadedSkills;
use super::{MAX_RESULT_CHARS, NAME, fork};
use crate::agent::definition::AgentType;
use crate::child::parent_of;
use crate::library::{Found, Library};
use crate::{Subagents, rules};

/// Returns what the model is to read.
pub(super) async fn load(
    library: &Library,
    found: &Found<Skill>,
    arguments: &str,
    cx: &Context,
) -> Result<String, ToolError> {
    let skill = &found.definition;
    let session = parent_of(cx)?;
    let fork = fork::plan(found, &session)?;
    let preparing = async {
        folders::make_data_folder(found, &session).await?;
        folders::open(found, &session).await
    };
    let opened = cx.cancellation().run(preparing).await.ok_or_else(ToolError::cancelled)??;
    let variables = opened.variables;
    let denials = rules::filled(Verdict::Deny, &skill.denials, &variables);
    if !skill.grants.is_empty() {
        let grants = rules::filled(Verdict::Allow, &skill.grants, &variables);
        if found.file.place.is_far {
            session.grant_to_workspace(&grants)?;
        } else {
            session.grant(&grants)?;
        }
    }
    // Its own commands come before its restrictions, which are meant for the model.
    let text = opened.heading + &skill.body.expand(arguments, &variables, cx).await;
    if cx.cancellation().is_cancelled() {
        return Err(ToolError::cancelled());
    }
    if let Some(fork) = fork {
        return fork::run(library, found, fork, denials, text, cx).await;
    }
    if !denials.is_empty() {
        session.deny_until_next_message(&denials)?;
    }
    session.add_hooks(&skill.hooks);
    let mut masked = text.clone();
    cx.session().secrets.mask(&mut masked);
    cx.extension::<LoadedSkills>().add(&found.name, clip(&masked, MAX_RESULT_CHARS));
    Ok(text)
}

/// Gives an agent's type the skill's text and restrictions. It runs no command and grants no rule.
/// The error is why it is left out.
pub(crate) async fn preload(
    found: &Found<Skill>,
    agent: &mut AgentType,
    session: &Session,
) -> Result<(), &'static str> {
    let skill = &found.definition;
    if !skill.model_may_load {
        return Err("which only the user may run");
    }
    let tool = ToolName::new(NAME);
    let mut prepared = Prepared::new(found.accesses(NAME, ""));
    prepared.read_only = true;
    let mut subject = Subject::new(&tool, &Value::Null, &prepared);
    subject.tool_opinion = Opinion::allow("It is only text.");
    if session.permissions().decide(&subject).verdict != Verdict::Allow {
        return Err("which a rule restricts");
    }
    let opened = folders::open(found, session).await;
    let folders::Opened { variables, heading } =
        opened.map_err(|_| "whose folder cannot be named in a rule")?;
    agent.prompt += &format!("\n\n{heading}{}", skill.body.without_running(&variables));
    agent.deny_rules.extend(rules::filled(Verdict::Deny, &skill.denials, &variables));
    agent.hooks.extend(&skill.hooks);
    Ok(())
}

/// The hooks of the skills that a restored session had loaded. They may be guards.
pub(super) fn hooks_of_loaded(family: &Subagents, session: &SessionState) -> Hooks {
    let mut hooks = Hooks::default();
    let Some(loaded) = session.extensions.get::<LoadedSkills>() else { return hooks };
    let library = family.library_in(session);
    for name in loaded.names() {
        if let Some(found) = library.skills.get(&name) {
            hooks.extend(&found.definition.hooks);
        }
    }
    hooks
}
