//! Removing a worktree, so that no interruption leaves it half deleted.

use std::io::ErrorKind;
use std::time::Duration;

use toolyard_core::Cancellation;

use super::{Repository, blocking, folder, unless};
use crate::worktree::Worktree;

/// How long tidying goes on after a signal to stop. A stopped call has ten seconds to answer.
const TIDYING_GRACE: Duration = Duration::from_secs(6);

/// What becomes of a removed worktree's branch.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::worktree) enum Branch {
    Keep,
    Delete,
}

impl Repository {
    /// Removes a worktree and its branch unless that would lose work. The results are those of
    /// [`delete`](Self::delete).
    pub(crate) async fn remove(&self, worktree: &Worktree) -> Result<Option<String>, String> {
        self.check_removable(worktree, false).await?;
        self.delete(worktree, Branch::Delete, &Cancellation::new()).await
    }

    /// As [`remove`](Self::remove), but the branch stays.
    pub(crate) async fn leave_branch(&self, worktree: &Worktree) -> Result<Option<String>, String> {
        self.check_all_on_branch(worktree).await?;
        self.delete(worktree, Branch::Keep, &Cancellation::new()).await
    }

    /// Removes a worktree, whatever it holds. On an error it is as it was. Otherwise its folder is
    /// gone, and the text, if there is one, says what could not be tidied away.
    pub(in crate::worktree) async fn delete(
        &self,
        worktree: &Worktree,
        branch: Branch,
        stop: &Cancellation,
    ) -> Result<Option<String>, String> {
        let taken = worktree.clone();
        let removed = blocking(move || folder::take_away(&taken)).await;
        let removed = removed.map_err(|why| format!("Its folder cannot be moved: {why}."))?;

        let deadline = Cancellation::new();
        let tidying = async {
            let mut left = Vec::new();
            // The files go first, because on a full disk git needs the room.
            if let Some(removed) = removed {
                let place = removed.display().to_string();
                let deleting = blocking(move || match std::fs::remove_dir_all(removed) {
                    Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
                    deleted => deleted,
                });
                if let Err(why) = unless(&deadline, deleting).await {
                    left.push(format!("Some of its files are left in {place} ({why})."));
                }
            }
            if let Err(why) = unless(&deadline, self.unlist(worktree)).await {
                left.push(format!("`git worktree list` still shows it ({why})."));
            }
            if branch == Branch::Delete
                && let Err(why) = unless(&deadline, self.delete_branch(worktree)).await
            {
                left.push(format!("The branch {} is left ({why}).", worktree.branch));
            }
            (!left.is_empty()).then(|| left.join(" "))
        };
        let countdown = async {
            stop.cancelled().await;
            tokio::time::sleep(TIDYING_GRACE).await;
            deadline.cancel();
            std::future::pending().await
        };
        tokio::select! {
            left = tidying => Ok(left),
            never = countdown => never,
        }
    }

    /// Makes git forget a worktree whose folder is gone.
    async fn unlist(&self, worktree: &Worktree) -> Result<(), String> {
        if self.listed(worktree).await?.is_some() {
            let _turn = self.take_turn().await;
            let looked_at = worktree.path.clone();
            if blocking(move || Ok(folder::exists(&looked_at))).await? {
                return Err("somebody has made it again".to_owned());
            }
            let path = worktree.path.to_string_lossy();
            // Twice, for the lock that git leaves if it is killed while it adds a worktree.
            self.git.run(&self.home, &["worktree", "remove", "--force", "--force", &path]).await?;
        }
        let forgotten = worktree.clone();
        blocking(move || folder::unmark(&forgotten)).await
    }

    async fn delete_branch(&self, worktree: &Worktree) -> Result<(), String> {
        // It may have been renamed.
        if self.branch_tip(worktree).await?.is_some() {
            self.run_in_turn(&["branch", "--quiet", "-D", &worktree.branch]).await?;
        }
        Ok(())
    }
}
