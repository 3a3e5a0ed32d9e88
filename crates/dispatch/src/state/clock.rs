//! The time that counts towards a call's timeout.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

/// Measures a call's running time, standing still while a person is being asked.
#[derive(Debug, Default)]
pub(crate) struct Clock {
    state: watch::Sender<State>,
    /// A nested call's prompt stops its caller's clock too.
    caller: Option<Arc<Clock>>,
}

#[derive(Debug, Default)]
struct State {
    /// How many prompts are keeping the clock still.
    pauses: usize,
    /// How often the tool has started its timeout afresh.
    renewals: u64,
    /// The running time beyond which a renewal gains nothing.
    ceiling: Duration,
}

impl Clock {
    pub(crate) fn within(caller: Option<Arc<Self>>) -> Arc<Self> {
        Arc::new(Self { caller, ..Self::default() })
    }

    pub(crate) fn pause(self: &Arc<Self>) -> Pause {
        for clock in self.with_callers() {
            clock.state.send_modify(|state| state.pauses += 1);
        }
        Pause(self.clone())
    }

    pub(crate) fn renew(&self, ceiling: Duration) {
        self.state.send_modify(|state| {
            state.renewals += 1;
            state.ceiling = ceiling;
        });
    }

    /// Waits until the clock has run for `limit` since its last renewal, or has reached the
    /// ceiling. Returns how long the call was allowed in all.
    pub(crate) async fn elapse(&self, limit: Duration) -> Duration {
        let mut states = self.state.subscribe();
        let mut has_run = Duration::ZERO;
        let mut allowed = limit;
        let mut renewals = 0;
        loop {
            // This cannot fail, because `self` holds the sender.
            if let Ok(state) = states.wait_for(|state| state.pauses == 0).await
                && state.renewals != renewals
            {
                renewals = state.renewals;
                allowed = has_run.saturating_add(limit).min(state.ceiling).max(limit);
            }
            // A stream of renewals would otherwise always win against the timer.
            let Some(left) = allowed.checked_sub(has_run) else { return allowed };
            let since = Instant::now();
            if tokio::time::timeout(left, states.changed()).await.is_err() {
                return allowed;
            }
            has_run += since.elapsed();
        }
    }

    fn with_callers(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |clock| clock.caller.as_deref())
    }
}

/// Keeps a [`Clock`] still until it is dropped.
#[derive(Debug)]
pub(crate) struct Pause(Arc<Clock>);

impl Drop for Pause {
    fn drop(&mut self) {
        for clock in self.0.with_callers() {
            clock.state.send_modify(|state| state.pauses -= 1);
        }
    }
}
