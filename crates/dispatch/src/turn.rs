//! The calls of one assistant message, before they start.

use std::any::Any;
use std::collections::HashMap;
use std::pin::{Pin, pin};
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use tokio::time::Instant;
use toolyard_core::support::lock;
use toolyard_core::{Answer, Cancellation, Conversation, ToolCall, TurnValues};

use crate::call::state::Call;
use crate::events::EventSink;
use crate::nested::Nested;
use crate::outcome::Outcome;
use crate::scheduler::{self, Queued};
use crate::state::session::SessionInner;
use crate::state::turn::{TurnGuard, TurnOptions, TurnState};
use crate::stop::Cascade;
use crate::streaming::StreamingTurn;
use crate::suspension::{LateAnswer, SavedCall, Suspension};

/// The calls of one assistant message. Await it to run them as a batch, or [`stream`](Self::stream)
/// it. Dropping its future cancels the calls.
///
/// ```
/// use std::time::{Duration, Instant};
///
/// use toolyard_core::{BoxError, NoInput, ToolCall, build_tool};
/// use toolyard_dispatch::{Runtime, Stop};
///
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let ping = build_tool("Ping", |_: NoInput, _cx| async { Ok("pong") }).harmless();
/// let session = Runtime::builder().tool(ping).build()?.session(".")?;
///
/// let calls = [ToolCall::new("a", "Ping", "{}"), ToolCall::new("b", "Pong", "{}")];
/// let outcome = session.turn(calls).deadline(Instant::now() + Duration::from_secs(60)).await;
///
/// // A call that fails has a result too, which tells the model what to do next.
/// assert_eq!(outcome.stop(), &Stop::Finished);
/// assert_eq!(outcome.results()[0].text(), "pong");
/// assert!(outcome.results()[1].is_error());
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "a turn does nothing until it is awaited"]
pub struct Turn {
    session: Arc<SessionInner>,
    work: Work,
    options: TurnOptions,
}

#[derive(Debug)]
pub(crate) enum Work {
    Calls(Vec<ToolCall>),
    Resume(Suspension, HashMap<String, Answer>),
}

impl Turn {
    pub(crate) fn new(session: Arc<SessionInner>, work: Work) -> Self {
        let options = TurnOptions { events: session.events.clone(), ..TurnOptions::default() };
        Self { session, work, options }
    }

    /// Cancels the turn when this is signalled.
    pub fn cancellation(mut self, cancellation: Cancellation) -> Self {
        self.options.cancellation = Some(cancellation);
        self
    }

    /// When this is signalled, the calls that have not started are answered as skipped, because the
    /// user has written again. That includes a call at a prompt. Running calls go on.
    pub fn skip_on(mut self, new_message: Cancellation) -> Self {
        self.options.overtaken = Some(new_message);
        self
    }

    /// Cancels whatever has not finished at this moment. Time at a prompt counts.
    pub fn deadline(mut self, deadline: impl Into<Instant>) -> Self {
        self.options.deadline = Some(deadline.into());
        self
    }

    /// Sends the turn's events here, in place of the session's sink.
    pub fn events(mut self, sink: EventSink) -> Self {
        self.options.events = Some(sink);
        self
    }

    /// As [`events`](Self::events), but the session's sink still gets them too.
    #[doc(hidden)] // For `toolyard-mcp`.
    pub fn also_events(mut self, sink: EventSink) -> Self {
        self.options.events = Some(sink.and(self.options.events.take()));
        self
    }

    /// Attaches a value, such as a request's credentials, for tools, hooks and sub-agents. It is
    /// never stored, but a result that quotes it is: make that a
    /// [secret](crate::SessionBuilder::secret) too.
    pub fn value(mut self, value: impl Any + Send + Sync) -> Self {
        self.options.values.insert(value);
        self
    }

    /// Replaces all attached values.
    pub fn values(mut self, values: TurnValues) -> Self {
        self.options.values = values;
        self
    }

    /// Gives the exchange that the calls came from.
    pub fn conversation(mut self, conversation: Conversation) -> Self {
        self.options.conversation = Some(conversation);
        self
    }

    /// Starts now, and takes further calls as the model completes them.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn stream(self) -> StreamingTurn {
        let cascade = self.session.runtime.cascade;
        let (turn, first, notices) = self.begin(cascade);
        StreamingTurn::start(turn, first, notices)
    }

    /// Returns the running turn, its calls, and its notices from before a suspension.
    fn begin(self, cascade: Cascade) -> (TurnGuard, Vec<Queued>, Vec<String>) {
        self.session.refresh_pool();
        if self.session.parent.is_none() && self.options.conversation.is_some() {
            lock(&self.session.latest_exchange).clone_from(&self.options.conversation);
        }
        let mut state = TurnState::new(self.session, self.options);
        state.cascade = cascade;
        state.resumed = matches!(self.work, Work::Resume(..));
        let turn = TurnGuard::new(state);
        match self.work {
            Work::Calls(calls) => {
                let queue = calls.into_iter().map(|call| Queued::new(turn.state(), call)).collect();
                (turn, queue, Vec::new())
            }
            Work::Resume(suspension, mut answers) => {
                let (calls, notices) = suspension.into_parts();
                let requeue = |call| requeue(turn.state(), call, &mut answers);
                let queue = calls.into_iter().map(requeue).collect();
                (turn, queue, notices)
            }
        }
    }
}

fn requeue(
    turn: &Arc<TurnState>,
    saved: SavedCall,
    answers: &mut HashMap<String, Answer>,
) -> Queued {
    match saved {
        SavedCall::Finished { result } => {
            // Its id stays taken, so that a later call with the same id is still refused.
            turn.signals.add_call(&result.call_id);
            Queued::Done(result)
        }
        SavedCall::NotStarted { call } => Queued::new(turn, call),
        SavedCall::Pending { call, question } => {
            let mut call = Call::new(turn, call);
            if let Some(answer) = answers.remove(&call.request.id) {
                call.late_answer = Some(Box::new(LateAnswer { answer, digest: question.digest }));
            }
            Queued::Call(Arc::new(call))
        }
    }
}

impl IntoFuture for Turn {
    type Output = Outcome;
    type IntoFuture = Pin<Box<dyn Future<Output = Outcome> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async {
            let (turn, queue, notices) = self.begin(Cascade::Off);
            // A single call has no order to keep, so it is spared the door.
            let calls = pin!(if queue.len() > 1 {
                scheduler::in_order(stream::iter(queue)).boxed().left_stream()
            } else {
                stream::iter(queue).map(|call| (call, None)).right_stream()
            });
            let outcome = scheduler::run(turn.state(), calls, notices, &Nested).await;
            turn.finished();
            outcome
        })
    }
}
