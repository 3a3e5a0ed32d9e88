use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::support::lock;
use toolyard_core::{
    Access, Context, ContextChange, PathAccess, Prepared, Reply, SessionState, Tool, ToolError,
    async_trait,
};

use super::repository::Repository;
use super::{Entered, Visit, git};
use crate::Subagents;

pub(crate) struct ExitWorktree(pub(crate) Arc<Subagents>);

/// What becomes of the worktree.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Leaving {
    /// Whether to keep the worktree and its branch, or to remove both.
    action: Action,
    /// Remove it even though that loses work. Default false.
    discard_changes: Option<bool>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Keep,
    Remove,
}

#[async_trait]
impl Tool for ExitWorktree {
    type Input = Leaving;
    type Output = String;

    fn name(&self) -> &str {
        "ExitWorktree"
    }

    fn description(&self) -> String {
        include_str!("exit.md").trim_end().to_owned()
    }

    fn is_enabled(&self, session: &SessionState) -> bool {
        session.agent.is_none()
    }

    fn is_destructive(&self, input: &Leaving) -> bool {
        input.action == Action::Remove && input.discard_changes == Some(true)
    }

    fn stops_when_cancelled(&self) -> bool {
        true
    }

    fn timeout(&self, _: &Leaving) -> Option<Duration> {
        Some(2 * git::TIMEOUT)
    }

    async fn prepare(&self, input: &Leaving, cx: &Context) -> Result<Prepared, ToolError> {
        let visit = Entered::current(cx).ok_or_else(|| {
            ToolError::invalid(
                "You have not entered a worktree, so there is none to leave. Go on where you are.",
            )
        })?;
        let path = &visit.worktree.path;
        let mut prepared = match input.action {
            Action::Keep => Prepared::harmless(),
            // Removing a working directory takes a person, which is right only if work is lost.
            Action::Remove => Prepared::new([Access::Write(PathAccess::file(path))]),
        };
        if self.is_destructive(input) {
            // So that `acceptEdits` does not cover it.
            prepared.accesses.push(Access::Unknown);
            prepared.warnings.push(format!(
                "Uncommitted files and unmerged commits in {} will be lost.",
                path.display()
            ));
        }
        Ok(prepared.with_payload(visit))
    }

    async fn call(&self, input: Leaving, cx: Context) -> Result<Reply<String>, ToolError> {
        let Visit { worktree, from } = cx.payload()?;
        let mut done = format!("The worktree is kept: {worktree}.");
        if input.action == Action::Remove {
            let discard = self.is_destructive(&input);
            if let Some(job) =
                cx.session().jobs.list().iter().find(|job| job.end().is_none() && !discard)
            {
                return Err(ToolError::failed(format!(
                    "The worktree was not removed, since the job {} may be working in it. Stop that or wait for it, or use `keep`.",
                    job.id()
                )));
            }
            Repository::find(&cx, &self.0).await?.remove(worktree, discard).await.map_err(|why| {
                ToolError::failed(format!(
                    "The worktree was not removed, and you are still in it. {why} Use `keep`, or \
                     commit and merge. Set `discard_changes` only if the user wants the work thrown away."
                ))
            })?;
            done = "The worktree and its branch are removed.".to_owned();
        }
        *lock(&cx.extension::<Entered>().0) = None;
        let text = format!("{done} The working directory is {} again.", from.display());
        Ok(Reply::new(text).with_change(ContextChange::WorkingDirectory(from.clone())))
    }
}
