//! Which type a call of `Agent` means, and whether its caller may start that type.

use serde_json::Value;
use toolyard_core::{ChildKind, Context, Extension, Inherit, ToolError, Verdict};
use toolyard_dispatch::Session;

use super::definition::AgentType;
use super::selection::matches;
use super::{built_in, fork};
use crate::child::parent_of;
use crate::library::{Found, Library, unknown_among};
use crate::{rules, skill};

/// The lists in `tools: Agent(a, b)` of an agent and its ancestors. A type must be in each.
#[derive(Clone, Default)]
pub(super) struct MayStart(Vec<Vec<String>>);

impl Extension for MayStart {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

impl MayStart {
    pub(super) fn of(cx: &Context) -> Self {
        cx.session().extensions.get::<Self>().as_deref().cloned().unwrap_or_default()
    }

    pub(super) fn and(mut self, types: &[String]) -> Self {
        self.0.push(types.to_vec());
        self
    }

    fn check(&self, agent: &AgentType) -> Result<(), ToolError> {
        let name = agent.name.to_lowercase();
        for types in &self.0 {
            if !types.iter().any(|entry| matches(&entry.to_lowercase(), &name)) {
                return Err(ToolError::invalid(format!(
                    "You may not start an agent of the type {}. Do the work yourself, or use one \
                     of: {}.",
                    agent.name,
                    types.join(", ")
                )));
            }
        }
        Ok(())
    }
}

/// The name and the description of each type.
pub(super) fn offered(library: &Library, with_extras: bool) -> Vec<(String, String)> {
    let mut all = built_in::all(with_extras);
    all.retain(|it| library.agents.get(&it.name).is_none());
    let mut all: Vec<_> = all.into_iter().map(|it| (it.name, it.description)).collect();
    for found in library.agents.iter() {
        all.push((found.name.clone(), found.definition.description.clone()));
    }
    all
}

/// The type of this name, in any letter case, ready for this conversation.
pub(super) fn choose(library: &Library, name: &str, cx: &Context) -> Result<AgentType, ToolError> {
    let with_extras = super::is_open(&super::extras_gate(), cx)?;
    let is_named = |it: &AgentType| it.name.eq_ignore_ascii_case(name);
    let mut agent = if name.eq_ignore_ascii_case(fork::NAME) && super::is_open(&fork::gate(), cx)? {
        fork::source(cx)?;
        let max_turns = Some(fork::MAX_TURNS);
        AgentType { name: fork::NAME.to_owned(), max_turns, ..AgentType::default() }
    } else if let Some(found) = library.agents.get(name) {
        from_file(library, found, &parent_of(cx)?)
    } else if let Some(agent) = built_in::all(with_extras).into_iter().find(is_named) {
        agent
    } else {
        let known = offered(library, with_extras);
        let known = known.iter().map(|(name, about)| (name.as_str(), about.as_str()));
        return Err(unknown_among("agent type", name, known));
    };
    if agent.names.is_empty() {
        agent.names.push(agent.name.clone());
    }
    MayStart::of(cx).check(&agent)?;
    skill::fork::add_to_type(&mut agent, cx);
    Ok(agent)
}

fn from_file(library: &Library, found: &Found<AgentType>, session: &Session) -> AgentType {
    let mut agent = found.definition.clone();
    agent.name.clone_from(&found.name);
    agent.names = found.every_name();

    let variables = agent.variables.in_session(session);
    if session.is_remote() && !found.file.place.is_far {
        keep_apart_from_workspace(&mut agent);
    }
    agent.prompt = variables.fill(&agent.prompt);
    agent.deny_rules = rules::filled(Verdict::Deny, &agent.deny_rules, &variables);
    for server in agent.inline_servers.values_mut() {
        variables.fill_json(server);
    }
    for name in &mut agent.skills {
        if let Some(skill) = library.skills.get_from(found, name) {
            name.clone_from(&skill.name);
        }
    }
    for name in agent.may_start.iter_mut().flatten() {
        if let Some(other) = library.agents.get_from(found, name) {
            name.clone_from(&other.name);
        }
    }
    if let Some(types) = &agent.may_start {
        agent.prompt +=
            &format!("\n\nThe types of agent that you may start: {}.", types.join(", "));
    }
    agent
}

/// For a type of the host's in a remote session, whose servers and plugin stay on the host.
fn keep_apart_from_workspace(agent: &mut AgentType) {
    if agent.prompt.contains("_PLUGIN_ROOT}") || agent.prompt.contains("_PLUGIN_DATA}") {
        agent.prompt += "\n\nYour plugin's folders are on the user's machine, where your tools cannot \
                         reach them. If you need their files, say so in your report.";
    }
    // Such a server would open the workspace's path on the host. Its absence is reported.
    let names_project = |server: &Value| server.to_string().contains("_PROJECT_DIR");
    for (name, server) in std::mem::take(&mut agent.inline_servers) {
        if names_project(&server) {
            agent.shared_servers.push(name);
        } else {
            agent.inline_servers.insert(name, server);
        }
    }
}

/// Gives the type the skills that it lists. Returns a note for each that is left out.
pub(super) async fn preload_skills(
    library: &Library,
    agent: &mut AgentType,
    session: &Session,
) -> Vec<String> {
    let mut notes = Vec::new();
    for name in std::mem::take(&mut agent.skills) {
        let preloaded = match library.skills.get(&name) {
            Some(found) => skill::preload(found, agent, session).await,
            None => Err("which does not exist"),
        };
        if let Err(why) = preloaded {
            notes.push(format!("It ran without the skill `{name}`, {why}."));
        }
    }
    notes
}
