use std::any::Any;
use std::ops::ControlFlow::{self, Break, Continue};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use toolyard_core::wire::responses::final_text;
use toolyard_core::{
    Answer, Block, BudgetLimit, Cancellation, Conversation, Message, ModelError, ModelErrorKind,
    Refusal, Role, StopReason, TurnValues, Usage,
};
use toolyard_dispatch::{EventSink, Outcome, Stop, Suspension, Turn};

use crate::repetition::Repetition;
use crate::reply::{Calls, Reply};
use crate::{Agent, AgentEvent, End, Report};

/// How often in a row a reply that breaks off is asked for again.
const MAX_RETRIES: u32 = 2;
const RETRY_DELAY: Duration = Duration::from_secs(1);
const REPEAT_WARNING: &str = "You have made these calls before, with the same results. Do something \
    different, or tell the user what is in the way. Another repeat ends this run.";

pub(crate) enum Start {
    Message(Message),
    Wake,
    Resume(Suspension, Vec<(String, Answer)>),
}

/// The answering of one message. Await it. To stop it and keep what was done, use
/// [`cancellation`](Self::cancellation) rather than dropping it.
#[must_use = "a run does nothing until it is awaited"]
pub struct Run<'a> {
    agent: &'a mut Agent,
    start: Start,
    cancellation: Cancellation,
    events: Option<EventSink>,
    values: TurnValues,
    repetition: Repetition,
    retries: u32,
    text: String,
    usage: Usage,
    turns: u32,
    refusal: Option<Refusal>,
}

impl<'a> Run<'a> {
    pub(crate) fn new(agent: &'a mut Agent, start: Start) -> Self {
        Self {
            agent,
            start,
            cancellation: Cancellation::new(),
            events: None,
            values: TurnValues::default(),
            repetition: Repetition::default(),
            retries: 0,
            text: String::new(),
            usage: Usage::default(),
            turns: 0,
            refusal: None,
        }
    }

    /// Ends the run when this is signalled.
    pub fn cancellation(mut self, cancellation: Cancellation) -> Self {
        self.cancellation = cancellation;
        self
    }

    /// Sends the tools' events here, in place of the session's sink.
    pub fn events(mut self, sink: EventSink) -> Self {
        self.events = Some(sink);
        self
    }

    /// Attaches a value to each of the run's turns; see [`Turn::value`].
    pub fn value(mut self, value: impl Any + Send + Sync) -> Self {
        self.values.insert(value);
        self
    }

    /// Replaces all attached values.
    pub fn values(mut self, values: TurnValues) -> Self {
        self.values = values;
        self
    }

    async fn drive(mut self) -> Report {
        let mut flow = self.begin().await;
        let end = loop {
            match flow {
                Continue(()) => flow = self.step().await,
                Break(end) => break end,
            }
        };
        if !matches!(end, End::Suspended(_)) {
            self.agent.session.end_grants();
        }
        Report { end, text: self.text, usage: self.usage, turns: self.turns, refusal: self.refusal }
    }

    async fn begin(&mut self) -> ControlFlow<End> {
        let message = match std::mem::replace(&mut self.start, Start::Wake) {
            Start::Resume(suspension, answers) => return self.resume(suspension, answers).await,
            Start::Message(message) => Some(message),
            Start::Wake => None,
        };
        self.agent.close_open_calls();
        // In case the last run was dropped, or left suspended.
        self.agent.session.end_grants();
        let state = self.agent.session.state();
        let notices = state.inbox.take().into_iter().map(|mut notice| {
            state.secrets.mask(&mut notice);
            Block::notice(&notice)
        });
        let mut blocks: Vec<_> =
            notices.chain(message.into_iter().flat_map(|m| m.content)).collect();
        // APIs refuse blank text.
        blocks.retain(|block| block.as_text().is_none_or(|text| !text.trim().is_empty()));
        if !blocks.is_empty() {
            self.agent.append(Message::new(Role::User, blocks));
        }
        match self.agent.history().last() {
            Some(last) if last.role == Role::User => Continue(()),
            _ => Break(End::Answered),
        }
    }

    async fn resume(
        &mut self,
        saved: Suspension,
        answers: Vec<(String, Answer)>,
    ) -> ControlFlow<End> {
        let mut request = self.agent.request();
        let is_suspended = |reply: &Arc<Message>| {
            saved.requests().all(|asked| reply.calls().any(|call| call.id == asked.call_id))
        };
        let Some(reply) = request.messages.pop().filter(is_suspended) else {
            let why = "the history does not end with the suspended calls, so they were not run.";
            return Break(End::Interrupted { reason: why.to_owned() });
        };
        let conversation = Conversation::new(request);
        conversation.set_reply(reply.clone());
        let outcome = self.equip(self.agent.session.resume(saved, answers), conversation).await;
        self.settle(&reply, &outcome)
    }

    /// One request, and the calls in its reply.
    async fn step(&mut self) -> ControlFlow<End> {
        if let Err(limit) = self.agent.session.state().budget.check() {
            return Break(End::Budget(limit));
        }
        if self.turns == self.agent.max_turns {
            return Break(End::TurnLimit);
        }
        let conversation = Conversation::new(self.agent.request());
        let turn = self.equip(self.agent.session.turn([]), conversation.clone());
        let (mut reply, mut calls) = (Reply::default(), Calls::new(|| turn.stream()));
        let read =
            self.unless_stopped(reply.read(self.agent, conversation.request(), &mut calls)).await;
        self.count(reply.usage);
        self.refusal = reply.refusal.take();

        let can_retry = reply.has_begun;
        let message = Arc::new(match &read {
            Continue(Ok(StopReason::Refusal) | Err(_)) => reply.calls_only(),
            Continue(Ok(_)) => reply.whole(),
            Break(_) => reply.interrupted(),
        });
        conversation.set_reply(message.clone());
        if !message.content.is_empty() {
            self.agent.append(message.clone());
        }
        if let Some(text) =
            [final_text(&message), message.text()].into_iter().find(|it| !it.is_empty())
        {
            self.text = text;
        }
        let had_calls = calls.turn.is_some();
        if let Some(turn) = calls.turn {
            let is_refused = matches!(read, Continue(Ok(StopReason::Refusal)));
            let is_aborted =
                matches!(&read, Continue(Err(error)) if error.kind == ModelErrorKind::Aborted);
            // After a broken connection the calls are still wanted, and stopping one could do harm.
            let outcome = if read.is_break() || is_refused || is_aborted {
                turn.abort().await
            } else {
                turn.finish().await
            };
            match self.settle(&message, &outcome) {
                _ if is_refused => return Break(End::Refused),
                // Only the calls were cancelled. The model is asked again.
                Break(End::Cancelled) if is_aborted => {}
                Break(end) if read.is_continue() => return Break(end),
                _ => {}
            }
        }
        match read? {
            Ok(reason) => {
                self.retries = 0;
                after(&reason, had_calls)
            }
            Err(error) => self.retry(error, can_retry).await,
        }
    }

    fn equip(&self, turn: Turn, conversation: Conversation) -> Turn {
        let turn = turn.cancellation(self.cancellation.clone()).values(self.values.clone());
        match &self.events {
            Some(sink) => turn.events(sink.clone()).conversation(conversation),
            None => turn.conversation(conversation),
        }
    }

    fn count(&mut self, usage: Usage) {
        self.turns += 1;
        self.usage += usage;
        self.agent.usage += usage;
        // An overdraft stops the calls, and is reported before the next request.
        let _ = self.agent.session.state().budget.charge_tokens(usage.total());
    }

    /// Adds a turn's results to the history, and says whether to go on.
    fn settle(&mut self, reply: &Message, outcome: &Outcome) -> ControlFlow<End> {
        self.agent.apply_stubs();
        if let Some(suspension) = outcome.suspension() {
            return Break(End::Suspended(suspension.clone()));
        }
        let repeats = self.repetition.record(reply, outcome.results());
        let mut results = outcome.to_message();
        if repeats > 0 && repeats + 1 == self.agent.max_repeats {
            results.content.push(Block::text(REPEAT_WARNING));
        }
        self.agent.append(results);
        match outcome.stop() {
            Stop::Finished if repeats >= self.agent.max_repeats => Break(End::Repeating),
            Stop::Finished => Continue(()),
            Stop::Budget(limit) => Break(End::Budget(*limit)),
            Stop::Interrupted { reason, .. } => Break(End::Interrupted { reason: reason.clone() }),
            _ => Break(End::Cancelled),
        }
    }

    /// A provider retries until a reply begins; from there on it is this loop's job.
    async fn retry(&mut self, error: ModelError, has_begun: bool) -> ControlFlow<End> {
        use ModelErrorKind::{Aborted, Connection, Server};
        let passing =
            matches!(error.kind, Connection | Server | Aborted) || error.retry_after.is_some();
        if !(has_begun && passing) || self.retries == MAX_RETRIES {
            return Break(End::Failed(error));
        }
        self.retries += 1;
        let wait = error.retry_after.unwrap_or(RETRY_DELAY * self.retries);
        tracing::warn!(?wait, "the model will be asked again: {error}");
        self.agent.tell(AgentEvent::Retrying { error: &error, wait });
        self.unless_stopped(tokio::time::sleep(wait)).await
    }

    async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> ControlFlow<End, T> {
        let state = self.agent.session.state();
        let deadline = async {
            match state.budget.deadline() {
                Some(deadline) => tokio::time::sleep_until(deadline).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            () = self.cancellation.cancelled() => Break(End::Cancelled),
            () = state.ended.cancelled() => Break(End::Cancelled),
            () = deadline => Break(End::Budget(BudgetLimit::Deadline)),
            done = work => Continue(done),
        }
    }
}

/// Whether a complete reply leaves the model more to do.
fn after(reason: &StopReason, had_calls: bool) -> ControlFlow<End> {
    match reason {
        StopReason::ContextFull => Break(End::ContextFull),
        StopReason::Refusal => Break(End::Refused),
        StopReason::Paused => Continue(()),
        _ if had_calls => Continue(()),
        StopReason::MaxTokens => Break(End::MaxTokens),
        _ => Break(End::Answered),
    }
}

impl<'a> IntoFuture for Run<'a> {
    type Output = Report;
    type IntoFuture = Pin<Box<dyn Future<Output = Report> + Send + 'a>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.drive())
    }
}

impl std::fmt::Debug for Run<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Run").field("agent", &self.agent).finish_non_exhaustive()
    }
}
