use std::sync::Arc;

use toolyard_core::{
    Answer, Block, ChildKind, Extension, Forgotten, Inherit, Message, Model, ModelRequest, Role,
    ToolResult, Usage,
};
use toolyard_dispatch::{Session, Suspension};

use crate::history::moment::Moment;
use crate::history::rewrite::forget_lost_results;
use crate::history::voice::is_from_user;
use crate::history::{Cause, History};
use crate::run::Start;
use crate::stubs::Stubs;
use crate::{
    AgentEvent, ContextError, ContextKeeper, ContextStrategy, Fitted, Run, Steering, Transcript,
};

const CWD_SENTENCE: &str = "The working directory is";
const INSTRUCTIONS: &str = include_str!("system_prompt.md");
const INTERRUPTED_CALL: &str =
    "This call was interrupted, and may or may not have run. Check before repeating it.";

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

/// How a sub-agent finds the strategy that the host gave its parent.
struct SharedStrategy(Arc<dyn ContextStrategy>);

impl Extension for SharedStrategy {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

type Observer = Box<dyn Fn(AgentEvent<'_>) + Send + Sync>;

/// A conversation between a model and a session's tools.
///
/// The agent keeps the history. Each call of [`run`](Self::run) adds a user's message, and then asks
/// the model and runs its tool calls until the model has answered.
///
/// ```
/// use std::sync::Arc;
///
/// use toolyard_agent::Agent;
/// use toolyard_core::BoxError;
/// use toolyard_dispatch::Runtime;
/// use toolyard_test::{ScriptedModel, ScriptedReply};
///
/// #[tokio::main]
/// async fn main() -> Result<(), BoxError> {
///     // A real program uses a `Provider` here.
///     let model = ScriptedModel::new([
///         ScriptedReply::new().text("Paris."),
///         ScriptedReply::new().text("Rome."),
///     ]);
///     let runtime = Runtime::builder().model(Arc::new(model)).build()?;
///     let session = runtime.session(".")?;
///     let mut agent = Agent::new(session)?.instructions("Answer in one word.");
///
///     let report = agent.run("What is the capital of France?").await;
///     assert_eq!(report.text, "Paris.");
///
///     // The next run continues the same conversation.
///     let report = agent.run("And of Italy?").await;
///     assert_eq!(report.text, "Rome.");
///     assert_eq!(agent.history().len(), 4);
///     Ok(())
/// }
/// ```
pub struct Agent {
    pub(crate) session: Session,
    pub(crate) model: Arc<dyn Model>,
    pub(crate) max_turns: u32,
    pub(crate) max_repeats: u32,
    pub(crate) usage: Usage,
    pub(crate) history: History,
    pub(crate) context: ContextKeeper,
    pub(crate) steering: Steering,
    pub(crate) transcripts: Vec<Transcript>,
    instructions: String,
    /// Built for the first request and never changed afterwards, because a change would lose the
    /// prompt cache and invalidate the signatures on earlier thinking.
    pub(crate) system_prompt: Option<String>,
    max_tokens: Option<u32>,
    observers: Vec<Observer>,
}

impl Agent {
    /// An agent with an empty history, which talks to the session's model.
    ///
    /// # Errors
    ///
    /// If neither the runtime nor the session was given a model.
    pub fn new(session: Session) -> Result<Self, MissingModel> {
        let model = session.state().model.clone().ok_or(MissingModel)?;
        Ok(Self::with_model(session, model))
    }

    /// An agent that talks to `model`, while the session's tools and sub-agents keep using the
    /// session's model.
    ///
    /// Pass `model.info()` to the session builder's
    /// [`model_info`](toolyard_dispatch::SessionBuilder::model_info), so that tools give results
    /// which this model can read.
    pub fn with_model(session: Session, model: Arc<dyn Model>) -> Self {
        // `replace_results` looks for this extension to learn that an agent holds the history.
        session.state().extensions.get_or_default::<Stubs>();
        let mut context = ContextKeeper::new(&session, model.clone());
        if session.state().agent.is_some()
            && let Some(shared) = session.state().extensions.get::<SharedStrategy>()
        {
            context.strategy = shared.0.clone();
        }
        Self {
            context,
            steering: Steering::new(&session),
            transcripts: Vec::new(),
            session,
            model,
            max_turns: 100,
            max_repeats: 3,
            usage: Usage::default(),
            history: History::default(),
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

    /// Starts from an earlier history. Tools stop assuming that the model has seen a result which is
    /// not in it, and an attached [`Transcript`] takes it over.
    #[must_use]
    pub fn with_history<M: Into<Arc<Message>>>(mut self, all: impl IntoIterator<Item = M>) -> Self {
        self.rewrite(Cause::Replaced, all.into_iter().map(Into::into).collect());
        self
    }

    /// Sets how this agent and its sub-agents keep within the model's window. The default is
    /// [`Compaction::new`](crate::Compaction::new), which acts only where a request would be refused.
    #[must_use]
    pub fn context_strategy(mut self, strategy: impl ContextStrategy) -> Self {
        self.context.strategy = Arc::new(strategy);
        self.session.state().extensions.insert(SharedStrategy(self.context.strategy.clone()));
        self
    }

    /// Sets how many requests one run may make: 100 by default.
    #[must_use]
    pub fn max_turns(mut self, turns: u32) -> Self {
        self.max_turns = turns;
        self
    }

    /// Ends a run once this many turns in a row have only repeated earlier calls and got the same
    /// results. The default is 3. The model is warned one turn before the limit.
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

    /// Calls `observer` as text streams in and the history grows. Observers are called in the
    /// order in which they were added, and must not block.
    #[must_use]
    pub fn observe(mut self, observer: impl Fn(AgentEvent<'_>) + Send + Sync + 'static) -> Self {
        self.observers.push(Box::new(observer));
        self
    }

    /// Answers a user's text. Blank text adds no message, and acts as [`wake`](Self::wake) does.
    pub fn run(&mut self, prompt: impl Into<String>) -> Run<'_> {
        self.send(Message::user(prompt))
    }

    /// Answers a user's message that may hold more than text, such as an image.
    pub fn send(&mut self, message: Message) -> Run<'_> {
        Run::new(self, Start::Message(message))
    }

    /// Goes on without a new message from the user. Use it to let the model act on notices in the
    /// inbox, or to try again after a failure. If the model has nothing to answer, the run ends at
    /// once.
    pub fn wake(&mut self) -> Run<'_> {
        Run::new(self, Start::Wake)
    }

    /// Goes on after [`End::Suspended`](crate::End::Suspended). Each answer is paired with the id
    /// of its call, as for [`Session::resume`].
    ///
    /// If the history no longer ends with the suspended calls, none of them runs, and the run ends
    /// as [`Interrupted`](crate::End::Interrupted).
    pub fn resume(
        &mut self,
        suspension: Suspension,
        answers: impl IntoIterator<Item = (String, Answer)>,
    ) -> Run<'_> {
        Run::new(self, Start::Resume(suspension, answers.into_iter().collect()))
    }

    /// Makes room in the context now, as the [strategy](Self::context_strategy) sees fit. The
    /// default one has the model summarise all but the newest turns. Drop the future to give up.
    ///
    /// # Errors
    ///
    /// If no summary could be written, or calls are waiting for approval. The history is then as it
    /// was.
    pub async fn compact(&mut self) -> Result<Fitted, ContextError> {
        let mut request = self.request();
        let fitted = self.context.compact(&mut request).await;
        self.usage += self.context.take_usage();
        let fitted = fitted?;
        self.take_over(&request, &fitted);
        Ok(fitted)
    }

    /// A handle through which the user can write to this agent while it runs, and interrupt it.
    pub fn steering(&self) -> Steering {
        self.steering.clone()
    }

    /// The session.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The conversation as the model is sent it, so with a summary in place of what that replaced.
    pub fn history(&self) -> &[Arc<Message>] {
        self.history.messages()
    }

    /// The tokens that this agent's requests have used in all its runs, summaries included. Sub-agents are not counted.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    pub(crate) fn tell(&self, event: AgentEvent<'_>) {
        for observer in &self.observers {
            observer(event);
        }
    }

    pub(crate) fn append(&mut self, message: impl Into<Arc<Message>>) {
        let message = message.into();
        self.history.push(message.clone(), || Some(Moment::of(&self.session)));
        for transcript in &self.transcripts {
            transcript.record(|saved| saved.put_new_message(&message, &self.session));
        }
        if is_from_user(&message) {
            self.steering.tell_classifier(self.history());
        }
        self.tell(AgentEvent::Message(&message));
    }

    /// Takes the history of a transcript, with the points that it can be rewound to.
    pub(crate) fn start_from(&mut self, history: History) {
        forget_lost_results(self.session.state(), self.history(), history.messages());
        self.history = history;
    }

    /// The one way in which the history changes other than by growing.
    pub(crate) fn rewrite(&mut self, cause: Cause, messages: Vec<Arc<Message>>) {
        forget_lost_results(self.session.state(), self.history(), &messages);
        for transcript in &self.transcripts {
            transcript.record(|saved| {
                // First, so that after a crash Read cannot count on a result that is gone.
                saved.put_snapshot(&self.session);
                saved.put_rewrite(cause, &messages);
            });
        }
        self.history.rewrite(cause, messages);
        self.steering.tell_classifier(self.history());
        // The host knows of a history that it has given itself.
        if !matches!(cause, Cause::Replaced) {
            self.tell(AgentEvent::Rewritten { history: self.history() });
        }
    }

    /// Keeps what the context's strategy has made of a request.
    pub(crate) fn take_over(&mut self, request: &ModelRequest, fitted: &Fitted) {
        if fitted.is_changed {
            self.rewrite(Cause::Shrunk, request.messages.clone());
            let Fitted { tokens_before, tokens, .. } = *fitted;
            self.tell(AgentEvent::Compacted { tokens_before, tokens });
        }
        if let Some(message) = &fitted.warning {
            self.tell(AgentEvent::Warning { message });
        }
    }

    /// Makes the replacements that tools have asked for.
    pub(crate) fn apply_stubs(&mut self) {
        let Some(stubs) = self.session.state().extensions.get::<Stubs>() else { return };
        if let Some(messages) = stubs.apply(self.history()) {
            self.rewrite(Cause::Shrunk, messages);
        }
    }

    /// Answers the calls that a dropped run, a crash or an abandoned suspension left open.
    pub(crate) fn close_open_calls(&mut self) {
        let Some(last) = self.history().last() else { return };
        let open_ids: Vec<_> = last.calls().map(|call| call.id.clone()).collect();
        if open_ids.is_empty() {
            return;
        }
        let mut results = Vec::new();
        for id in &open_ids {
            let result = ToolResult::new(id, vec![Block::text(INTERRUPTED_CALL)], true);
            results.push(Block::ToolResult(result));
        }
        self.append(Message::new(Role::User, results));
        // Some of the calls may have finished, but the model has not seen their real results.
        self.session.forget(&Forgotten::Calls(open_ids));
    }

    pub(crate) fn request(&mut self) -> ModelRequest {
        let mut request = ModelRequest::default();
        request.tools = self.session.definitions(self.model.info().dialect);
        let system = self
            .system_prompt
            .get_or_insert_with(|| build_system_prompt(&self.session, &self.instructions));
        request.system.clone_from(system);
        for transcript in &self.transcripts {
            transcript.record(|saved| saved.put_system_prompt(Some(&request.system)));
        }
        request.messages = self.history().to_vec();
        request.max_tokens = self.max_tokens;
        request
    }

    /// Uses the system prompt of a saved conversation. It must stay exactly as it was sent, so if
    /// the working directory has changed since, the model is told so in a notice instead.
    pub(crate) fn with_saved_system_prompt(self, prompt: &str) -> Self {
        let cwd = where_it_works(&self.session);
        if prompt.contains(CWD_SENTENCE) && !prompt.contains(&cwd) {
            self.session.state().inbox.push(format!("This conversation has moved. {cwd}"));
        }
        self.system_prompt(prompt)
    }
}

fn build_system_prompt(session: &Session, host_instructions: &str) -> String {
    let tool_texts = session.system_prompt();
    let cwd = where_it_works(session);
    let mut parts = Vec::new();
    for part in [INSTRUCTIONS, &tool_texts, host_instructions, &cwd] {
        if !part.trim().is_empty() {
            parts.push(part.trim());
        }
    }
    parts.join("\n\n")
}

fn where_it_works(session: &Session) -> String {
    format!("{CWD_SENTENCE} {}. Relative paths start there.", session.directories().cwd.display())
}

impl std::fmt::Debug for Agent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Agent")
            .field("session", &self.session)
            .field("usage", &self.usage)
            .finish_non_exhaustive()
    }
}
