//! Finding a repository, and naming the worktrees in it.

mod add;
mod commit;
mod folder;
mod listing;
pub(super) mod open;
pub(super) mod remove;
mod turn;
mod work;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolyard_core::support::{WORKTREES, spawn_blocking};
use toolyard_core::{Access, Cancellation, Context, PathAccess, ToolError};

use super::Worktree;
use super::git::Git;
use crate::Subagents;

const BRANCH_PREFIX: &str = "toolyard/";

/// The repository that a call's directory is in.
#[derive(Debug, Clone)]
pub(crate) struct Repository {
    git: Git,
    /// The checkout whose last commit a new worktree starts from.
    checkout: PathBuf,
    /// The checkout that holds the worktrees. It is never one of them.
    home: PathBuf,
    /// The call's directory, within its checkout.
    subfolder: PathBuf,
    /// Git's own folder, which all checkouts share.
    git_folder: PathBuf,
    queue: Arc<turn::Queue>,
}

pub(super) fn failed(why: impl std::fmt::Display) -> ToolError {
    ToolError::failed(format!(
        "A worktree cannot be used: {why}. Work without one, or tell the user."
    ))
}

impl Repository {
    pub(crate) async fn find(cx: &Context, family: &Subagents) -> Result<Self, ToolError> {
        Self::around(cx.cwd().to_owned(), cx, family).await
    }

    /// The repository that holds a worktree, whose own folder may be gone.
    pub(super) async fn of(
        worktree: &Worktree,
        cx: &Context,
        family: &Subagents,
    ) -> Result<Self, ToolError> {
        let home =
            home_of(&worktree.path).ok_or_else(|| failed(format!("it is not in {WORKTREES}")))?;
        Self::around(home.to_owned(), cx, family).await
    }

    pub(super) async fn around(
        directory: PathBuf,
        cx: &Context,
        family: &Subagents,
    ) -> Result<Self, ToolError> {
        if cx.session().elsewhere.is_some() {
            return Err(failed("the repository is in a remote workspace"));
        }
        let git = Git::of(cx, family);
        let query = [
            "rev-parse",
            "--path-format=absolute",
            "--show-toplevel",
            "--git-common-dir",
            "--git-dir",
        ];
        let answer = git.run(&directory, &query).await.map_err(failed)?;
        cx.blocking(move |cx| {
            let real = answer.lines().map(|path| Path::new(path).canonicalize());
            let paths = real.collect::<Result<Vec<_>, _>>().map_err(failed)?;
            let [checkout, common, _] = &paths[..] else { return Err(failed("git's answer is not clear")) };
            let subfolder = directory.strip_prefix(checkout).map_err(|_| failed("git's work tree is elsewhere"))?;
            let home = home_of(checkout).unwrap_or(checkout).to_owned();
            if let Some(roots) = cx.policy().confined_to() {
                let is_inside = |path: &PathBuf| roots.iter().any(|root| path.starts_with(root));
                if !paths.iter().chain([&home]).all(is_inside) || leads_elsewhere(common) {
                    return Err(ToolError::denied(
                        "A worktree is denied: the repository reaches outside the folders that this session is confined to. Work without one.",
                    ));
                }
            }
            if home.join(WORKTREES).ancestors().take(2).any(Path::is_symlink) {
                return Err(failed(format!("{WORKTREES} is reached through a link")));
            }
            let checkout = checkout.clone();
            let subfolder = subfolder.to_owned();
            let git_folder = common.clone();
            Ok(Self { git, checkout, home, subfolder, git_folder, queue: cx.extension() })
        })
        .await
    }

    /// What making a worktree touches.
    pub(crate) fn access(&self) -> Access {
        Access::Write(PathAccess::file(self.folder()))
    }

    pub(super) fn folder(&self) -> PathBuf {
        self.home.join(WORKTREES)
    }

    fn named(&self, name: &str) -> Worktree {
        let path = self.folder().join(name);
        let cwd = path.join(&self.subfolder).components().collect();
        Worktree { path, branch: format!("{BRANCH_PREFIX}{name}"), cwd }
    }

    pub(crate) async fn head(&self, checkout: &Path) -> Result<String, String> {
        self.git.run(checkout, &["rev-parse", "--verify", "HEAD^{commit}"]).await
    }

    fn relative(&self, worktree: &Worktree) -> String {
        format!("./{}", worktree.path.strip_prefix(&self.home).unwrap_or(&worktree.path).display())
    }
}

/// The checkout that holds this one, if this is one of toolyard's worktrees.
pub(super) fn home_of(checkout: &Path) -> Option<&Path> {
    checkout.parent().filter(|folder| folder.ends_with(WORKTREES))?.ancestors().nth(2)
}

/// Whether git would read or write outside its own folder when it makes a worktree.
fn leads_elsewhere(git_folder: &Path) -> bool {
    let written = [
        "config",
        "logs",
        "logs/refs",
        "logs/refs/heads",
        "logs/refs/heads/toolyard",
        "objects",
        "objects/pack",
        "packed-refs",
        "refs",
        "refs/heads",
        "refs/heads/toolyard",
        "worktrees",
    ];
    git_folder.join("objects/info/alternates").exists()
        || written.iter().any(|name| git_folder.join(name).is_symlink())
}

/// Runs a step, or drops it when the signal comes.
async fn unless<T>(
    stop: &Cancellation,
    step: impl Future<Output = Result<T, String>>,
) -> Result<T, String> {
    stop.run(step).await.unwrap_or_else(|| Err("the call was stopped".to_owned()))
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> std::io::Result<T> + Send + 'static,
) -> Result<T, String> {
    let done = spawn_blocking(work).await.map_err(|crash| crash.to_string())?;
    done.map_err(|error| error.to_string())
}
