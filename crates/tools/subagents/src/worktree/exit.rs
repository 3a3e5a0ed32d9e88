use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::host::Need;
use toolyard_core::support::lock;
use toolyard_core::{
    Access, Checkpointing, Context, ContextChange, PathAccess, Prepared, Reply, SessionState, Tool,
    ToolError, async_trait,
};
use toolyard_dispatch::Session;

use super::repository::Repository;
use super::repository::remove::Branch;
use super::{Entered, Visit, Worktree, git};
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

    fn need(&self) -> Option<Need> {
        Some(Need::Files)
    }

    fn description(&self) -> String {
        include_str!("exit.md").trim_end().to_owned()
    }

    fn is_enabled(&self, session: &SessionState) -> bool {
        // In a remote session it is the worker's tool of this name that runs.
        session.agent.is_none() && session.elsewhere.is_none()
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
        Ok(prepared.with_checkpointing(Checkpointing::Never).with_payload(visit))
    }

    async fn call(&self, input: Leaving, cx: Context) -> Result<Reply<String>, ToolError> {
        let Visit { worktree, from } = cx.payload()?;
        let done = match input.action {
            Action::Keep => keep(worktree.clone(), &cx).await?,
            Action::Remove => self.remove(worktree, self.is_destructive(&input), &cx).await?,
        };
        // The folder that the session came from may have gone meanwhile.
        let from = from.clone();
        let nearest = move |_: &Context| {
            Ok(from.ancestors().find(|folder| folder.is_dir()).unwrap_or(&from).to_owned())
        };
        let back = cx.blocking(nearest).await?;
        *lock(&cx.extension::<Entered>().0) = None;
        let text = format!("{done} The working directory is {} again.", back.display());
        Ok(Reply::new(text).with_change(ContextChange::WorkingDirectory(back)))
    }
}

/// Says what is kept.
async fn keep(worktree: Worktree, cx: &Context) -> Result<String, ToolError> {
    cx.blocking(move |_| {
        Ok(if worktree.path.is_dir() {
            format!("The worktree is kept: {worktree}.")
        } else {
            format!(
                "The folder of the worktree {worktree}, has gone. EnterWorktree with its name makes it again from the branch."
            )
        })
    })
    .await
}

impl ExitWorktree {
    /// Says what was removed. On an error, nothing was.
    async fn remove(
        &self,
        worktree: &Worktree,
        discard: bool,
        cx: &Context,
    ) -> Result<String, ToolError> {
        if let Some(job) =
            cx.session().jobs.list().iter().find(|job| job.end().is_none() && !discard)
        {
            return Err(ToolError::failed(format!(
                "The worktree was not removed, since the job {} may be working in it. Stop that or wait for it, or use `keep`.",
                job.id()
            )));
        }
        let agent = Session::of(cx).and_then(|session| session.mirrored_agent_at_work());
        if let Some(agent) = agent.filter(|_| !discard) {
            return Err(ToolError::failed(format!(
                "The worktree was not removed, since the agent {agent} may be working in it. Stop its job or wait for it, or use `keep`."
            )));
        }
        let not_removed = |why| {
            ToolError::failed(format!(
                "The worktree was not removed, and you are still in it. {why} Use `keep`, or \
                 commit and merge. Set `discard_changes` only if the user wants the work thrown away."
            ))
        };
        let checking = async {
            let repository = Repository::of(worktree, cx, &self.0).await?;
            repository.check_removable(worktree, discard).await.map_err(not_removed)?;
            Ok::<_, ToolError>(repository)
        };
        let stop = cx.cancellation();
        let repository = stop.run(checking).await.ok_or_else(ToolError::cancelled)??;
        Ok(match repository.delete(worktree, Branch::Delete, stop).await.map_err(not_removed)? {
            Some(left) => format!("The worktree is removed. {left}"),
            None => "The worktree and its branch are removed.".to_owned(),
        })
    }
}
