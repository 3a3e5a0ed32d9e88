//! The places from which the model could supply a program, a library or a program's settings.

use std::path::{Path, PathBuf};

use toolyard_core::Context;
use toolyard_core::support::is_worktree;

use crate::sandbox::real;

/// The folders that the model's calls can write with no rule that names them.
#[derive(Debug)]
pub(crate) struct Writable(Vec<PathBuf>);

impl Writable {
    /// `also` are the folders that the sandbox opens besides the working directories. If there are
    /// any, this blocks on the file system.
    pub(crate) fn new(cx: &Context, also: Vec<PathBuf>) -> Self {
        let mut folders: Vec<PathBuf> = also.iter().map(|folder| real(folder)).collect();
        folders.extend(cx.directories().iter().map(Path::to_owned));
        // The session has come from this checkout, or its parent still works there.
        let worktree = cx.cwd().ancestors().find(|folder| is_worktree(folder));
        folders.extend(worktree.and_then(|top| top.ancestors().nth(3)).map(Path::to_owned));
        // Such a folder holds the user's own programs, and nothing would be left to trust.
        folders.retain(|folder| !cx.home().is_some_and(|home| home.starts_with(folder)));
        Self(folders)
    }

    /// Whether the path is in one of them, as written or as it really is. A relative path may be
    /// anywhere. Blocks on the file system.
    pub(crate) fn holds(&self, path: &Path) -> bool {
        let is_inside = |path: &Path| self.0.iter().any(|folder| path.starts_with(folder));
        // A link in such a folder can be replaced, wherever it leads now.
        let is_in_one = || path.parent().is_some_and(|folder| is_inside(&real(folder)));
        path.is_relative() || is_inside(path) || is_inside(&real(path)) || is_in_one()
    }
}
