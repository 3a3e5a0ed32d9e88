//! A child that has its session, and its end.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use toolyard_agent::Agent;
use toolyard_core::support::clip_to_line;
use toolyard_core::{Cancellation, SessionState, TurnValues};

use super::Outcome;
use super::outcome::KEPT;
use super::seats::Seat;
use crate::worktree::Worktree;
use crate::worktree::any::AnyRepository;

/// Its owner runs in a task of its own and always calls [`finish`](Self::finish).
pub(crate) struct Child {
    pub(super) agent: Agent,
    pub(super) values: TurnValues,
    pub(crate) checkout: Option<(AnyRepository, Worktree)>,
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
        if let Some(refusal) = report.as_ref().and_then(|report| report.refusal.as_ref()) {
            self.outcome.notes.push(format!("The reason for the refusal: {refusal}"));
        }
        (self.outcome.text, self.outcome.end) = match report {
            Some(report) => (report.text, Some(report.end)),
            None => (String::new(), None),
        };
    }

    /// Ends its jobs, servers, children and state, and waits for them. Its report may count on a
    /// job, and knows nothing of a worktree that one leaves, so the parent is told of both.
    pub(crate) async fn shut_down(&mut self) {
        let mut jobs = self.state().jobs.list();
        jobs.retain(|job| job.end().is_none());
        self.agent.session().shutdown().await;
        for job in jobs {
            let summary = job.end().map(|end| end.summary).unwrap_or_default();
            let mut notes =
                summary.lines().filter_map(|it| it.strip_prefix('[')?.strip_suffix(']'));
            let kept = notes.find(|note| note.starts_with(KEPT)).unwrap_or_default();
            let note = format!(
                "Its job \"{}\" was stopped with it. {kept}",
                clip_to_line(job.description(), 100)
            );
            self.outcome.notes.push(note.trim_end().to_owned());
        }
    }

    /// Shuts it down, and removes its worktree unless that holds work.
    pub(crate) async fn finish(mut self) -> Outcome {
        self.shut_down().await;
        let Self { agent, checkout, mut outcome, _seat, .. } = self;
        drop(agent);
        outcome.remove_worktree(checkout).await;
        outcome
    }
}
