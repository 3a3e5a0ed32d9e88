//! The time that counts towards a call's timeout.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

/// Measures a call's running time, standing still while a person is being asked.
#[derive(Debug, Default)]
pub(crate) struct Clock {
    /// How many prompts are keeping it still.
    pauses: watch::Sender<usize>,
    /// A nested call's prompt stops its caller's clock too.
    caller: Option<Arc<Clock>>,
}

impl Clock {
    pub(crate) fn within(caller: Option<Arc<Self>>) -> Arc<Self> {
        Arc::new(Self { caller, ..Self::default() })
    }

    pub(crate) fn pause(self: &Arc<Self>) -> Pause {
        for clock in self.with_callers() {
            clock.pauses.send_modify(|pauses| *pauses += 1);
        }
        Pause(self.clone())
    }

    /// Returns once the clock has run for `limit`.
    pub(crate) async fn elapse(&self, limit: Duration) {
        let mut pauses = self.pauses.subscribe();
        let mut left = limit;
        loop {
            // This cannot fail, because `self` holds the sender.
            let _ = pauses.wait_for(|pauses| *pauses == 0).await;
            let since = Instant::now();
            if tokio::time::timeout(left, pauses.changed()).await.is_err() {
                return;
            }
            left = left.saturating_sub(since.elapsed());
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
            clock.pauses.send_modify(|pauses| *pauses -= 1);
        }
    }
}
