pub(crate) mod outcome;
pub(crate) mod scheduler;
pub(crate) mod slots;
pub(crate) mod state;
pub(crate) mod streaming;
pub(crate) mod suspension;

use std::any::Any;
use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;

use tokio::time::Instant;
use toolyard_core::support::lock;
use toolyard_core::{Answer, Cancellation, Conversation, ToolCall, TurnValues};

use self::scheduler::{Queued, Waiting};
use self::state::{TurnGuard, TurnOptions, TurnState};
use self::suspension::SavedCall;
use crate::session::SessionInner;
use crate::{Cascade, EventSink, Outcome, StreamingTurn, Suspension};

/// The calls of one assistant message. Await it to run them as a batch, or [`stream`](Self::stream)
/// it. Dropping its future cancels the calls.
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
        let (turn, first) = self.begin(cascade);
        StreamingTurn::start(turn, first)
    }

    fn begin(self, cascade: Cascade) -> (TurnGuard, Vec<Queued>) {
        self.session.refresh_pool();
        if self.session.parent.is_none() && self.options.conversation.is_some() {
            lock(&self.session.latest_exchange).clone_from(&self.options.conversation);
        }
        let mut state = TurnState::new(self.session, self.options);
        state.cascade = cascade;
        state.resumed = matches!(self.work, Work::Resume(..));
        let turn = TurnGuard::new(state);
        let queue = match self.work {
            Work::Calls(calls) => calls.into_iter().map(|c| Queued::new(turn.state(), c)).collect(),
            Work::Resume(suspension, answers) => requeue(turn.state(), suspension, answers),
        };
        (turn, queue)
    }
}

fn requeue(
    turn: &TurnState,
    saved: Suspension,
    mut answers: HashMap<String, Answer>,
) -> Vec<Queued> {
    let (calls, notices) = saved.into_parts();
    let calls = calls.into_iter().map(|saved| match saved {
        SavedCall::Finished { result } => {
            turn.reserve(&result.call_id);
            Queued::Finished(Box::new(result))
        }
        SavedCall::NotStarted { call } => Queued::new(turn, call),
        SavedCall::Pending { call, question } => Queued::Call(Waiting {
            cancellation: turn.register(&call),
            answer: answers.remove(&call.id).map(|answer| Box::new((answer, question.digest))),
            call,
        }),
    });
    std::iter::once(Queued::Notices(notices)).chain(calls).collect()
}

impl IntoFuture for Turn {
    type Output = Outcome;
    type IntoFuture = Pin<Box<dyn Future<Output = Outcome> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async {
            let (turn, queue) = self.begin(Cascade::Off);
            run_batch(turn, queue).await
        })
    }
}

pub(crate) async fn run_batch(turn: TurnGuard, queue: Vec<Queued>) -> Outcome {
    let outcome = scheduler::run(turn.state().clone(), futures_util::stream::iter(queue)).await;
    turn.finished();
    outcome
}
