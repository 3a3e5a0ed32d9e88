use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use toolyard_core::ToolCall;
use tracing::Instrument;

use super::scheduler::{self, Queued};
use super::state::TurnGuard;
use crate::{Outcome, Stop};

/// When a failed call cancels its unfinished siblings in a [`StreamingTurn`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Cascade {
    /// Whenever its tool says so, as Bash does.
    #[default]
    Declared,
    /// Only if, besides, the call was not read-only.
    OnlyChanges,
    /// Never.
    Off,
}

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
    pub(super) fn start(turn: TurnGuard, first: Vec<Queued>) -> Self {
        let (calls, mut arriving) = mpsc::unbounded_channel();
        let later = futures_util::stream::poll_fn(move |cx| arriving.poll_recv(cx));
        let all = futures_util::StreamExt::chain(futures_util::stream::iter(first), later);
        let scheduler = tokio::spawn(scheduler::run(turn.state().clone(), all).in_current_span());
        Self { turn, calls, scheduler }
    }

    /// Adds a call whose block is complete.
    pub fn push(&mut self, call: ToolCall) {
        // The scheduler reads until `self.calls` is dropped.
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
        self.turn.state().break_off();
        self.finish().await
    }
}
