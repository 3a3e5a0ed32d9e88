//! A child that has its session, and its end.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use toolyard_agent::Agent;
use toolyard_core::{Cancellation, SessionState, TurnValues};

use super::Outcome;
use super::seats::Seat;
use crate::worktree::Worktree;
use crate::worktree::repository::Repository;

/// Its owner runs in a task of its own and always calls [`finish`](Self::finish).
pub(crate) struct Child {
    pub(super) agent: Agent,
    pub(super) values: TurnValues,
    pub(crate) checkout: Option<(Repository, Worktree)>,
    pub(crate) outcome: Outcome,
    pub(super) _seat: Seat,
}

impl Child {
    pub(crate) fn state(&self) -> &SessionState {
        self.agent.session().state()
    }

    /// Lets the model work until it has answered or is stopped.
    pub(crate) async fn run(&mut self, stop: &Cancellation) {
        let run = self.agent.wake().cancellation(stop.clone()).values(self.values.clone());
        let report = AssertUnwindSafe(run.into_future()).catch_unwind().await.ok();
        self.outcome.usage = self.agent.usage();
        self.outcome.turns += report.as_ref().map_or(0, |report| report.turns);
        (self.outcome.text, self.outcome.end) = match report {
            Some(report) => (report.text, Some(report.end)),
            None => (String::new(), None),
        };
    }

    /// Ends its jobs, servers, children and state, and waits for them.
    pub(crate) async fn shut_down(&self) {
        self.agent.session().shutdown().await;
    }

    /// Shuts it down, and removes its worktree unless that holds work.
    pub(crate) async fn finish(self) -> Outcome {
        self.shut_down().await;
        let Self { agent, checkout, mut outcome, _seat, .. } = self;
        drop(agent);
        if let Some((repository, worktree)) = checkout
            && let Err(why) = repository.remove(&worktree, false).await
        {
            outcome.notes.push(format!("Its worktree is kept: {worktree}. {why}"));
            outcome.worktree = Some(worktree);
        }
        outcome
    }
}
