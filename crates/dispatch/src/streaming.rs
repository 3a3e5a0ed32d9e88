//! A turn whose calls arrive while it runs.

use std::pin::pin;

use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use toolyard_core::{Cancellation, ToolCall};
use tracing::Instrument;

use crate::nested::Nested;
use crate::outcome::Outcome;
use crate::scheduler::{self, Queued};
use crate::state::turn::TurnGuard;
use crate::stop::Stop;

/// A turn that starts each call as it arrives, while the model is still writing. It comes from
/// [`Turn::stream`](crate::Turn::stream). Dropping it cancels its work.
#[derive(Debug)]
#[must_use = "dropping it cancels its calls"]
pub struct StreamingTurn {
    turn: TurnGuard,
    calls: mpsc::UnboundedSender<Queued>,
    scheduler: JoinHandle<Outcome>,
}

impl StreamingTurn {
    pub(crate) fn start(turn: TurnGuard, first: Vec<Queued>, notices: Vec<String>) -> Self {
        let (calls, mut arriving) = mpsc::unbounded_channel();
        let later = stream::poll_fn(move |cx| arriving.poll_recv(cx));
        let all = scheduler::in_order(stream::iter(first).chain(later));
        let state = turn.state().clone();
        let running = async move { scheduler::run(&state, pin!(all), notices, &Nested).await };
        Self { turn, calls, scheduler: tokio::spawn(running.in_current_span()) }
    }

    /// Adds a call whose block is complete.
    pub fn push(&mut self, call: ToolCall) {
        // This cannot fail, because the scheduler reads until `self.calls` is dropped.
        let _ = self.calls.send(Queued::new(self.turn.state(), call));
    }

    /// Says that no more calls will come, and waits for the results.
    pub async fn finish(self) -> Outcome {
        let Self { turn, calls, scheduler } = self;
        drop(calls);
        let outcome = scheduler.await.unwrap_or_else(|ended| match ended.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            // The async runtime is shutting down.
            Err(_) => Outcome {
                results: Vec::new(),
                notices: Vec::new(),
                warnings: Vec::new(),
                stop: Stop::Cancelled,
                suspension: None,
            },
        });
        turn.finished();
        outcome
    }

    /// Cancels what has not finished, as when the model's stream breaks. The outcome still reports
    /// each call that ran; put those in the history, so that the model does not repeat them.
    pub async fn abort(self) -> Outcome {
        let turn = self.turn.state();
        if turn.options.cancellation.as_ref().is_some_and(Cancellation::is_cancelled) {
            // The stream broke because the host cancelled it, and the model should hear that.
            turn.signals.cancel(Stop::Cancelled);
        } else {
            turn.signals.break_off();
        }
        self.finish().await
    }
}
