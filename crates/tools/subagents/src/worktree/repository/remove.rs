//! Removing a worktree without losing work.

use std::path::PathBuf;

use super::{Repository, blocking};
use crate::worktree::Worktree;

const MAX_FILES_NAMED: usize = 10;

impl Repository {
    /// Removes a worktree and its branch. The error says why not, and then nothing is lost.
    pub(crate) async fn remove(&self, worktree: &Worktree, discard: bool) -> Result<(), String> {
        if !discard {
            let work = [self.uncommitted(worktree).await?, self.unmerged(worktree).await?];
            if work.iter().any(Option::is_some) {
                return Err(format!(
                    "It has {}.",
                    work.into_iter().flatten().collect::<Vec<_>>().join(", and ")
                ));
            }
        }
        self.remove_folder(worktree, discard).await?;
        let _turn = self.turns.0.lock().await;
        // It may have been renamed, or checked out elsewhere. Either way it is somebody's.
        let _ = self.git.run(&self.home, &["branch", "--quiet", "-D", &worktree.branch]).await;
        Ok(())
    }

    /// Removes a worktree that has nothing uncommitted, and leaves its branch.
    pub(crate) async fn leave_branch(&self, worktree: &Worktree) -> Result<(), String> {
        if self.head(&worktree.path).await?
            != self.git.run(&self.home, &["rev-parse", &full_name(worktree)]).await?
        {
            return Err("It has left its branch.".to_owned());
        }
        match self.uncommitted(worktree).await? {
            Some(files) => Err(format!("It has {files}.")),
            None => self.remove_folder(worktree, false).await,
        }
    }

    async fn remove_folder(&self, worktree: &Worktree, discard: bool) -> Result<(), String> {
        // Git's own check would run in there with filters that we have not turned off. So it is
        // skipped, and its refusal to remove submodules' repositories is made here.
        let modules = ["rev-parse", "--path-format=absolute", "--git-path", "modules"];
        if !discard {
            let modules = PathBuf::from(self.git.run(&worktree.path, &modules).await?);
            let staged = self.git.run(&worktree.path, &["ls-files", "-z", "--stage"]).await?;
            let links = staged.split('\0').filter(|entry| entry.starts_with("160000"));
            let links =
                links.filter_map(|entry| Some(worktree.path.join(entry.split_once('\t')?.1)));
            let places: Vec<_> = links.chain([modules]).collect();
            let is_filled =
                |place: &PathBuf| place.read_dir().is_ok_and(|mut all| all.next().is_some());
            if !matches!(blocking(move || Ok(places.iter().any(is_filled))).await, Ok(false)) {
                return Err("It has submodules checked out, which may hold work.".to_owned());
            }
        }
        let _turn = self.turns.0.lock().await;
        self.git
            .run(&self.home, &["worktree", "remove", "--force", &self.relative(worktree)])
            .await
            .map(drop)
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
        present.await.map_err(|error| error.message().to_owned())
    }

    /// Commits that only this worktree or its branch leads to.
    async fn unmerged(&self, worktree: &Worktree) -> Result<Option<String>, String> {
        let own = full_name(worktree);
        let except = format!("--exclude={}", worktree.branch);
        let home = self.head(&self.home).await?;
        let count = [
            "rev-list",
            "--count",
            "--ignore-missing",
            "HEAD",
            &own,
            "--not",
            &home,
            &except,
            "--branches",
            "--tags",
            "--remotes",
            "--",
        ];
        let count = self.git.run(&worktree.path, &count).await?;
        Ok((count != "0").then(|| format!("unmerged commits ({count})")))
    }
}

fn full_name(worktree: &Worktree) -> String {
    format!("refs/heads/{}", worktree.branch)
}
