//! Telling apart the checkouts of a git repository, which hold files of the same names.

use std::path::Path;

/// The top of the checkout that `path` is in. Blocks on the file system.
pub(crate) fn top_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

/// The top of the checkout that `path` is in, if that is another checkout of the repository that
/// `cwd` is in. Blocks on the file system.
pub(crate) fn other_than<'a>(cwd: &Path, path: &'a Path) -> Option<&'a Path> {
    let ours = top_of(cwd)?;
    let theirs = top_of(path).filter(|top| *top != ours)?;
    (repository(ours)? == repository(theirs)?).then_some(theirs)
}

/// The git folder that all checkouts share. A worktree's `.git` is a file that names a folder of its
/// own, `SHARED/worktrees/NAME`.
fn repository(top: &Path) -> Option<std::path::PathBuf> {
    let git = top.join(".git").canonicalize().ok()?;
    if git.is_dir() {
        return Some(git);
    }
    let pointer = crate::source::read(&git).ok()?;
    let own = top.join(pointer.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
    match own.parent().filter(|parent| parent.ends_with("worktrees")) {
        Some(worktrees) => worktrees.parent().map(Path::to_owned),
        None => Some(own),
    }
}
