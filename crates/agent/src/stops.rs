//! What ends a run from outside.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use futures_util::FutureExt;
use toolyard_core::{BudgetLimit, Cancellation, SessionState};

use crate::{Agent, End};

pub(crate) struct Stops {
    pub(crate) cancellation: Cancellation,
    session: Arc<SessionState>,
}

impl Stops {
    /// From now on, the agent's steering interrupts the work that these stop.
    pub(crate) fn new(agent: &Agent, cancellation: Cancellation) -> Self {
        agent.steering.interrupt_with(cancellation.clone());
        Self { cancellation, session: agent.session.state().clone() }
    }

    /// As [`race`](Self::race), but work that needs no waiting is done even after a stop.
    pub(crate) async fn race_unless_ready<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> ControlFlow<End, T> {
        let mut work = std::pin::pin!(work);
        // Tokio may make a busy task wait even for a lock that is free.
        match tokio::task::unconstrained(&mut work).now_or_never() {
            Some(done) => Continue(done),
            None => self.race(work).await,
        }
    }

    /// Runs `work`, but drops it if the run is cancelled, the session ends or its deadline passes.
    pub(crate) async fn race<T>(&self, work: impl Future<Output = T>) -> ControlFlow<End, T> {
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
