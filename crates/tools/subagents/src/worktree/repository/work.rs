//! Finding the work that would be lost with a worktree. Each error says what that is.

use std::path::PathBuf;

use super::listing::Listed;
use super::open::has_filled_submodule;
use super::{Repository, blocking, folder};
use crate::worktree::Worktree;

const MAX_FILES_NAMED: usize = 10;

impl Repository {
    /// Checks that the worktree and its branch may be removed. With `discard`, work is no obstacle.
    pub(in crate::worktree) async fn check_removable(
        &self,
        worktree: &Worktree,
        discard: bool,
    ) -> Result<(), String> {
        let path = worktree.path.clone();
        let has_folder = blocking(move || Ok(folder::exists(&path))).await?;
        let listed = self.listed_and_unlocked(worktree, has_folder).await?;
        if discard {
            return Ok(());
        }
        let mut work = Vec::new();
        if has_folder {
            work.extend(self.work_in_folder(worktree).await?);
        } else {
            work.extend(self.work_in_record(worktree).await?.map(str::to_owned));
        }
        work.extend(self.unmerged(worktree, &listed).await?);
        if !work.is_empty() {
            return Err(format!("It has {}.", work.join(", and ")));
        }
        Ok(())
    }

    /// Checks that all of the worktree's work is on its branch.
    pub(super) async fn check_all_on_branch(&self, worktree: &Worktree) -> Result<(), String> {
        self.listed_and_unlocked(worktree, true).await?;
        if Some(self.head(&worktree.path).await?) != self.branch_tip(worktree).await? {
            return Err("It has left its branch.".to_owned());
        }
        match self.work_in_folder(worktree).await? {
            Some(work) => Err(format!("It has {work}.")),
            None => Ok(()),
        }
    }

    async fn listed_and_unlocked(
        &self,
        worktree: &Worktree,
        has_folder: bool,
    ) -> Result<Listed, String> {
        match self.listed(worktree).await? {
            None if has_folder => Err("Git no longer counts it as a worktree.".to_owned()),
            Some(listed) if listed.is_locked => {
                Err("Somebody has locked it with `git worktree lock`.".to_owned())
            }
            listed => Ok(listed.unwrap_or_default()),
        }
    }

    async fn work_in_folder(&self, worktree: &Worktree) -> Result<Option<String>, String> {
        if !self.is_sound(worktree).await? {
            return Ok(Some("a damaged checkout, whose files may hold work".to_owned()));
        }
        if let Some(files) = self.uncommitted(worktree).await? {
            return Ok(Some(files));
        }
        let modules = ["rev-parse", "--path-format=absolute", "--git-path", "modules"];
        let modules = PathBuf::from(self.git.run(&worktree.path, &modules).await?);
        let staged = self.git.run(&worktree.path, &["ls-files", "-z", "--stage"]).await?;
        let top = worktree.path.clone();
        let look = move || Ok(folder::is_filled(&modules) || has_filled_submodule(&top, &staged));
        Ok(blocking(look).await?.then(|| "submodules checked out, which may hold work".to_owned()))
    }

    /// Work that git keeps outside the worktree's folder, and deletes when it forgets the worktree.
    pub(super) async fn work_in_record(
        &self,
        worktree: &Worktree,
    ) -> Result<Option<&'static str>, String> {
        let Some(record) = self.record_of(worktree).await? else { return Ok(None) };
        let git = self.git.for_record(&record);
        let look = move || {
            Ok((folder::is_filled(&record.join("modules")), folder::exists(&record.join("index"))))
        };
        let (has_submodules, has_index) = blocking(look).await?;
        if has_submodules {
            return Ok(Some("submodules, which may hold work"));
        }
        // What the index lacks is no work: that is how an unfinished checkout looks.
        let staged = ["diff-index", "--cached", "--name-only", "--diff-filter=d", "HEAD", "--"];
        let has_staged = has_index && !git.run(&self.home, &staged).await?.is_empty();
        Ok(has_staged.then_some("staged changes"))
    }

    /// Ignored files count: nothing else has a copy of a `.env` or of notes.
    async fn uncommitted(&self, worktree: &Worktree) -> Result<Option<String>, String> {
        let status = [
            "status",
            "--porcelain",
            "--untracked-files=normal",
            "--ignored",
            "--ignore-submodules=dirty",
        ];
        let status = self.git.run(&worktree.path, &status).await?;
        let mut files = self.unwatched(worktree).await?;
        files.extend(status.lines().filter_map(|line| line.get(3..)).map(str::to_owned));
        let more = if files.len() > MAX_FILES_NAMED { ", …" } else { "" };
        let named = files[..files.len().min(MAX_FILES_NAMED)].join(", ");
        Ok((!files.is_empty()).then(|| format!("uncommitted or ignored files ({named}{more})")))
    }

    /// Files marked `assume-unchanged` or `skip-worktree`, whose changes `git status` leaves out.
    async fn unwatched(&self, worktree: &Worktree) -> Result<Vec<String>, String> {
        let listed = self.git.run(&worktree.path, &["ls-files", "-z", "-v"]).await?;
        let entries = listed.split('\0').filter(|entry| entry.starts_with(['h', 's', 'S']));
        let mut files: Vec<_> = entries.filter_map(|it| it.get(2..)).map(str::to_owned).collect();
        let top = worktree.path.clone();
        // A sparse checkout marks the files that it leaves out.
        let present = blocking(move || {
            files.retain(|file| top.join(file).symlink_metadata().is_ok());
            Ok(files)
        });
        present.await
    }

    /// Commits that only this worktree or its branch leads to.
    async fn unmerged(
        &self,
        worktree: &Worktree,
        listed: &Listed,
    ) -> Result<Option<String>, String> {
        let own = worktree.full_branch_name();
        let except = format!("--exclude={}", worktree.branch);
        let mut count = vec!["rev-list", "--count", "--ignore-missing", &own];
        count.extend(listed.detached_at.as_deref());
        count.extend(["--not", "HEAD", &except, "--branches", "--tags", "--remotes", "--"]);
        let count = self.git.run(&self.home, &count).await?;
        Ok((count != "0").then(|| format!("unmerged commits ({count})")))
    }
}
