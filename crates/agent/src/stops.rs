//! What ends a run from outside.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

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
