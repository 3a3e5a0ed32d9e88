//! `AGENTS.md` and `CLAUDE.md`, and the model's directory, platform and date.
//!
//! The system prompt holds all this as it was at the first request. Whatever is new after that
//! arrives as a notice. No separate record is kept of what the model has been told: `told` reads it
//! from the prompt and the history, so it is still right after a rewind, a fork or a restart.

mod entry;
mod far;
mod files;
mod imports;
mod news;
mod on_disk;
mod project;
mod reader;
mod section;
mod told;

use std::sync::Arc;

use toolyard_core::support::spawn_blocking;
use toolyard_core::{Block, Cancellation, ChildKind, Extension, Inherit, Message, Role};
use toolyard_dispatch::{Session, TouchedPaths};

pub use self::far::serve_workspace;
use self::far::{Inquiry, OnBothSides, Sent};
use self::files::{Files, room_in};
use self::news::News;
use self::on_disk::{OnDisk, Whose};
use self::project::Project;
use self::told::Told;
use crate::history::voice::is_blank_text;
use crate::{Agent, AgentEvent};

/// Makes a session's [`Agent`] and its sub-agents follow `AGENTS.md` and `CLAUDE.md`, and tells
/// them the platform and the date. Without this extension, no such file is read.
///
/// The system prompt gets the user's files, and then the project's from the repository's root down
/// to the working directory. Another folder's files arrive as a notice when a call first touches a
/// path there. A project's files and imports must lie inside it, and obey the session's `Read`
/// rules. In a remote session the project's files are read in the workspace, and the user's on the
/// host.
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
    #[doc(hidden)] // For `toolyard doctor`.
    pub async fn files(&self, session: &Session) -> Vec<(String, Option<&'static str>)> {
        let wanted = Arc::new(self.clone());
        let mut reading =
            Reading { session: session.handle(), wanted, room: room_in(None), sent: None };
        let nothing = Told::default();
        if let Some(inquiry) = reading.inquiry(&nothing, &session.state().ended) {
            reading.sent = Some(inquiry.main_and(&nothing).await);
        }
        let main = reading.word(|news| news.main()).await.flatten();
        main.map(|main| main.files()).unwrap_or_default()
    }

    fn on_disk(&self, session: &Session, room: usize) -> OnDisk {
        let whose = Whose { users: true, projects: !self.is_user_only };
        OnDisk::new(Project::of(session), session, whose, room)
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

/// One look at a session's instructions.
struct Reading {
    session: Session,
    wanted: Arc<ProjectInstructions>,
    room: usize,
    /// Set in a remote session, before anything is worded.
    sent: Option<Sent>,
}

impl Reading {
    /// `None` if the session wants no instructions.
    fn new(session: &Session, window: Option<u64>) -> Option<Self> {
        let wanted = session.state().extensions.get()?;
        Some(Self { session: session.handle(), wanted, room: room_in(window), sent: None })
    }

    fn for_agent(agent: &Agent) -> Option<Self> {
        Self::new(&agent.session, agent.model.info().context_tokens)
    }

    /// `None` unless the session is remote.
    fn inquiry<'a>(&'a self, told: &'a Told, stop: &'a Cancellation) -> Option<Inquiry<'a>> {
        Some(Inquiry {
            session: &self.session,
            workspace: self.session.state().elsewhere.as_ref()?,
            is_user_only: self.wanted.is_user_only,
            room: self.room,
            told,
            stop,
        })
    }

    fn pass_on_warning(&self, agent: &Agent) {
        if let Some(message) = self.sent.as_ref().and_then(|sent| sent.warning.as_ref()) {
            tracing::warn!("{message}");
            agent.tell(AgentEvent::Warning { message });
        }
    }

    /// Reads this machine's files and words the news, off the async threads.
    async fn word<T: Send + 'static>(
        self,
        word: impl FnOnce(&News<'_>) -> T + Send + 'static,
    ) -> Option<T> {
        let Self { session, wanted, room, sent } = self;
        let wording = spawn_blocking(move || {
            let session = &session;
            let files: &dyn Files = match sent {
                Some(sent) => &OnBothSides { session, sent, room },
                None => &wanted.on_disk(session, room),
            };
            word(&News::new(session, files, room))
        });
        let warn = |error: &_| tracing::warn!(%error, "the project's instructions were not read");
        wording.await.inspect_err(warn).ok()
    }
}

/// Starts watching which paths are touched, and builds the system prompt unless there is one.
pub(crate) async fn prepare(agent: &mut Agent, stop: &Cancellation) {
    let Some(mut reading) = Reading::for_agent(agent) else { return };
    // The pipeline records paths only once this extension exists.
    agent.session.state().extensions.get_or_default::<TouchedPaths>();
    if agent.system_prompt.is_some() {
        return;
    }
    let nothing = Told::default();
    if let Some(inquiry) = reading.inquiry(&nothing, stop) {
        reading.sent = Some(inquiry.main_and(&nothing).await);
    }
    reading.pass_on_warning(agent);
    if let Some(ending) = reading.word(|news| news.for_system_prompt()).await {
        // This settles the tools' texts. Those of a tool that comes later go to the inbox.
        agent.session.definitions(agent.model.info().dialect);
        agent.system_prompt = Some(agent.build_system_prompt(&ending));
    }
}

/// The notices that go before the inbox's and the user's own blocks, in a run's first message.
pub(crate) async fn at_run_start(
    agent: &mut Agent,
    from_user: &[Block],
    stop: &Cancellation,
) -> Vec<Block> {
    let had_prompt = agent.system_prompt.is_some();
    prepare(agent, stop).await;
    let is_waiting = agent.history().last().is_some_and(|last| last.role == Role::User);
    // A new date is no reason to wake a model that has nothing to answer.
    if from_user.iter().all(is_blank_text) && !is_waiting && agent.session.state().inbox.is_empty()
    {
        return Vec::new();
    }
    // A workspace that has just been asked for the prompt need not be asked again.
    let is_fresh = !had_prompt && Told::of("", agent.history()).sections.is_empty();
    if is_fresh && agent.session.is_remote() {
        return Vec::new();
    }
    notices(agent, Timing::RunStart, stop).await
}

/// The notices that follow a turn's results, in the same message.
pub(crate) async fn with_results(agent: &mut Agent, stop: &Cancellation) -> Vec<Block> {
    notices(agent, Timing::Results, stop).await
}

/// What the model has not been told yet.
async fn notices(agent: &mut Agent, timing: Timing, stop: &Cancellation) -> Vec<Block> {
    let Some(mut reading) = Reading::for_agent(agent) else { return Vec::new() };
    let told = Told::of(agent.system_prompt.as_deref().unwrap_or_default(), agent.history());
    let mut touched = agent.session.state().extensions.get_or_default::<TouchedPaths>().take();
    if let Some(inquiry) = reading.inquiry(&told, stop) {
        reading.sent = Some(inquiry.since(&mut touched, timing).await);
    }
    reading.pass_on_warning(agent);
    let texts = reading.word(move |news| news.since(&told, &touched, timing)).await;
    texts.unwrap_or_default().iter().map(|text| Block::notice(text)).collect()
}

/// What must be said again when the `dropped` messages leave the history and the `kept` ones stay.
/// Make each text a [`Block::notice`] of its own.
pub(crate) async fn reminders(
    session: &Session,
    system_prompt: &str,
    dropped: &[Arc<Message>],
    kept: &[Arc<Message>],
    window: Option<u64>,
) -> Vec<String> {
    let Some(mut reading) = Reading::new(session, window) else { return Vec::new() };
    let lost = Told::of("", dropped);
    let told = Told::of(system_prompt, kept);
    if let Some(inquiry) = reading.inquiry(&told, &session.state().ended) {
        reading.sent = Some(inquiry.main_and(&lost).await);
    }
    reading.word(move |news| news.again(&told, &lost)).await.unwrap_or_default()
}

/// Whether a notice with this text is one of this module's.
pub(crate) fn is_notice(text: &str) -> bool {
    text.starts_with(told::SITUATION_START) || section::Label::parse(text).is_some()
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

        let again = reminders(bench.session(), &prompt, dropped, kept, None).await;
        assert_eq!(again.len(), 1, "{again:?}");
        assert!(again[0].contains("A-RULE"));

        let old_prompt = prompt.replace("Today is", "Today was");
        let with_date = reminders(bench.session(), &old_prompt, dropped, kept, None).await;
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
