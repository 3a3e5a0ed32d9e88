//! The repository in which an agent gets its worktree, on whichever machine that is.

use toolyard_core::{Access, Cancellation, Context, Opinion, ToolError};

use super::Worktree;
use super::far::{FarRepository, Step};
use super::repository::Repository;
use crate::Subagents;

/// The methods are those of [`Repository`].
#[derive(Debug, Clone)]
pub(crate) enum AnyRepository {
    Here(Repository),
    InWorkspace(FarRepository),
}

impl AnyRepository {
    pub(crate) async fn find(cx: &Context, family: &Subagents) -> Result<Self, ToolError> {
        Ok(match &cx.session().elsewhere {
            Some(workspace) => Self::InWorkspace(FarRepository::find(workspace, cx.cwd()).await?),
            None => Self::Here(Repository::find(cx, family).await?),
        })
    }

    pub(crate) fn is_here(&self) -> bool {
        matches!(self, Self::Here(_))
    }

    pub(crate) fn access(&self) -> Access {
        match self {
            Self::Here(repository) => repository.access(),
            Self::InWorkspace(repository) => repository.access.clone(),
        }
    }

    /// What the rules say against a worktree, where only the workspace can tell.
    pub(crate) fn objection(&self) -> Option<Opinion> {
        match self {
            Self::Here(_) => None,
            Self::InWorkspace(repository) => repository.objection(),
        }
    }

    pub(crate) async fn add_fresh(
        &self,
        topic: &str,
        stop: &Cancellation,
    ) -> Result<Worktree, ToolError> {
        match self {
            Self::Here(repository) => repository.add_fresh(topic, stop).await,
            Self::InWorkspace(repository) => repository.add_fresh(topic, stop).await,
        }
    }

    pub(crate) async fn head(&self, worktree: &Worktree) -> Result<String, String> {
        Ok(self.take(Step::Head, worktree).await?.unwrap_or_default())
    }

    pub(crate) async fn commit_all(
        &self,
        worktree: &Worktree,
        message: &str,
    ) -> Result<(), String> {
        self.take(Step::CommitAll(message.to_owned()), worktree).await.map(drop)
    }

    pub(crate) async fn describe(&self, worktree: &Worktree, text: &str) -> Result<(), String> {
        self.take(Step::Describe(text.to_owned()), worktree).await.map(drop)
    }

    pub(crate) async fn remove(&self, worktree: &Worktree) -> Result<Option<String>, String> {
        self.take(Step::Remove, worktree).await
    }

    pub(crate) async fn leave_branch(&self, worktree: &Worktree) -> Result<Option<String>, String> {
        self.take(Step::LeaveBranch, worktree).await
    }

    async fn take(&self, step: Step, worktree: &Worktree) -> Result<Option<String>, String> {
        match self {
            Self::Here(repository) => step.take(repository, worktree).await,
            Self::InWorkspace(repository) => repository.take(step, worktree).await,
        }
    }
}
