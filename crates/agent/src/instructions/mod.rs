//! `AGENTS.md` and `CLAUDE.md`, and the model's directory, platform and date.
//!
//! The system prompt holds all this as it was at the first request. Whatever is new after that
//! arrives as a notice. No separate record is kept of what the model has been told: `told` reads it
//! from the prompt and the history, so it is still right after a rewind, a fork or a restart.

mod imports;
mod news;
mod project;
mod reader;
mod section;
mod told;

use std::sync::Arc;

use tokio::task::spawn_blocking;
use toolyard_core::{Block, ChildKind, Extension, Inherit, Message, Role};
use toolyard_dispatch::{Session, TouchedPaths};

use self::news::News;
use self::told::Told;
use crate::Agent;
use crate::history::voice::is_blank_text;

/// Makes a session's [`Agent`] and its sub-agents follow `AGENTS.md` and `CLAUDE.md`, and tells
/// them the platform and the date. Without this extension, no such file is read.
///
/// The system prompt gets the user's files, and then the project's from the repository's root down
/// to the working directory. Another folder's files arrive as a notice when a call first touches a
/// path there. A project's files and imports must lie inside it, and obey the session's `Read`
/// rules.
///
/// ```
/// use std::sync::Arc;
///
/// use toolyard_agent::{Agent, ProjectInstructions};
/// use toolyard_test::{ScriptedModel, ScriptedReply, ToolBench};
///
/// # #[tokio::main] async fn main() -> Result<(), toolyard_core::BoxError> {
/// let bench = ToolBench::builder().build()?;
/// bench.write("AGENTS.md", "Indent with tabs.")?;
/// let model = ScriptedModel::new([ScriptedReply::new().text("Hello.")]);
///
/// let session = bench
///     .runtime()
///     .session_builder(bench.dir())
///     .model(Arc::new(model.clone()))
///     .extension(ProjectInstructions::new())
///     .build()?;
/// let report = Agent::new(session)?.run("Hello.").await;
/// assert!(model.requests()[0].system.contains("Indent with tabs."));
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, Default)]
pub struct ProjectInstructions {
    is_user_only: bool,
}

impl ProjectInstructions {
    /// Reads the user's files and the project's.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the user's files, and none of the project's.
    pub fn user_only() -> Self {
        Self { is_user_only: true }
    }

    /// The files that a run in this session starts with, each with the reason if it is left out.
    /// It blocks.
    #[doc(hidden)] // For `toolyard doctor`.
    pub fn files(&self, session: &Session) -> Vec<(String, Option<&'static str>)> {
        News::new(session, self, None).main_files()
    }
}

impl Extension for ProjectInstructions {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

/// Which message the notices are for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Timing {
    /// The one that starts a run. Files that the model already knows are checked for changes.
    RunStart,
    /// A turn's results. Files are not checked for changes, because a model that edits one would
    /// be sent all of it after each edit.
    Results,
}

/// Starts watching which paths are touched, and builds the system prompt unless there is one.
pub(crate) async fn prepare(agent: &mut Agent) {
    let Some(wanted) = wanted_by(&agent.session) else { return };
    // The pipeline records paths only once this extension exists.
    agent.session.state().extensions.get_or_default::<TouchedPaths>();
    if agent.system_prompt.is_some() {
        return;
    }
    let session = agent.session.handle();
    let window = agent.model.info().context_tokens;
    let reading = spawn_blocking(move || News::new(&session, &wanted, window).for_system_prompt());
    match reading.await {
        Ok(ending) => {
            // This settles the tools' texts. Those of a tool that comes later go to the inbox.
            agent.session.definitions(agent.model.info().dialect);
            agent.system_prompt = Some(agent.build_system_prompt(&ending));
        }
        Err(error) => tracing::warn!(%error, "the project's instructions were not read"),
    }
}

/// The notices that go before the inbox's and the user's own blocks, in a run's first message.
pub(crate) async fn at_run_start(agent: &mut Agent, from_user: &[Block]) -> Vec<Block> {
    prepare(agent).await;
    let is_waiting = agent.history().last().is_some_and(|last| last.role == Role::User);
    // A new date is no reason to wake a model that has nothing to answer.
    if from_user.iter().all(is_blank_text) && !is_waiting && agent.session.state().inbox.is_empty()
    {
        return Vec::new();
    }
    notices(agent, Timing::RunStart).await
}

/// The notices that follow a turn's results, in the same message.
pub(crate) async fn with_results(agent: &mut Agent) -> Vec<Block> {
    notices(agent, Timing::Results).await
}

/// What the model has not been told yet.
async fn notices(agent: &mut Agent, timing: Timing) -> Vec<Block> {
    let Some(wanted) = wanted_by(&agent.session) else { return Vec::new() };
    let told = Told::of(agent.system_prompt.as_deref().unwrap_or_default(), agent.history());
    let touched = agent.session.state().extensions.get_or_default::<TouchedPaths>().take();
    let session = agent.session.handle();
    let window = agent.model.info().context_tokens;
    let reading =
        spawn_blocking(move || News::new(&session, &wanted, window).since(&told, &touched, timing));
    match reading.await {
        Ok(texts) => texts.iter().map(|text| Block::notice(text)).collect(),
        Err(error) => {
            tracing::warn!(%error, "the project's instructions were not read");
            Vec::new()
        }
    }
}

/// What must be said again when the `dropped` messages leave the history and the `kept` ones stay.
/// Make each text a [`Block::notice`] of its own. Blocks on the file system.
pub(crate) fn reminders(
    session: &Session,
    system_prompt: &str,
    dropped: &[Arc<Message>],
    kept: &[Arc<Message>],
    window: Option<u64>,
) -> Vec<String> {
    let Some(wanted) = wanted_by(session) else { return Vec::new() };
    let lost = Told::of("", dropped);
    News::new(session, &wanted, window).again(&Told::of(system_prompt, kept), &lost)
}

/// Whether a notice with this text is one of this module's.
pub(crate) fn is_notice(text: &str) -> bool {
    text.starts_with(told::SITUATION_START) || section::Label::parse(text).is_some()
}

fn wanted_by(session: &Session) -> Option<Arc<ProjectInstructions>> {
    session.state().extensions.get()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use toolyard_core::{Access, PathAccess, build_tool};
    use toolyard_test::{ScriptedModel, ScriptedReply, ToolBench};

    use super::*;

    #[tokio::test]
    async fn only_what_has_left_the_history_is_said_again() {
        let open = build_tool("Open", |_: Value, _| async { Ok("opened") }).accesses(|input| {
            vec![Access::Read(PathAccess::file(input["path"].as_str().unwrap()))]
        });
        let bench = ToolBench::builder()
            .tool(open)
            .session(|session| session.extension(ProjectInstructions::new()))
            .build()
            .unwrap();
        bench.write("AGENTS.md", "ROOT-RULE").unwrap();
        bench.write("a/AGENTS.md", "A-RULE").unwrap();
        bench.write("b/AGENTS.md", "B-RULE").unwrap();
        let model = ScriptedModel::new([
            ScriptedReply::new().call("Open", json!({"path": "a/x"})),
            ScriptedReply::new().call("Open", json!({"path": "b/x"})),
            ScriptedReply::new().text("Done."),
            ScriptedReply::new().text("Done again."),
        ]);
        let mut agent = Agent::with_model(bench.session().clone(), Arc::new(model.clone()));
        assert_eq!(agent.run("Go.").await.text, "Done.");
        let prompt = model.requests()[0].system.clone();
        let (dropped, kept) = agent.history().split_at(3);

        let again = reminders(bench.session(), &prompt, dropped, kept, None);
        assert_eq!(again.len(), 1, "{again:?}");
        assert!(again[0].contains("A-RULE"));

        let old_prompt = prompt.replace("Today is", "Today was");
        let with_date = reminders(bench.session(), &old_prompt, dropped, kept, None);
        assert!(with_date[0].contains("Today is"), "{with_date:?}");

        // A reminder counts as having been told.
        let mut history = vec![Arc::new(Message::new(Role::User, vec![Block::notice(&again[0])]))];
        history.extend_from_slice(kept);
        let mut agent = agent.with_history(history);
        bench.call("Open", json!({"path": "a/y"})).await;
        assert_eq!(agent.run("More.").await.text, "Done again.");
        assert_eq!(agent.history()[4].content, [Block::text("More.")]);
    }
}
