//! What ends a run from outside.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use toolyard_core::{BudgetLimit, Cancellation, SessionState};

use crate::End;

pub(super) struct Stops {
    pub(super) cancellation: Cancellation,
    pub(super) session: Arc<SessionState>,
}

impl Stops {
    /// Runs `work`, but drops it if the run is cancelled, the session ends or its deadline passes.
    pub(super) async fn race<T>(&self, work: impl Future<Output = T>) -> ControlFlow<End, T> {
        let deadline = async {
            match self.session.budget.deadline() {
                Some(deadline) => tokio::time::sleep_until(deadline).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            () = self.cancellation.cancelled() => Break(End::Cancelled),
            () = self.session.ended.cancelled() => Break(End::Cancelled),
            () = deadline => Break(End::Budget(BudgetLimit::Deadline)),
            done = work => Continue(done),
        }
    }
}
