//! One step of a run: a request, its reply, and the results of its calls.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use toolyard_core::wire::responses::final_text;
use toolyard_core::{Block, Conversation, Message, ModelError, ModelErrorKind, StopReason, Usage};
use toolyard_dispatch::{Outcome, Stop, StreamingTurn, Turn};

use super::Run;
use crate::reply::{Calls, MAX_RETRIES, Reply, wait_before_retry};
use crate::{AgentEvent, End, instructions};

const REPEAT_WARNING: &str = "You have made these calls before, with the same results. Do something \
    different, or tell the user what is in the way. Another repeat ends this run.";

/// How the reading of a reply ended: `Break` if the run was stopped meanwhile, and otherwise the
/// model's reason for stopping or its failure.
type ReplyEnd = ControlFlow<End, Result<StopReason, ModelError>>;

impl Run<'_> {
    /// Makes one request, and runs the calls in its reply.
    pub(super) async fn step(&mut self) -> ControlFlow<End> {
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
        self.refusal_for_length = None;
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
            Err(error) if self.agent.context.note_failure(&error) => {
                self.refusal_for_length = Some(error.message);
                Continue(())
            }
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
            self.agent.save_during(turn.finish()).await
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
    pub(super) fn configure(&self, turn: Turn, conversation: Conversation) -> Turn {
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
    pub(super) async fn add_results(
        &mut self,
        reply: &Message,
        outcome: &Outcome,
    ) -> ControlFlow<End> {
        self.agent.apply_stubs();
        if let Some(suspension) = outcome.suspension() {
            return Break(End::Suspended(suspension.clone()));
        }
        let repeats = self.repetition.record(reply, outcome.results());
        let mut results = outcome.to_message();
        results
            .content
            .extend(instructions::with_results(self.agent, &self.stops.cancellation).await);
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
