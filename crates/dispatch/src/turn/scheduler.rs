//! The one scheduler, behind batches, streams, resumed turns and nested calls.
//!
//! Calls are let in one at a time, in order. A call lets the next one in once it has its slot and
//! its permission; the [`Slots`](super::slots::Slots) then decide what may overlap.

use std::pin::pin;
use std::sync::Arc;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, Stream, StreamExt};
use tokio::sync::oneshot;
use toolyard_core::{Answer, BudgetLimit, CallResult, Cancellation, ToolCall};

use super::state::TurnState;
use super::suspension::SavedCall;
use crate::pipeline::{self, Ended, store};
use crate::{Outcome, Stop, Suspension};

/// A call that waits to be let in.
#[derive(Debug)]
pub(crate) enum Queued {
    Call(Waiting),
    /// A result from before a suspension.
    Finished(Box<CallResult>),
    /// Notices from before a suspension.
    Notices(Vec<String>),
}

#[derive(Debug)]
pub(crate) struct Waiting {
    pub(crate) call: ToolCall,
    /// `None` if an earlier call has the same id.
    pub(crate) cancellation: Option<Cancellation>,
    /// The answer given while the turn was suspended, and the digest of its question.
    pub(crate) answer: Option<Box<(Answer, String)>>,
}

impl Queued {
    pub(crate) fn new(turn: &TurnState, call: ToolCall) -> Self {
        Self::Call(Waiting { cancellation: turn.register(&call), call, answer: None })
    }
}

pub(crate) async fn run(turn: Arc<TurnState>, calls: impl Stream<Item = Queued>) -> Outcome {
    // Declared first, so that it is dropped after the running calls.
    let mut delivery = Delivery { turn: &turn, concluded: false };
    let mut calls = pin!(calls);
    let mut watchdog = pin!(watch(&turn).fuse());
    let mut running = FuturesUnordered::new();
    let mut ended: Vec<Option<Ended>> = Vec::new();
    let mut notices = Vec::new();
    let mut entering = None;
    let mut more_calls = true;
    while more_calls || !running.is_empty() {
        tokio::select! {
            biased;
            stop = &mut watchdog => turn.cancel(stop),
            Some((index, end)) = running.next() => ended[index] = Some(end),
            _ = futures_util::future::OptionFuture::from(entering.as_mut()), if entering.is_some() => {
                entering = None;
            }
            next = calls.next(), if more_calls && entering.is_none() => match next {
                Some(Queued::Call(waiting)) => {
                    let (door, opened) = oneshot::channel::<()>();
                    let index: usize = ended.len();
                    let call = Box::pin(pipeline::run(&turn, waiting, door));
                    running.push(call.map(move |end| (index, end)));
                    ended.push(None);
                    entering = Some(opened);
                }
                Some(Queued::Finished(result)) => ended.push(Some(Ended::from(*result))),
                Some(Queued::Notices(earlier)) => notices = earlier,
                None => more_calls = false,
            },
        }
    }
    let outcome = conclude(&turn, ended.into_iter().flatten().collect(), notices).await;
    delivery.conclude();
    outcome
}

/// Writes a turn off if its outcome reaches nobody.
struct Delivery<'a> {
    turn: &'a TurnState,
    concluded: bool,
}

impl Delivery<'_> {
    fn conclude(&mut self) {
        self.concluded = true;
    }
}

impl Drop for Delivery<'_> {
    fn drop(&mut self) {
        if !self.concluded || self.turn.is_abandoned() {
            self.turn.write_off();
        }
    }
}

/// Waits for whatever ends the turn from outside.
async fn watch(turn: &TurnState) -> Stop {
    let budget = turn.session.state.budget.deadline();
    let deadlines = [
        turn.options.deadline.map(|at| (at, Stop::Deadline)),
        budget.map(|at| (at, Stop::Budget(BudgetLimit::Deadline))),
    ];
    let deadline = async {
        match deadlines.into_iter().flatten().min_by_key(|(at, _)| *at) {
            // A timer would round up, and let a call start after its deadline.
            Some((at, stop)) if at <= tokio::time::Instant::now() => stop,
            Some((at, stop)) => tokio::time::sleep_until(at).map(|()| stop).await,
            None => std::future::pending().await,
        }
    };
    match &turn.options.cancellation {
        Some(cancellation) => cancellation.run(deadline).await.unwrap_or(Stop::Cancelled),
        None => deadline.await,
    }
}

async fn conclude(turn: &TurnState, mut ended: Vec<Ended>, mut notices: Vec<String>) -> Outcome {
    let session = &turn.session;
    notices.extend(ended.iter_mut().flat_map(|end| end.notices.drain(..)));
    if turn.caller.is_none() && !turn.is_abandoned() {
        let mut results: Vec<_> = ended.iter_mut().map(|end| &mut end.result).collect();
        store::share_budget(&mut results, session.runtime.limits.turn_chars, &session.state).await;
        notices.extend(session.state.inbox.take());
    }
    notices.retain(|notice| !notice.trim().is_empty());
    notices.iter_mut().for_each(|notice| session.state.secrets.mask(notice));

    let unfinished = ended.iter().any(|end| end.waiting.is_some());
    let stop = turn.stop().unwrap_or(if unfinished { Stop::Suspended } else { Stop::Finished });
    let suspension = (stop == Stop::Suspended)
        .then(|| Suspension::new(ended.iter_mut().map(save).collect(), notices.clone()));
    let results = ended.into_iter().map(|end| end.result.result).collect();
    Outcome { results, notices, warnings: turn.take_warnings(), stop, suspension }
}

fn save(end: &mut Ended) -> SavedCall {
    match end.waiting.take() {
        Some(waiting) => *waiting,
        None => SavedCall::Finished { result: end.result.result.clone() },
    }
}
