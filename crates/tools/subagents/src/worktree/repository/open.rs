//! Opening a worktree by its name. One that is unfinished, or has lost its folder, is made again.

use std::path::{Path, PathBuf};

use toolyard_core::support::random_id;
use toolyard_core::{Cancellation, ToolError};

use super::add::with_cwd;
use super::folder::{self, Sharing};
use super::remove::Branch;
use super::{Repository, blocking, failed, unless};
use crate::worktree::Worktree;

/// A worktree that is ready to work in.
pub(in crate::worktree) struct Opened {
    pub(in crate::worktree) worktree: Worktree,
    pub(in crate::worktree) is_new: bool,
    /// What the model must know about it.
    pub(in crate::worktree) notes: Vec<String>,
}

impl Repository {
    /// The worktree of this name. Without `may_add`, git must already know of it.
    pub(in crate::worktree) async fn open(
        &self,
        name: &str,
        may_add: bool,
        stop: &Cancellation,
    ) -> Result<Opened, ToolError> {
        let worktree = self.named(name);
        if let Some(opened) = self.open_sound(&worktree, may_add, stop).await? {
            return Ok(opened);
        }
        let start = self.start_of_new_branch().await?;
        let _lock = self.lock_folder(Sharing::Nobody, stop).await?;
        self.unmark_if_complete(&worktree).await.map_err(failed)?;
        // It may have been unfinished only because somebody else was still making it.
        if let Some(opened) = self.open_sound(&worktree, may_add, stop).await? {
            return Ok(opened);
        }

        let mut notes = Vec::new();
        let making = async {
            self.clear_remains(&worktree, &mut notes, stop).await.map_err(failed)?;
            let has_branch = self.branch_tip(&worktree).await.map_err(failed)?.is_some();
            self.add(&worktree, (!has_branch).then_some(&start), stop).await?;
            if has_branch {
                notes.push("Its branch was there already, so it has that branch's commits.".into());
            }
            with_cwd(worktree).await
        };
        match making.await {
            Ok(worktree) => Ok(Opened { worktree, is_new: true, notes }),
            Err(error) if notes.is_empty() => Err(error),
            Err(error) => Err(ToolError::new(error.kind(), format!("{error} {}", notes.join(" ")))),
        }
    }

    /// `None` if it has to be made.
    async fn open_sound(
        &self,
        worktree: &Worktree,
        may_add: bool,
        stop: &Cancellation,
    ) -> Result<Option<Opened>, ToolError> {
        let listed = stop.run(self.listed(worktree)).await.ok_or_else(ToolError::cancelled)?;
        let is_listed = listed.map_err(failed)?.is_some();
        if !is_listed && !may_add {
            return Err(failed(format!("there is none at {}", worktree.path.display())));
        }
        if !is_listed || !self.is_sound(worktree).await.map_err(failed)? {
            return Ok(None);
        }
        let worktree = with_cwd(worktree.clone()).await?;
        // This fails on a branch that has no commit yet, where nothing can be missing.
        let missing = self.count_missing(&worktree).await.unwrap_or(0);
        let mut notes = Vec::new();
        // They may have been deleted on purpose, or by a `git worktree remove` that was stopped.
        if missing > 0 {
            notes.push(format!(
                "Files of its last commit are missing from it ({missing}). Check `git status` before you commit."
            ));
        }
        Ok(Some(Opened { worktree, is_new: false, notes }))
    }

    /// How many files of its last commit its folder or its index lacks.
    async fn count_missing(&self, worktree: &Worktree) -> Result<usize, String> {
        let deleted =
            ["diff-index", "--name-only", "--diff-filter=D", "--ignore-submodules", "HEAD", "--"];
        Ok(self.git.run(&worktree.path, &deleted).await?.lines().count())
    }

    /// Somebody may have finished an abandoned checkout by hand, and be working in it. The caller
    /// has the folder's lock to itself.
    async fn unmark_if_complete(&self, worktree: &Worktree) -> Result<(), String> {
        let marked = worktree.clone();
        let look = move || {
            Ok(folder::is_marked_unfinished(&marked) && folder::exists(&marked.path.join(".git")))
        };
        if blocking(look).await? && self.count_missing(worktree).await == Ok(0) {
            let finished = worktree.clone();
            blocking(move || folder::unmark(&finished)).await?;
        }
        Ok(())
    }

    /// Whether its checkout was finished, and git in its folder still works on that.
    pub(super) async fn is_sound(&self, worktree: &Worktree) -> Result<bool, String> {
        let looked_at = worktree.clone();
        let is_whole = blocking(move || {
            // Without `.git`, git in there would work on the checkout around it.
            Ok(folder::exists(&looked_at.path.join(".git"))
                && !folder::is_marked_unfinished(&looked_at))
        });
        if !is_whole.await? {
            return Ok(false);
        }
        // Git writes the index last. That gives away an unfinished worktree that has no mark,
        // such as one that an earlier release made.
        let query = ["rev-parse", "--path-format=absolute", "--git-path", "index"];
        let index = PathBuf::from(self.git.run(&worktree.path, &query).await?);
        blocking(move || Ok(folder::exists(&index))).await
    }

    /// Clears away what is left of an unsound worktree, and adds to `notes` where its work is.
    async fn clear_remains(
        &self,
        worktree: &Worktree,
        notes: &mut Vec<String>,
        stop: &Cancellation,
    ) -> Result<(), String> {
        let listed = unless(stop, self.listed(worktree)).await?;
        let looked_at = worktree.clone();
        let look =
            move || Ok((folder::exists(&looked_at.path), folder::is_marked_unfinished(&looked_at)));
        let (has_folder, is_marked) = blocking(look).await?;
        if listed.is_none() && !is_marked {
            return Ok(());
        }
        let listed = listed.unwrap_or_default();
        let path = worktree.path.display();
        if listed.is_locked {
            return Err(format!(
                "{path} is missing or unfinished, and is locked; `git worktree unlock` would let it be made again"
            ));
        }
        if let Some(work) = self.work_in_record(worktree).await? {
            return Err(format!(
                "{path} is missing or damaged, but still has {work}. To get it back, \
                 make that folder, run `git worktree repair`, and then in the folder `git checkout-index --all`"
            ));
        }
        if let Some(commit) = &listed.detached_at {
            let branch = format!("{}-{commit:.8}", worktree.branch);
            unless(stop, self.run_in_turn(&["branch", "--force", &branch, commit])).await?;
            notes.push(format!("It was on no branch, so its commits are kept on {branch}."));
        }
        // If that cannot be found out, the files are kept.
        if has_folder && stop.run(self.has_only_committed_files(worktree)).await != Some(Ok(true)) {
            if stop.is_cancelled() {
                return Err("the call was stopped".to_owned());
            }
            let moved = worktree.clone();
            let kept = blocking(move || folder::set_aside(&moved)).await?;
            notes.push(format!(
                "An unfinished checkout was in its place. That may hold somebody's work, so its files are kept in {}; tell the user.",
                kept.display()
            ));
        }
        match self.delete(worktree, Branch::Keep, stop).await? {
            Some(left) => Err(left.trim_end_matches('.').to_owned()),
            None => Ok(()),
        }
    }

    /// Whether every file in its folder is empty or the same as on its branch. Git's own record
    /// of the worktree cannot be trusted here, so the comparison has an index of its own.
    async fn has_only_committed_files(&self, worktree: &Worktree) -> Result<bool, String> {
        let scratch = self.folder().join(format!("{}{:.12}", folder::REMOVED, random_id()));
        let created = scratch.clone();
        blocking(move || std::fs::create_dir(created)).await?;
        let git = self.git.for_files_in(&worktree.path, &scratch.join("index"));
        let comparing = async {
            git.run(&self.home, &["read-tree", &worktree.full_branch_name()]).await?;
            let changes = ["diff-files", "-z", "--name-only", "--diff-filter=d"];
            git.run(&self.home, &["update-index", "-q", "--refresh"]).await?;
            let changed = git.run(&self.home, &changes).await?;
            let others = git.run(&self.home, &["ls-files", "--others"]).await?;
            let staged = git.run(&self.home, &["ls-files", "-z", "--stage"]).await?;
            Ok::<_, String>((changed, others, staged))
        };
        let compared = comparing.await;
        let top = worktree.path.clone();
        blocking(move || {
            std::fs::remove_dir_all(scratch)?;
            let (changed, others, staged) = compared.map_err(std::io::Error::other)?;
            // A kill often finds git between creating a file and filling it.
            let is_empty = |file| {
                top.join(file).symlink_metadata().is_ok_and(|it| it.is_file() && it.len() == 0)
            };
            Ok(changed.split_terminator('\0').all(is_empty)
                && others.is_empty()
                && !has_filled_submodule(&top, &staged))
        })
        .await
    }
}

/// `staged` is what `git ls-files -z --stage` prints. Blocks on the file system.
pub(super) fn has_filled_submodule(top: &Path, staged: &str) -> bool {
    let submodules = staged.split('\0').filter(|entry| entry.starts_with("160000"));
    let mut folders = submodules.filter_map(|entry| Some(top.join(entry.split_once('\t')?.1)));
    folders.any(|folder| folder::is_filled(&folder))
}
