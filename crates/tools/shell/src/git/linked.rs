//! What git must write outside a linked worktree in order to commit in it.

use std::path::{Component, Path, PathBuf};

use super::{Repository, read_text};

/// The shared folders that hold only data. The top of `.git` stays closed, because a new
/// `commondir` there would replace the hooks and the configuration.
const SHARED: [&str; 6] = ["lfs", "logs", "objects", "refs", "reftable", "rr-cache"];
/// What in the worktree's own folder is configuration, or says where to find it.
const POINTERS: [&str; 3] = ["commondir", "config.worktree", "gitdir"];

/// The parts of repositories that the worktrees among some folders need.
#[derive(Default)]
pub(crate) struct LinkedPaths {
    pub(crate) writable: Vec<PathBuf>,
    pub(crate) read_only: Vec<PathBuf>,
}

impl LinkedPaths {
    /// Blocks on the file system.
    pub(crate) fn of(folders: &[PathBuf]) -> Self {
        let mut paths = Self::default();
        for (own, common) in folders.iter().filter_map(|folder| registered(folder)) {
            let is_real = |path: &PathBuf| path.canonicalize().is_ok_and(|real| real == *path);
            paths.writable.extend(SHARED.iter().map(|name| common.join(name)).filter(is_real));
            paths.read_only.extend(POINTERS.map(|name| own.join(name)));
            paths.writable.push(own);
        }
        paths
    }
}

/// A worktree's own git folder and the shared one. A command can write a `.git` file that names
/// any repository, so this holds only if that repository lists the worktree too.
fn registered(work_tree: &Path) -> Option<(PathBuf, PathBuf)> {
    let Repository { own, common, .. } = Repository::at(work_tree).ok()??;
    let own = own.canonicalize().ok()?;
    let common = common.canonicalize().ok()?;
    let listed = read_text(&own.join("gitdir")).ok()??;
    // By its text alone, since a command can plant links.
    let mut marker = own.clone();
    for part in Path::new(listed.trim_end_matches(['\r', '\n'])).components() {
        match part {
            Component::ParentDir => drop(marker.pop()),
            part => marker.push(part),
        }
    }
    // Where git reads a missing `config.worktree`, the folder that holds its place would stop git.
    let config = read_text(&common.join("config")).ok()?.unwrap_or_default().to_lowercase();
    let can_protect = own.join("config.worktree").is_file() || !config.contains("worktreeconfig");
    let is_listed = own.parent()? == common.join("worktrees") && marker == work_tree.join(".git");
    (is_listed && can_protect).then_some((own, common))
}
