//! A worktree holds a copy of each file of its checkout. Deny and ask rules bind the copy too.

use std::path::{Path, PathBuf};

use crate::protected::{AGENT_FOLDERS, WORKTREES};
use crate::scope::Scope;

/// The path that this one is a worktree's copy of, and so on if that is a copy too. The folder that
/// holds the worktrees stands for the whole checkout. It touches no file.
pub(crate) fn originals(path: &Path) -> impl Iterator<Item = PathBuf> {
    std::iter::successors(original(path), |copy| original(copy))
}

fn original(path: &Path) -> Option<PathBuf> {
    // Each path that no rule matches comes here, and searching its text is the quicker way out.
    if !path.to_string_lossy().contains(WORKTREES) {
        return None;
    }
    let holder = path.ancestors().find(|folder| holds_worktrees(folder))?;
    let mut original = holder.parent()?.parent()?.to_owned();
    original.extend(path.strip_prefix(holder).ok()?.components().skip(1));
    Some(original)
}

fn holds_worktrees(folder: &Path) -> bool {
    folder.ends_with(WORKTREES) && folder.parent().is_some_and(is_agent_folder)
}

/// Whether it is one such as `.toolyard`, which may have worktrees beneath it.
pub(crate) fn is_agent_folder(folder: &Path) -> bool {
    AGENT_FOLDERS.iter().any(|name| folder.ends_with(name))
}

/// The worktrees of the checkouts that a session works in.
pub(crate) struct Worktrees<'a> {
    /// Each one's checkout, and its own folder.
    all: Vec<(PathBuf, PathBuf)>,
    cwd: &'a Path,
}

impl<'a> Worktrees<'a> {
    /// Blocks on the file system.
    pub(crate) fn around(scope: Scope<'a>) -> Self {
        let folders = scope.permissions.directories.iter();
        let folders = folders.chain(scope.checkouts().into_iter().flatten());
        let mut checkouts: Vec<&Path> = folders.flat_map(Path::ancestors).collect();
        checkouts.sort();
        checkouts.dedup();

        let mut all = Vec::new();
        for checkout in checkouts {
            for agent in AGENT_FOLDERS {
                let Ok(entries) = checkout.join(agent).join(WORKTREES).read_dir() else { continue };
                for entry in entries.flatten() {
                    if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                        all.push((checkout.to_owned(), entry.path()));
                    }
                }
            }
        }
        Self { all, cwd: scope.caller_cwd }
    }

    /// The copies of a path. A missing one is listed only in the caller's own worktree, because a
    /// sandbox puts a placeholder there, which would disturb whoever works in another.
    pub(crate) fn copies(&self, path: &Path) -> Vec<PathBuf> {
        let mut copies = Vec::new();
        for (checkout, worktree) in &self.all {
            let Ok(within) = path.strip_prefix(checkout) else { continue };
            let copy: PathBuf = worktree.join(within).components().collect();
            let is_a_copy_itself = original(within).is_some();
            if !is_a_copy_itself && (self.cwd.starts_with(worktree) || copy.exists()) {
                copies.push(copy);
            }
        }
        copies
    }
}
