//! The loop itself. Each of its steps returns `Continue` to ask the model again, or `Break` with
//! the reason why the run ends.

use std::any::Any;
use std::ops::ControlFlow::{self, Break, Continue};
use std::pin::Pin;
use std::sync::Arc;

use toolyard_core::wire::responses::final_text;
use toolyard_core::{
    Answer, Block, Cancellation, Conversation, Message, ModelError, ModelErrorKind, ModelRequest,
    Refusal, Role, StopReason, TurnValues, Usage,
};
use toolyard_dispatch::{EventSink, Outcome, Stop, StreamingTurn, Suspension, Turn};

use crate::history::voice::is_blank_text;
use crate::instructions;
use crate::repetition::Repetition;
use crate::reply::{Calls, MAX_RETRIES, Reply, wait_before_retry};
use crate::stops::Stops;
use crate::{Agent, AgentEvent, End, Report};

const CUT_OFF_NOTICE: &str = "Your last reply was cut off, because your context was full. There is \
    room now. Give that reply again, whole.";
const REPEAT_WARNING: &str = "You have made these calls before, with the same results. Do something \
    different, or tell the user what is in the way. Another repeat ends this run.";

pub(crate) enum Start {
    Message(Message),
    Wake,
    Resume(Suspension, Vec<(String, Answer)>),
}

/// How the reading of a reply ended: `Break` if the run was stopped meanwhile, and otherwise the
/// model's reason for stopping or its failure.
type ReplyEnd = ControlFlow<End, Result<StopReason, ModelError>>;

/// The work of answering one message. Await it to get a [`Report`].
///
/// To stop it early and keep what it has done, use [`cancellation`](Self::cancellation) rather than
/// dropping it.
#[must_use = "a run does nothing until it is awaited"]
pub struct Run<'a> {
    agent: &'a mut Agent,
    start: Start,
    stops: Stops,
    events: Option<EventSink>,
    values: TurnValues,
    repetition: Repetition,
    retries: u32,
    /// The window filled up during the latest reply.
    was_cut_off: bool,
    text: String,
    usage: Usage,
    turns: u32,
    refusal: Option<Refusal>,
}

impl<'a> Run<'a> {
    pub(crate) fn new(agent: &'a mut Agent, start: Start) -> Self {
        let stops =
            Stops { cancellation: Cancellation::new(), session: agent.session.state().clone() };
        agent.steering.interrupt_with(stops.cancellation.clone());
        Self {
            agent,
            start,
            stops,
            events: None,
            values: TurnValues::default(),
            repetition: Repetition::default(),
            retries: 0,
            was_cut_off: false,
            text: String::new(),
            usage: Usage::default(),
            turns: 0,
            refusal: None,
        }
    }

    /// Ends the run when this is signalled.
    pub fn cancellation(mut self, cancellation: Cancellation) -> Self {
        // A child, so that an interruption does not signal whatever else the host uses this for.
        let own = cancellation.child();
        self.agent.steering.interrupt_with(own.clone());
        if self.stops.cancellation.is_cancelled() {
            own.cancel();
        }
        self.stops.cancellation = own;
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
                Break(End::Answered) if self.add_follow_up() => flow = Continue(()),
                Break(end) => break end,
            }
        };
        if !matches!(end, End::Suspended(_)) {
            self.agent.session.end_grants();
        }
        Report { end, text: self.text, usage: self.usage, turns: self.turns, refusal: self.refusal }
    }

    async fn begin(&mut self) -> ControlFlow<End> {
        match std::mem::replace(&mut self.start, Start::Wake) {
            Start::Message(message) => self.add_user_message(message.content).await,
            Start::Wake => self.add_user_message(Vec::new()).await,
            Start::Resume(suspension, answers) => self.resume(suspension, answers).await,
        }
    }

    /// Adds the waiting notices and the user's blocks to the history. The run ends here if that
    /// leaves the model nothing to answer.
    async fn add_user_message(&mut self, from_user: Vec<Block>) -> ControlFlow<End> {
        self.agent.close_open_calls();
        // The last run has not ended its grants if it was dropped or left suspended.
        self.agent.session.end_grants();
        // These were sent before the message that starts this run.
        self.add_steering();

        let mut blocks = instructions::at_run_start(self.agent, &from_user).await;
        let state = self.agent.session.state();
        for mut notice in state.inbox.take() {
            state.secrets.mask(&mut notice);
            blocks.push(Block::notice(&notice));
        }
        blocks.extend(from_user);
        blocks.retain(|block| !is_blank_text(block));
        if !blocks.is_empty() {
            self.agent.append(Message::new(Role::User, blocks));
        }
        match self.agent.history().last() {
            Some(last) if last.role == Role::User => Continue(()),
            _ => Break(End::Answered),
        }
    }

    /// Adds the messages that wait for the next step, and says whether there were any.
    fn add_steering(&mut self) -> bool {
        let mut has_added = false;
        while let Some(message) = self.agent.steering.take_for_next_step() {
            self.agent.append(message);
            has_added = true;
        }
        if has_added {
            // The user may well want a call to be made again.
            self.repetition = Repetition::default();
        }
        has_added
    }

    /// Once the model has answered, adds a message that is waiting, and says whether one was.
    fn add_follow_up(&mut self) -> bool {
        if self.stops.cancellation.is_cancelled() {
            return false;
        }
        let Some(message) = self.agent.steering.take_after_answer() else { return false };
        self.agent.session.end_grants();
        self.agent.append(message);
        self.repetition = Repetition::default();
        true
    }

    /// The next request, with the user's latest messages, and with room made for it.
    async fn next_request(&mut self) -> ControlFlow<End, ModelRequest> {
        let ends_with_reply =
            |agent: &Agent| agent.history().last().is_some_and(|last| last.role == Role::Assistant);
        // A paused reply must go back as it is, with nothing after it.
        let is_paused = ends_with_reply(self.agent) && !self.was_cut_off;
        loop {
            if !is_paused {
                self.add_steering();
            }
            let request = self.fitted_request().await?;
            if std::mem::take(&mut self.was_cut_off) && ends_with_reply(self.agent) {
                self.agent.append(Message::new(Role::User, vec![Block::notice(CUT_OFF_NOTICE)]));
                continue;
            }
            // A summary takes long enough for the user to write again.
            if is_paused || !self.agent.steering.new_message_signal().is_cancelled() {
                return Continue(request);
            }
        }
    }

    async fn fitted_request(&mut self) -> ControlFlow<End, ModelRequest> {
        let mut request = self.agent.request();
        let fitted = self.stops.race(self.agent.context.fit(&mut request)).await;
        let usage = self.agent.context.take_usage();
        self.usage += usage;
        self.agent.usage += usage;
        let fitted = match fitted? {
            Ok(fitted) => fitted,
            Err(error) => return Break(End::for_want_of_room(error)),
        };
        self.agent.take_over(&request, &fitted);
        if fitted.tokens < fitted.tokens_before {
            // The model may rightly repeat a call whose result it no longer has.
            self.repetition = Repetition::default();
        }
        Continue(request)
    }

    async fn resume(
        &mut self,
        suspension: Suspension,
        answers: Vec<(String, Answer)>,
    ) -> ControlFlow<End> {
        instructions::prepare(self.agent).await;
        // Without its last message, this is the request that the suspended reply answered.
        let mut request = self.agent.request();
        let reply = match request.messages.pop() {
            Some(last) if holds_suspended_calls(&last, &suspension) => last,
            _ => {
                let why =
                    "the history does not end with the suspended calls, so they were not run.";
                return Break(End::Interrupted { reason: why.to_owned() });
            }
        };
        let conversation = Conversation::new(request);
        conversation.set_reply(reply.clone());
        let turn = self.agent.session.resume(suspension, answers);
        let outcome = self.configure(turn, conversation).await;
        self.add_results(&reply, &outcome).await
    }

    /// Makes one request, and runs the calls in its reply.
    async fn step(&mut self) -> ControlFlow<End> {
        self.check_budget()?;
        if self.turns == self.agent.max_turns {
            return Break(End::TurnLimit);
        }
        let conversation = Conversation::new(self.next_request().await?);
        // A summary may have spent the rest.
        self.check_budget()?;
        let turn = self.configure(self.agent.session.turn([]), conversation.clone());
        let mut calls = Calls::new(turn);
        let mut reply = Reply::default();
        let reading = reply.read(self.agent, conversation.request(), &mut calls);
        let reply_end = self.stops.race(reading).await;
        self.count_request(reply.usage);
        self.refusal = reply.refusal.take();
        if let Continue(Ok(reason)) = &reply_end {
            self.was_cut_off = self.agent.context.note_reply(reply.usage, reason);
        }

        let has_begun = reply.has_begun;
        let message = Arc::new(match &reply_end {
            Continue(Ok(StopReason::Refusal) | Err(_)) => reply.calls_only(),
            Continue(Ok(_)) => reply.whole(),
            Break(_) => reply.interrupted(),
        });
        conversation.set_reply(message.clone());
        self.add_reply(&message);

        let had_calls = calls.started.is_some();
        if let Some(turn) = calls.started {
            self.end_calls(turn, &message, &reply_end).await?;
        }
        match reply_end? {
            Ok(_) if self.was_cut_off => Continue(()),
            Ok(reason) => {
                self.retries = 0;
                after_whole_reply(&reason, had_calls)
            }
            Err(error) if self.agent.context.note_failure(&error) => Continue(()),
            Err(error) => self.retry(error, has_begun).await,
        }
    }

    fn check_budget(&self) -> ControlFlow<End> {
        match self.agent.session.state().budget.check() {
            Ok(()) => Continue(()),
            Err(limit) => Break(End::Budget(limit)),
        }
    }

    /// Adds the model's message to the history, and keeps its text for the report.
    fn add_reply(&mut self, message: &Arc<Message>) {
        if !message.content.is_empty() {
            self.agent.append(message.clone());
        }
        // The remarks that a model makes along the way count only if it wrote nothing else.
        let mut text = final_text(message);
        if text.is_empty() {
            text = message.text();
        }
        if !text.is_empty() {
            self.text = text;
        }
    }

    /// Waits for a reply's calls or cancels them, and adds their results to the history.
    async fn end_calls(
        &mut self,
        turn: StreamingTurn,
        message: &Message,
        reply_end: &ReplyEnd,
    ) -> ControlFlow<End> {
        let was_stopped = reply_end.is_break();
        let is_refused = matches!(reply_end, Continue(Ok(StopReason::Refusal)));
        let is_aborted =
            matches!(reply_end, Continue(Err(error)) if error.kind == ModelErrorKind::Aborted);
        // If only the connection broke, the calls are still wanted, and stopping one could do harm.
        let outcome = if was_stopped || is_refused || is_aborted {
            turn.abort().await
        } else {
            turn.finish().await
        };
        let flow = self.add_results(message, &outcome).await;

        if is_refused {
            return Break(End::Refused);
        }
        if was_stopped {
            // `reply_end` already holds the reason why the run ends.
            return Continue(());
        }
        if is_aborted && matches!(flow, Break(End::Cancelled)) {
            // Only the calls were cancelled, not the run. The model is asked again.
            return Continue(());
        }
        flow
    }

    /// Gives a turn this run's cancellation, values and event sink.
    fn configure(&self, turn: Turn, conversation: Conversation) -> Turn {
        let mut turn =
            turn.cancellation(self.stops.cancellation.clone()).values(self.values.clone());
        turn = turn.skip_on(self.agent.steering.new_message_signal());
        if let Some(sink) = &self.events {
            turn = turn.events(sink.clone());
        }
        turn.conversation(conversation)
    }

    fn count_request(&mut self, usage: Usage) {
        self.turns += 1;
        self.usage += usage;
        self.agent.usage += usage;
        // If this goes over the budget, the session refuses further calls and the next `step` ends
        // the run, so the error needs no handling here.
        let _ = self.agent.session.state().budget.charge_tokens(usage.total());
    }

    /// Adds a turn's results to the history, and says whether to go on.
    async fn add_results(&mut self, reply: &Message, outcome: &Outcome) -> ControlFlow<End> {
        self.agent.apply_stubs();
        if let Some(suspension) = outcome.suspension() {
            return Break(End::Suspended(suspension.clone()));
        }
        let repeats = self.repetition.record(reply, outcome.results());
        let mut results = outcome.to_message();
        results.content.extend(instructions::with_results(self.agent).await);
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

    /// Waits before the model is asked again, or ends the run if that is of no use.
    ///
    /// A provider retries by itself until its reply has begun, so only later failures are retried
    /// here.
    async fn retry(&mut self, error: ModelError, has_begun: bool) -> ControlFlow<End> {
        let may_retry = has_begun && self.retries < MAX_RETRIES;
        let Some(wait) = wait_before_retry(&error, self.retries + 1).filter(|_| may_retry) else {
            return Break(End::Failed(error));
        };
        self.retries += 1;
        tracing::warn!(?wait, "the model will be asked again: {error}");
        self.agent.tell(AgentEvent::Retrying { error: &error, wait });
        self.stops.race(tokio::time::sleep(wait)).await
    }
}

fn holds_suspended_calls(reply: &Message, suspension: &Suspension) -> bool {
    suspension.requests().all(|request| reply.calls().any(|call| call.id == request.call_id))
}

/// Whether a complete reply leaves the model more to do.
fn after_whole_reply(reason: &StopReason, had_calls: bool) -> ControlFlow<End> {
    match reason {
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
