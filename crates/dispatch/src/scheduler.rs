//! The one scheduler, behind batches, streams, resumed turns and nested calls.
//!
//! It starts each call's pipeline in order, drives them all, and gathers their results. What may
//! overlap is decided for each call by `pipeline::admission`.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;

use futures_util::{FutureExt, Stream, StreamExt};
use tokio::time::Instant;
use toolyard_core::{BudgetLimit, CallResult, ToolCall};

use crate::call::checked::Reentry;
use crate::call::state::Call;
use crate::outcome::Outcome;
use crate::pipeline;
use crate::pipeline::map::bound::{Finished, apply_turn_limit};
use crate::running::Running;
use crate::state::slots::{Door, InTheDoor};
use crate::state::turn::TurnState;
use crate::stop::Stop;
use crate::suspension::{SavedCall, Suspension};

/// One of a turn's calls, before the scheduler has looked at it.
#[derive(Debug)]
pub(crate) enum Queued {
    Call(Arc<Call>),
    /// It had its result before the turn was suspended.
    Done(Box<CallResult>),
}

impl Queued {
    pub(crate) fn new(turn: &Arc<TurnState>, request: ToolCall) -> Self {
        Self::Call(Arc::new(Call::new(turn, request)))
    }
}

/// A call that may start. It stands in its turn's door, unless no other call could follow it.
pub(crate) type Next = (Queued, Option<InTheDoor>);

/// Gives out each call when the one before it has left the door.
pub(crate) fn in_order(calls: impl Stream<Item = Queued>) -> impl Stream<Item = Next> {
    let door = Door::default();
    calls.then(move |call| door.clone().step_in().map(|in_the_door| (call, Some(in_the_door))))
}

/// Runs a turn to its end. `earlier_notices` are those from before a suspension.
pub(crate) async fn run(
    turn: &TurnState,
    mut calls: Pin<&mut (dyn Stream<Item = Next> + Send)>,
    earlier_notices: Vec<String>,
    reentry: &'static dyn Reentry,
) -> Outcome {
    // Declared first, so that it is dropped after the running calls.
    let mut delivery = Delivery { turn, has_outcome: false };
    let mut interruption = pin!(interruption(turn).fuse());
    let mut running = Running::default();
    // In call order, with `None` for each call that is still running.
    let mut finished: Vec<Option<Finished>> = Vec::new();
    let mut more_calls = true;
    while more_calls || !running.is_empty() {
        tokio::select! {
            biased;
            stop = &mut interruption => turn.signals.cancel(stop),
            (index, call) = poll_fn(|cx| running.poll_finished(cx)) => finished[index] = Some(call),
            next = calls.next(), if more_calls => match next {
                Some((Queued::Call(call), door)) => {
                    running.add(finished.len(), Box::pin(pipeline::run(call, door, reentry)));
                    finished.push(None);
                }
                Some((Queued::Done(result), _)) => finished.push(Some(Finished::from(result))),
                None => more_calls = false,
            },
        }
    }
    // Unlike `flatten`, this keeps the list's memory.
    let finished = finished.into_iter().map_while(|call| call).collect();
    let outcome = conclude(turn, finished, earlier_notices).await;
    delivery.outcome_is_ready();
    outcome
}

/// Discards a turn's results if they reach nobody: the scheduler was dropped, or the host has gone.
struct Delivery<'a> {
    turn: &'a TurnState,
    has_outcome: bool,
}

impl Delivery<'_> {
    fn outcome_is_ready(&mut self) {
        self.has_outcome = true;
    }
}

impl Drop for Delivery<'_> {
    fn drop(&mut self) {
        if !self.has_outcome || self.turn.is_abandoned() {
            self.turn.discard_results();
        }
    }
}

/// Waits for whatever ends the turn from outside.
async fn interruption(turn: &TurnState) -> Stop {
    let deadline = pin!(deadline(turn));
    match &turn.options.cancellation {
        Some(cancellation) => Box::pin(cancellation.run(deadline)).await.unwrap_or(Stop::Cancelled),
        None => deadline.await,
    }
}

/// Waits for the turn's deadline or the session's, whichever comes first.
async fn deadline(turn: &TurnState) -> Stop {
    let (at, stop) = match (turn.options.deadline, turn.session.state.budget.deadline()) {
        (Some(own), Some(budget)) if own <= budget => (own, Stop::Deadline),
        (_, Some(budget)) => (budget, Stop::Budget(BudgetLimit::Deadline)),
        (Some(own), None) => (own, Stop::Deadline),
        (None, None) => return std::future::pending().await,
    };
    // A timer rounds up. For a deadline that has passed, that would be time enough to start a call.
    if at > Instant::now() {
        Box::pin(tokio::time::sleep_until(at)).await;
    }
    stop
}

async fn conclude(turn: &TurnState, mut calls: Vec<Finished>, mut notices: Vec<String>) -> Outcome {
    let session = &turn.session;
    for call in &mut calls {
        notices.append(&mut call.notices);
    }
    let goes_to_the_model = turn.caller.is_none() && !turn.is_abandoned();
    if goes_to_the_model {
        apply_turn_limit(&mut calls, session.runtime.limits.turn_chars, &session.state).await;
        notices.extend(session.state.inbox.take());
    }
    notices.retain(|notice| !notice.trim().is_empty());
    for notice in &mut notices {
        session.state.secrets.mask(notice);
    }

    let stop = match turn.signals.stop() {
        Some(stop) => stop,
        None if calls.iter().any(|call| call.waiting.is_some()) => Stop::Suspended,
        None => Stop::Finished,
    };
    let mut suspension = None;
    if stop == Stop::Suspended {
        suspension = Some(Suspension::new(calls.iter_mut().map(save).collect(), notices.clone()));
    }
    let results = calls.into_iter().map(|call| *call.result).collect();
    Outcome { results, notices, warnings: turn.take_warnings(), stop, suspension }
}

fn save(call: &mut Finished) -> SavedCall {
    match call.waiting.take() {
        Some(waiting) => *waiting,
        None => SavedCall::Finished { result: call.result.clone() },
    }
}
