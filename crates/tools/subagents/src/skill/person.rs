//! Running a skill for the person, who writes `/name arguments`.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use serde_json::json;
use toolyard_agent::{Agent, Run};
use toolyard_core::support::{lock, random_id};
use toolyard_core::{Context, Extension, SessionState, ToolCall};
use toolyard_dispatch::Session;

use super::NAME;
use crate::Subagents;
use crate::library::Library;

/// The skills and commands of a session, for a host that lets a person run them.
///
/// ```
/// use std::sync::Arc;
///
/// use toolyard_agent::Agent;
/// use toolyard_dispatch::Runtime;
/// use toolyard_subagents::{Origin, Skills, Subagents};
/// use toolyard_test::{ScriptedModel, ScriptedReply};
///
/// # #[tokio::main] async fn main() -> Result<(), toolyard_core::BoxError> {
/// # let folder = tempfile::tempdir()?;
/// # std::fs::create_dir(folder.path().join("commands"))?;
/// std::fs::write(folder.path().join("commands/greet.md"), "Say hello to $ARGUMENTS.")?;
/// let family = Subagents::new().directory(&folder, Origin::Trusted);
/// let model = ScriptedModel::new([ScriptedReply::new().text("Hello, Ann.")]);
/// let session = family.add_to(Runtime::builder()).model(Arc::new(model)).build()?.session(".")?;
///
/// let skills = Skills::of(&session);
/// assert_eq!(skills.list()[0].name, "greet");
///
/// let mut agent = Agent::new(session)?;
/// let report = skills.run(&mut agent, "/greet Ann").await;
/// assert_eq!(report.text, "Hello, Ann.");
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Skills(Option<(Arc<ForPerson>, Arc<Library>)>);

impl std::fmt::Debug for Skills {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names = self.0.as_ref().map(|(_, library)| library.skills.names());
        f.debug_tuple("Skills").field(&names.unwrap_or_default()).finish()
    }
}

/// A skill or a command that a person may run.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SkillInfo {
    /// What follows the `/`.
    pub name: String,
    /// What it does. The text comes from the skill's file, which may be a stranger's.
    pub description: String,
    /// What its arguments are, such as `[issue]`.
    pub argument_hint: Option<String>,
}

#[derive(Debug)]
pub(crate) struct ForPerson {
    family: Arc<Subagents>,
    /// The ids of the calls that were made for the person. Nobody can guess one, and each is good
    /// for one call, so a model cannot pass for the person.
    calls: Mutex<HashSet<String>>,
}

impl Extension for ForPerson {}

impl ForPerson {
    pub(super) fn new(family: Arc<Subagents>) -> Self {
        Self { family, calls: Mutex::default() }
    }

    /// The family of the runtime that a conversation belongs to.
    pub(crate) fn family_of(session: &SessionState) -> Option<Arc<Subagents>> {
        Some(session.extensions.get::<Self>()?.family.clone())
    }

    pub(super) fn made(cx: &Context) -> bool {
        let own = cx.session().extensions.get::<Self>();
        own.is_some_and(|own| lock(&own.calls).contains(cx.call_id()))
    }

    pub(super) fn use_up(cx: &Context) {
        if let Some(own) = cx.session().extensions.get::<Self>() {
            lock(&own.calls).remove(cx.call_id());
        }
    }
}

impl Skills {
    /// There are none if the runtime lacks this crate's tools.
    pub fn of(session: &Session) -> Self {
        let Some(own) = session.state().extensions.get::<ForPerson>() else { return Self(None) };
        let library = own.family.library_in(session.state());
        Self(Some((own, library)))
    }

    /// Those that a person may run, for a menu or for completion.
    pub fn list(&self) -> Vec<SkillInfo> {
        let Some((_, library)) = &self.0 else { return Vec::new() };
        let mut list = Vec::new();
        for found in library.skills.iter().filter(|it| it.definition.person_may_run) {
            list.push(SkillInfo {
                name: found.name.clone(),
                description: found.definition.description.clone(),
                argument_hint: found.definition.argument_hint.clone(),
            });
        }
        list
    }

    /// Like [`Agent::run`], but if the line is `/name arguments` and a skill has that name, the
    /// skill's text goes to the model with it. If the skill is refused, the model is not asked, and
    /// the report says why.
    pub fn run<'a>(&self, agent: &'a mut Agent, line: &str) -> Run<'a> {
        let run = agent.run(line);
        match self.call(line) {
            Some(call) => run.opening_with(call),
            None => run,
        }
    }

    /// For a loop of your own: the call that runs the skill, or `None` if the line names none, as
    /// when it starts with a path. Run it as a [turn](Session::turn), and unless that fails, add
    /// the result's text to the person's message.
    ///
    /// It can load a skill that the model may not. Rules and hooks bind it like any other call.
    pub fn call(&self, line: &str) -> Option<ToolCall> {
        let (own, library) = self.0.as_ref()?;
        let line = line.trim().strip_prefix('/')?;
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        library.skills.get(name)?;
        let id = format!("skill_{}", random_id());
        lock(&own.calls).insert(id.clone());
        Some(ToolCall::new(id, NAME, json!({"skill": name, "args": arguments.trim()})))
    }
}
