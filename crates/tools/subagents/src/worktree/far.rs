//! Agents' worktrees in a remote workspace. The agent's loop is on the host, and git runs there.
//!
//! The worker keeps nothing between two questions, so a new one can remove what the last has made.

use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolyard_core::far::{Elsewhere, Service, accesses};
use toolyard_core::support::{any_path, clip};
use toolyard_core::{Access, Cancellation, Context, Opinion, ToolError, Verdict};
use toolyard_dispatch::RuntimeBuilder;

use super::repository::{Repository, failed};
use super::{Worktree, git};
use crate::Subagents;

const PATIENCE: Duration = git::TIMEOUT.saturating_mul(3);
/// How long a worktree that is no longer wanted is still waited for. A stopped call has ten seconds.
const GRACE: Duration = Duration::from_secs(4);
const MAX_TEXT_CHARS: usize = 4_096;

#[derive(Serialize, Deserialize)]
struct FindRepository {
    #[serde(with = "any_path")]
    directory: PathBuf,
}

impl Service for FindRepository {
    const NAME: &'static str = "find_repository";
    type Answer = Found;
}

#[derive(Serialize, Deserialize)]
struct Found {
    /// What making a worktree touches.
    #[serde(with = "accesses")]
    accesses: Vec<Access>,
    /// What the rules say of that, with the workspace's links followed.
    verdict: Verdict,
}

#[derive(Serialize, Deserialize)]
struct AddWorktree {
    #[serde(with = "any_path")]
    directory: PathBuf,
    topic: String,
}

impl Service for AddWorktree {
    const NAME: &'static str = "add_worktree";
    type Answer = Worktree;
}

#[derive(Serialize, Deserialize)]
struct InWorktree {
    worktree: Worktree,
    step: Step,
}

impl Service for InWorktree {
    const NAME: &'static str = "in_worktree";
    type Answer = Result<Option<String>, String>;
}

/// A method of [`Repository`] for a worktree that exists.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Step {
    Head,
    CommitAll(String),
    Describe(String),
    Remove,
    LeaveBranch,
}

impl Step {
    pub(super) async fn take(
        self,
        repository: &Repository,
        worktree: &Worktree,
    ) -> Result<Option<String>, String> {
        match self {
            Self::Head => repository.head(&worktree.path).await.map(Some),
            Self::CommitAll(text) => repository.commit_all(worktree, &text).await.map(|()| None),
            Self::Describe(text) => repository.describe(worktree, &text).await.map(|()| None),
            Self::Remove => repository.remove(worktree).await,
            Self::LeaveBranch => repository.leave_branch(worktree).await,
        }
    }
}

/// The host's handle on the repository that a directory of the workspace is in.
#[derive(Debug, Clone)]
pub(crate) struct FarRepository {
    workspace: Elsewhere,
    directory: PathBuf,
    pub(super) access: Access,
    verdict: Verdict,
}

impl FarRepository {
    pub(super) async fn find(workspace: &Elsewhere, directory: &Path) -> Result<Self, ToolError> {
        let directory = directory.to_owned();
        let found = workspace.ask(&FindRepository { directory: directory.clone() }).await?;
        let Some(access @ Access::Write(_)) = found.accesses.into_iter().next() else {
            return Err(failed("the workspace's answer is not clear"));
        };
        Ok(Self { workspace: workspace.clone(), directory, access, verdict: found.verdict })
    }

    /// The worker can only make a decision stricter.
    pub(super) fn objection(&self) -> Option<Opinion> {
        match self.verdict {
            Verdict::Allow => None,
            Verdict::Ask => {
                Some(Opinion::ask("Making a worktree in the workspace needs approval."))
            }
            _ => Some(Opinion::deny("The rules or the mode forbid a worktree. Work without one.")),
        }
    }

    pub(super) async fn add_fresh(
        &self,
        topic: &str,
        stop: &Cancellation,
    ) -> Result<Worktree, ToolError> {
        let question = AddWorktree { directory: self.directory.clone(), topic: topic.to_owned() };
        let mut adding = pin!(self.workspace.ask_within(PATIENCE, &question));
        let added = match stop.run(&mut adding).await {
            Some(added) => added,
            // One that is ready meanwhile goes the usual way. Otherwise the worker takes it back.
            None => {
                tokio::time::timeout(GRACE, adding).await.map_err(|_| ToolError::cancelled())?
            }
        };
        let worktree = added?;
        let Worktree { path, branch, cwd } = &worktree;
        let is_long =
            path.as_os_str().len() + branch.len() + cwd.as_os_str().len() > MAX_TEXT_CHARS;
        if is_long || !cwd.is_absolute() {
            return Err(failed("the workspace's answer is not clear"));
        }
        Ok(worktree)
    }

    pub(super) async fn take(
        &self,
        step: Step,
        worktree: &Worktree,
    ) -> Result<Option<String>, String> {
        let question = InWorktree { worktree: worktree.clone(), step };
        let shorten = |text: String| clip(&text, MAX_TEXT_CHARS);
        match self.workspace.ask_within(PATIENCE, &question).await {
            Ok(Ok(text)) => Ok(text.map(shorten)),
            Ok(Err(why)) => Err(shorten(why)),
            Err(error) => Err(shorten(error.to_string())),
        }
    }
}

/// The worker's side.
pub(crate) fn serve(builder: RuntimeBuilder, family: &Arc<Subagents>) -> RuntimeBuilder {
    let [to_find, to_add, to_work] = [(); 3].map(|()| family.clone());
    builder
        .service(move |question, cx| find(question, cx, to_find.clone()))
        .service(move |question, cx| add(question, cx, to_add.clone()))
        .service(move |question, cx| work(question, cx, to_work.clone()))
}

async fn find(
    question: FindRepository,
    cx: Context,
    family: Arc<Subagents>,
) -> Result<Found, ToolError> {
    let access = Repository::around(question.directory, &cx, &family).await?.access();
    let Access::Write(path) = access else { return Err(failed("its folder is not known")) };
    let access = Access::Write(cx.resolve(path).await?);
    cx.blocking(|cx| {
        Ok(Found { verdict: cx.policy().check_vouched(&access), accesses: vec![access] })
    })
    .await
}

async fn add(
    question: AddWorktree,
    cx: Context,
    family: Arc<Subagents>,
) -> Result<Worktree, ToolError> {
    let repository = Repository::around(question.directory, &cx, &family).await?;
    let worktree = repository.add_fresh(&question.topic, cx.cancellation()).await?;
    // The host will never hear of it.
    if cx.cancellation().is_cancelled() {
        let _ = repository.remove(&worktree).await;
        return Err(ToolError::cancelled());
    }
    Ok(worktree)
}

async fn work(
    question: InWorktree,
    cx: Context,
    family: Arc<Subagents>,
) -> Result<Result<Option<String>, String>, ToolError> {
    let repository = Repository::of(&question.worktree, &cx, &family).await?;
    Ok(question.step.take(&repository, &question.worktree).await)
}
