use std::sync::Arc;

use toolyard_core::{Answer, ChildKind, Extension, Inherit, Message, Model, ModelRequest, Usage};
use toolyard_dispatch::{ConversationAccess, Session, Suspension};

use crate::history::{Cause, History};
use crate::run::Start;
use crate::stubs::Stubs;
use crate::{AgentEvent, ContextKeeper, ContextStrategy, Run, Steering, Transcript};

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
    /// What hooks have for the model, until the next request.
    pub(crate) hook_notes: Vec<String>,
    pub(crate) transcripts: Vec<Transcript>,
    pub(crate) advice: &'static str,
    pub(crate) instructions: String,
    /// Built for the first request and never changed afterwards, because a change would lose the
    /// prompt cache and invalidate the signatures on earlier thinking.
    pub(crate) system_prompt: Option<String>,
    max_tokens: Option<u32>,
    pub(crate) observers: Vec<Observer>,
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
        session.set_conversation_access(ConversationAccess::Rewrite);
        let mut context = ContextKeeper::new(&session, model.clone());
        if session.state().agent.is_some()
            && let Some(shared) = session.state().extensions.get::<SharedStrategy>()
        {
            context.strategy = shared.0.clone();
        }
        Self {
            context,
            steering: Steering::new(&session),
            hook_notes: Vec::new(),
            transcripts: Vec::new(),
            session,
            model,
            max_turns: 100,
            max_repeats: 3,
            usage: Usage::default(),
            history: History::default(),
            advice: crate::prompt::ADVICE,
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

    pub(crate) fn request(&mut self) -> ModelRequest {
        let mut request = ModelRequest::default();
        request.tools = self.session.definitions(self.model.info().dialect);
        request.system = self.settled_system_prompt();
        for transcript in &self.transcripts {
            transcript.record(|saved| saved.put_system_prompt(Some(&request.system)));
        }
        request.messages = self.history().to_vec();
        request.max_tokens = self.max_tokens;
        request
    }
}

impl std::fmt::Debug for Agent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Agent")
            .field("session", &self.session)
            .field("usage", &self.usage)
            .finish_non_exhaustive()
    }
}
