//! The order of a client's calls, when one of them may have to wait for a form.
//!
//! Nobody may be reading that form, so it must not hold up everything. But a later call that
//! changes something must not pass it: think of `mv a b`, and then a new `a`.

use tokio::sync::{Mutex, MutexGuard, watch};
use toolyard_core::ToolCall;
use toolyard_dispatch::Session;

/// A call stays at the front until it has started, or has failed without starting.
pub(super) type Front<'a> = MutexGuard<'a, ()>;

#[derive(Default)]
pub(super) struct Line {
    /// It is given out first come, first served.
    front: Mutex<()>,
    /// The forms of calls that have not started.
    pub(super) open_forms: Count,
    /// The calls that are done with waiting here, and have no result yet.
    pub(super) admitted: Count,
}

impl Line {
    /// Waits until the call is at the front. `None` if it only reads, and so passes an open form.
    pub(super) async fn wait(&self, session: &Session, call: &ToolCall) -> Option<Front<'_>> {
        let may_pass = async {
            self.open_forms.until_over(0).await;
            session.only_reads(call).await
        };
        tokio::select! {
            biased;
            front = self.front.lock() => Some(front),
            true = may_pass => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Count(watch::Sender<usize>);

/// Counts as one until it is dropped.
pub(super) struct Counted<'a>(&'a Count);

impl Count {
    pub(super) fn enter(&self) -> Counted<'_> {
        self.0.send_modify(|count| *count += 1);
        Counted(self)
    }

    pub(super) async fn until_over(&self, limit: usize) {
        let _ = self.0.subscribe().wait_for(|count| *count > limit).await;
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|count| *count -= 1);
    }
}
