use std::sync::Arc;
use std::time::Duration;

use toolyard_core::{
    Answer, Block, Forgotten, Message, Model, ModelError, ModelRequest, Role, ToolResult, Usage,
};
use toolyard_dispatch::{Session, Suspension};

use crate::Run;
use crate::run::Start;
use crate::stubs::Stubs;

const CWD_SENTENCE: &str = "The working directory is";
const INSTRUCTIONS: &str = include_str!("system_prompt.md");

/// What a run tells its observer. Tools' events go to the session's or the run's event sink.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum AgentEvent<'a> {
    /// More of the model's text.
    #[non_exhaustive]
    Text {
        /// The new part.
        text: &'a str,
    },
    /// More of its thinking.
    #[non_exhaustive]
    Thinking {
        /// The new part.
        text: &'a str,
    },
    /// A message has been added to the history.
    Message(&'a Message),
    /// Old results have been [replaced](crate::replace_results).
    #[non_exhaustive]
    Rewritten {
        /// The whole history as it is now.
        history: &'a [Arc<Message>],
    },
    /// A request failed or its reply broke off, and the model will be asked again.
    #[non_exhaustive]
    Retrying {
        /// What went wrong.
        error: &'a ModelError,
        /// How long the run waits first.
        wait: Duration,
    },
    /// The model's provider has something that the person should know.
    #[non_exhaustive]
    Warning {
        /// What it is.
        message: &'a str,
    },
}

/// An [`Agent`] was asked to use the model of a session that has none.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct MissingModel;

impl std::fmt::Display for MissingModel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(
            "the session has no model; call `model` on the runtime's or the session's builder",
        )
    }
}

impl std::error::Error for MissingModel {}

type Observer = Box<dyn Fn(AgentEvent<'_>) + Send + Sync>;

/// A conversation between a model and a session's tools.
pub struct Agent {
    pub(crate) session: Session,
    pub(crate) model: Arc<dyn Model>,
    pub(crate) max_turns: u32,
    pub(crate) max_repeats: u32,
    pub(crate) usage: Usage,
    history: Vec<Arc<Message>>,
    instructions: String,
    /// Fixed by the first request, since caches and thinking signatures depend on it.
    pub(crate) system_prompt: Option<String>,
    max_tokens: Option<u32>,
    observers: Vec<Observer>,
}

impl Agent {
    /// An agent with an empty history, which talks to the session's model.
    pub fn new(session: Session) -> Result<Self, MissingModel> {
        let model = session.state().model.clone().ok_or(MissingModel)?;
        Ok(Self::with_model(session, model))
    }

    /// An agent that talks to another model than the session's tools and sub-agents do. Give the
    /// session this one's [`model_info`](toolyard_dispatch::SessionBuilder::model_info), so that
    /// results suit it.
    pub fn with_model(session: Session, model: Arc<dyn Model>) -> Self {
        session.state().extensions.get_or_default::<Stubs>();
        Self {
            session,
            model,
            max_turns: 100,
            max_repeats: 3,
            usage: Usage::default(),
            history: Vec::new(),
            instructions: String::new(),
            system_prompt: None,
            max_tokens: None,
            observers: Vec::new(),
        }
    }

    /// Adds to the system prompt, after toolyard's own advice and the tools' texts.
    #[must_use]
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.instructions = instructions.into();
        self
    }

    /// Replaces the whole system prompt.
    #[must_use]
    pub fn system_prompt(mut self, prompt: impl Into<String>) -> Self {
        self.system_prompt = Some(prompt.into());
        self
    }

    /// Starts from an earlier history.
    #[must_use]
    pub fn with_history<M: Into<Arc<Message>>>(mut self, all: impl IntoIterator<Item = M>) -> Self {
        self.history = all.into_iter().map(Into::into).collect();
        self
    }

    /// Sets how many requests one run may make: 100 by default.
    #[must_use]
    pub fn max_turns(mut self, turns: u32) -> Self {
        self.max_turns = turns;
        self
    }

    /// Sets how many turns in a row may only repeat earlier calls with the same results: 3 by
    /// default. The model is warned before the last.
    #[must_use]
    pub fn max_repeats(mut self, repeats: u32) -> Self {
        self.max_repeats = repeats.max(1);
        self
    }

    /// Sets the longest reply wanted, in tokens.
    #[must_use]
    pub fn max_tokens(mut self, tokens: u32) -> Self {
        self.max_tokens = Some(tokens);
        self
    }

    /// Calls `observer` as text streams in and the history grows, after any that were added
    /// earlier. It must not wait.
    #[must_use]
    pub fn observe(mut self, observer: impl Fn(AgentEvent<'_>) + Send + Sync + 'static) -> Self {
        self.observers.push(Box::new(observer));
        self
    }

    /// Answers a user's text. Blank text is no message, so it acts as [`wake`](Self::wake).
    pub fn run(&mut self, prompt: impl Into<String>) -> Run<'_> {
        self.send(Message::user(prompt))
    }

    /// Answers a user's message of any blocks.
    pub fn send(&mut self, message: Message) -> Run<'_> {
        Run::new(self, Start::Message(message))
    }

    /// Goes on with no new message from the user: to act on the inbox, or after a failure. If the
    /// model has nothing to answer, the run ends at once.
    pub fn wake(&mut self) -> Run<'_> {
        Run::new(self, Start::Wake)
    }

    /// Goes on after [`End::Suspended`](crate::End::Suspended), with answers by call id, as
    /// [`Session::resume`] does. If the history has moved past those calls, none runs, and the run
    /// ends as [`Interrupted`](crate::End::Interrupted).
    pub fn resume(
        &mut self,
        suspension: Suspension,
        answers: impl IntoIterator<Item = (String, Answer)>,
    ) -> Run<'_> {
        Run::new(self, Start::Resume(suspension, answers.into_iter().collect()))
    }

    /// The session.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The conversation so far.
    pub fn history(&self) -> &[Arc<Message>] {
        &self.history
    }

    /// The tokens that all of its own requests have used.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    pub(crate) fn tell(&self, event: AgentEvent<'_>) {
        self.observers.iter().for_each(|observer| observer(event));
    }

    pub(crate) fn append(&mut self, message: impl Into<Arc<Message>>) {
        let message = message.into();
        self.tell(AgentEvent::Message(&message));
        self.history.push(message);
    }

    /// Makes the replacements that tools have asked for.
    pub(crate) fn apply_stubs(&mut self) {
        let stubs = self.session.state().extensions.get::<Stubs>();
        if stubs.is_some_and(|stubs| stubs.apply(&mut self.history)) {
            self.tell(AgentEvent::Rewritten { history: &self.history });
        }
    }

    /// Answers the calls that a dropped run, a crash or an abandoned suspension left open.
    pub(crate) fn close_open_calls(&mut self) {
        let text =
            "This call was interrupted, and may or may not have run. Check before repeating it.";
        let open = self.history.last().into_iter().flat_map(|last| last.calls());
        let ids: Vec<_> = open.map(|call| call.id.clone()).collect();
        if !ids.is_empty() {
            let close = |id| Block::ToolResult(ToolResult::new(id, vec![Block::text(text)], true));
            self.append(Message::new(Role::User, ids.iter().map(close).collect()));
            // Some may have finished, but the model has not seen what they gave.
            self.session.forget(&Forgotten::Calls(ids));
        }
    }

    pub(crate) fn request(&mut self) -> ModelRequest {
        let mut request = ModelRequest::default();
        request.tools = self.session.definitions(self.model.info().dialect);
        let system = self.system_prompt.get_or_insert_with(|| {
            let tools = self.session.system_prompt();
            let cwd = where_it_works(&self.session);
            let parts = [INSTRUCTIONS, &tools, &self.instructions, &cwd].map(str::trim);
            parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
        });
        request.system.clone_from(system);
        request.messages.clone_from(&self.history);
        request.max_tokens = self.max_tokens;
        request
    }

    /// Takes a saved system prompt. That must stay as it was sent, so if it names another working
    /// directory the model gets a notice.
    pub(crate) fn with_saved_system_prompt(self, prompt: &str) -> Self {
        let cwd = where_it_works(&self.session);
        if prompt.contains(CWD_SENTENCE) && !prompt.contains(&cwd) {
            self.session.state().inbox.push(format!("This conversation has moved. {cwd}"));
        }
        self.system_prompt(prompt)
    }
}

fn where_it_works(session: &Session) -> String {
    format!("{CWD_SENTENCE} {}. Relative paths start there.", session.directories().cwd.display())
}

impl std::fmt::Debug for Agent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Agent");
        fields.field("session", &self.session).field("usage", &self.usage).finish_non_exhaustive()
    }
}
