//! What git has on record about a worktree and its branch.

use std::path::{Path, PathBuf};

use toolyard_core::PathAccess;

use super::{Repository, blocking};
use crate::worktree::Worktree;

/// The reason with which git locks a worktree while it adds it. A kill leaves that lock.
const BEING_ADDED: &str = "initializing";

/// A worktree as `git worktree list` shows it. Its folder may be gone.
#[derive(Debug, Default)]
pub(super) struct Listed {
    /// Its last commit, if it is on no branch.
    pub(super) detached_at: Option<String>,
    /// Somebody has run `git worktree lock`, to keep it from being removed.
    pub(super) is_locked: bool,
}

impl Repository {
    pub(super) async fn listed(&self, worktree: &Worktree) -> Result<Option<Listed>, String> {
        let list = self.run_in_turn(&["worktree", "list", "--porcelain"]).await?;
        let is_its_heading = |line: &str| {
            line.strip_prefix("worktree ").is_some_and(|path| Path::new(path) == worktree.path)
        };
        let Some(record) = list.split("\n\n").find(|it| it.lines().any(is_its_heading)) else {
            return Ok(None);
        };
        let mut listed = Listed::default();
        let mut head = "";
        for line in record.lines() {
            match line.split_once(' ').unwrap_or((line, "")) {
                ("HEAD", commit) => head = commit,
                // The id is all zeros until git has finished adding the worktree.
                ("detached", _) if head.contains(|digit| digit != '0') => {
                    listed.detached_at = Some(head.to_owned());
                }
                ("locked", reason) => listed.is_locked = reason != BEING_ADDED,
                _ => {}
            }
        }
        Ok(Some(listed))
    }

    /// The folder in which git keeps the worktree's index and its submodules' repositories.
    pub(super) async fn record_of(&self, worktree: &Worktree) -> Result<Option<PathBuf>, String> {
        let records = self.git_folder.join("worktrees");
        let own = worktree.path.join(".git");
        // Its name need not be the worktree's, and the path in it may be relative.
        let is_its_record = move |record: &PathBuf| {
            std::fs::read_to_string(record.join("gitdir")).is_ok_and(|path| {
                let mut named = PathAccess::file(path.trim_end());
                named.resolve(record, None);
                named.resolved() == own
            })
        };
        blocking(move || {
            let entries = records.read_dir().into_iter().flatten().flatten();
            Ok(entries.map(|entry| entry.path()).find(is_its_record))
        })
        .await
    }

    /// The last commit of the worktree's own branch, or `None` if there is no such branch.
    pub(super) async fn branch_tip(&self, worktree: &Worktree) -> Result<Option<String>, String> {
        let own = worktree.full_branch_name();
        let list = ["for-each-ref", "--format=%(objectname) %(refname)", &own];
        let list = self.git.run(&self.home, &list).await?;
        let mut branches = list.lines().filter_map(|line| line.split_once(' '));
        Ok(branches.find(|(_, name)| *name == own).map(|(commit, _)| commit.to_owned()))
    }
}
