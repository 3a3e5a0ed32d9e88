use serde::Serialize;
use toolyard_agent::End;
use toolyard_core::{FailureKind, Inbox, Job, JobEnd, ToolError, Usage};

use crate::worktree::Worktree;
use crate::worktree::any::AnyRepository;

pub(super) const KEPT: &str = "Its worktree is kept:";

/// What a child came to. `Display` is the text for its parent.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Outcome {
    /// Its last message.
    pub(crate) text: String,
    pub(crate) usage: Usage,
    pub(crate) turns: u32,
    /// Set if it has left one behind.
    pub(crate) worktree: Option<Worktree>,
    pub(crate) notes: Vec<String>,
    /// `None` if it crashed.
    #[serde(skip)]
    pub(crate) end: Option<End>,
}

impl Outcome {
    pub(crate) fn has_answered(&self) -> bool {
        matches!(self.end, Some(End::Answered))
    }

    pub(crate) fn cost(&self) -> String {
        let plural = if self.turns == 1 { "" } else { "s" };
        format!("{} turn{plural}, {} tokens", self.turns, self.usage.total())
    }

    pub(super) fn into_result(self) -> Result<Self, ToolError> {
        match self.end {
            Some(End::Answered) => Ok(self),
            Some(End::Cancelled) => Err(ToolError::new(FailureKind::Cancelled, self.to_string())),
            _ => Err(ToolError::failed(self.to_string())),
        }
    }

    /// Removes the child's worktree unless that holds work, and notes whatever is left.
    pub(super) async fn remove_worktree(&mut self, checkout: Option<(AnyRepository, Worktree)>) {
        let Some((repository, worktree)) = checkout else { return };
        match repository.remove(&worktree).await {
            Ok(None) => {}
            Ok(Some(left)) => self.notes.push(format!("Its worktree is removed. {left}")),
            Err(why) => {
                self.notes.push(format!("{KEPT} {worktree}. {why}"));
                self.worktree = Some(worktree);
            }
        }
    }

    /// A job that was stopped sends no notice of its end. So the parent is told here of anything
    /// that the child has left behind.
    pub(crate) fn job_end(ended: Result<Self, ToolError>, job: &Job, parent: &Inbox) -> JobEnd {
        let left = match &ended {
            Ok(outcome) => outcome.notes.join(" "),
            Err(error) if error.has_nothing_to_show() => String::new(),
            Err(error) => error.to_string(),
        };
        if job.cancellation().is_cancelled() && !left.is_empty() {
            parent.push(format!("Job {} ({}) was stopped. {left}", job.id(), job.description()));
        }
        match ended {
            Ok(outcome) => JobEnd::new(outcome.has_answered(), outcome.to_string()),
            Err(error) => JobEnd::new(false, error.message()),
        }
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if !self.has_answered() {
            let why = self.end.as_ref().map_or_else(|| "It crashed.".to_owned(), End::to_string);
            writeln!(
                f,
                "The agent did not finish. {why}\nCheck what it changed before you go on.\n"
            )?;
        }
        // Before the report, whose end is cut off if it is long.
        self.notes.iter().try_for_each(|note| writeln!(f, "[{note}]"))?;
        let text = if self.text.trim().is_empty() {
            "The agent wrote no report."
        } else {
            self.text.trim()
        };
        write!(f, "{text}\n\n[Usage: {}]", self.cost())
    }
}
