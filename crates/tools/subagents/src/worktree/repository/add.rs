//! Making a worktree, whole or not at all.

use std::path::Path;

use toolyard_core::support::random_id;
use toolyard_core::{Cancellation, ToolError};

use super::folder::{self, FolderLock, LOCK_POLL, Sharing};
use super::remove::Branch;
use super::turn::Turn;
use super::{Repository, blocking, failed};
use crate::worktree::{Worktree, git};

impl Repository {
    /// Makes a worktree with a new name, which starts like `topic`.
    pub(crate) async fn add_fresh(
        &self,
        topic: &str,
        stop: &Cancellation,
    ) -> Result<Worktree, ToolError> {
        let words = topic.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
        let stem: String =
            words.take(5).map(|word| format!("{word:.12}-").to_lowercase()).collect();
        let worktree = self.named(&format!("{stem}{:.6}", random_id()));
        let start = self.start_of_new_branch().await?;
        let _lock = self.lock_folder(Sharing::OtherMakers, stop).await?;
        self.add(&worktree, Some(&start), stop).await?;
        with_cwd(worktree).await
    }

    pub(super) async fn start_of_new_branch(&self) -> Result<String, ToolError> {
        let head = self.head(&self.checkout).await;
        head.map_err(|why| failed(format!("the repository seems to have no commit yet ({why})")))
    }

    pub(super) async fn lock_folder(
        &self,
        sharing: Sharing,
        stop: &Cancellation,
    ) -> Result<FolderLock, ToolError> {
        // Not to be stopped: `git status` would show the folder until it is hidden.
        let path = self.folder();
        blocking(move || folder::prepare(&path)).await.map_err(failed)?;
        let waiting = async {
            let path = self.folder();
            blocking(move || folder::sweep(&path)).await?;
            loop {
                let path = self.folder();
                if let Some(lock) = blocking(move || folder::try_lock(&path, sharing)).await? {
                    return Ok::<_, String>(lock);
                }
                tokio::time::sleep(LOCK_POLL).await;
            }
        };
        match stop.run(tokio::time::timeout(git::TIMEOUT, waiting)).await {
            Some(Ok(lock)) => lock.map_err(failed),
            Some(Err(_)) => Err(failed("another one is still being checked out")),
            None => Err(ToolError::cancelled()),
        }
    }

    /// Checks out a new branch that begins at `start`, or else the branch that exists. On an error
    /// nothing is left, or the error says what is. The caller holds the folder's lock.
    pub(super) async fn add(
        &self,
        worktree: &Worktree,
        start: Option<&str>,
        stop: &Cancellation,
    ) -> Result<(), ToolError> {
        // First, so that a call which is stopped while it waits has nothing to take back.
        let turn = stop.run(self.take_turn()).await.ok_or_else(ToolError::cancelled)?;
        let marked = worktree.clone();
        let marking = blocking(move || {
            // An empty folder is no obstacle.
            if folder::exists(&marked.path) && std::fs::remove_dir(&marked.path).is_err() {
                return Err(std::io::Error::other(format!(
                    "{} exists already, but git does not count it as a worktree. Another name will \
                     do. If the repository was moved, `git worktree repair` with that path mends it",
                    marked.path.display()
                )));
            }
            folder::mark_unfinished(&marked)
        });
        marking.await.map_err(failed)?;
        let Err(why) = self.check_out(worktree, start, turn, stop).await else { return Ok(()) };

        // Nobody has been in it, so it holds no work. A branch that was there before may.
        let branch = if start.is_some() { Branch::Delete } else { Branch::Keep };
        let left = match self.delete(worktree, branch, stop).await {
            Ok(left) => left,
            Err(why) => Some(format!("{} is left half made. {why}", worktree.path.display())),
        };
        Err(match left {
            None if stop.is_cancelled() => ToolError::cancelled(),
            None => failed(why),
            Some(left) => ToolError::failed(format!("{} {left}", failed(why))),
        })
    }

    async fn check_out(
        &self,
        worktree: &Worktree,
        start: Option<&str>,
        turn: Turn,
        stop: &Cancellation,
    ) -> Result<(), String> {
        let path = self.relative(worktree);
        let mut add = vec!["worktree", "add", "--quiet", "--no-checkout"];
        match start {
            Some(start) => add.extend(["-b", &worktree.branch, &path, start]),
            None => add.extend([path.as_str(), &worktree.branch]),
        }
        self.git.run_until(stop, &self.home, &add).await?;
        drop(turn);
        // Apart, so that the filters which are turned off are those that apply in there.
        let checkout = ["reset", "--quiet", "--hard", "--no-recurse-submodules"];
        self.git.run_until(stop, &worktree.path, &checkout).await?;
        let finished = worktree.clone();
        blocking(move || folder::unmark(&finished)).await
    }
}

/// Makes the folder to work in, which a commit lacks if nothing in it is tracked.
pub(super) async fn with_cwd(worktree: Worktree) -> Result<Worktree, ToolError> {
    let kept = format!("The worktree is kept: {worktree}.");
    let making = blocking(move || {
        // The commit may have a link where the checkout has a folder.
        let mut within = worktree.cwd.ancestors().take_while(|it| it.starts_with(&worktree.path));
        if within.any(Path::is_symlink) || !worktree.path.is_dir() {
            return Err(std::io::Error::other(format!(
                "{} is missing, or a link",
                worktree.cwd.display()
            )));
        }
        std::fs::create_dir_all(&worktree.cwd).map(|()| worktree)
    });
    making.await.map_err(|why| ToolError::failed(format!("{} {kept}", failed(why))))
}
