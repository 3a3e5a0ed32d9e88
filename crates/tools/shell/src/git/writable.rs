//! What of a repository confined commands may write, so that git works in any folder of any work tree.

use std::path::{Component, Path, PathBuf};

use super::{Repository, read_text};

/// What in a git folder is configuration, or says where to find it.
const CONFIGURATION: [&str; 4] = ["commondir", "config", "config.worktree", "hooks"];
/// The same, in the folder of a linked worktree.
const POINTERS: [&str; 3] = ["commondir", "config.worktree", "gitdir"];
/// What in the shared git folder belongs to the main work tree alone.
const MAIN_WORK_TREES: [&str; 3] = ["HEAD", "index", "modules"];

/// The parts of repositories that some working directories need.
#[derive(Default)]
pub(crate) struct GitPaths {
    pub(crate) writable: Vec<PathBuf>,
    pub(crate) read_only: Vec<PathBuf>,
    /// Each repository's `config`.
    pub(crate) configs: Vec<PathBuf>,
    /// The git folders of the worktrees that a command may remove.
    removable: Vec<PathBuf>,
}

impl GitPaths {
    /// `is_writable` says whether commands can write a folder. Blocks on the file system.
    pub(crate) fn of(
        folders: &[PathBuf],
        home: Option<&Path>,
        is_writable: impl Fn(&Path) -> bool,
    ) -> Self {
        let mut repositories: Vec<_> =
            folders.iter().filter_map(|folder| genuine(folder, home)).collect();
        repositories.dedup();
        let mut paths = Self::default();
        for Repository { work_tree, own, common } in &repositories {
            paths.writable.push(common.clone());
            paths.configs.push(common.join("config"));
            paths.read_only.extend(["commondir", "config", "hooks"].map(|name| common.join(name)));
            let config = read_text(&common.join("config")).ok().flatten().unwrap_or_default();
            if config.to_lowercase().contains("worktreeconfig") {
                paths.read_only.push(common.join("config.worktree"));
            }
            if own != common {
                paths.read_only.extend(POINTERS.map(|name| own.join(name)));
                if !repositories.iter().any(|other| other.own == *common) {
                    paths.protect_existing(common, &MAIN_WORK_TREES);
                }
            } else if *own != work_tree.join(".git") {
                paths.protect_existing(own, &["modules"]);
            }

            for entry in common.join("worktrees").read_dir().into_iter().flatten().flatten() {
                let folder = entry.path();
                if repositories.iter().any(|each| each.own == folder) {
                    continue;
                }
                match checkout_of(&folder) {
                    // `git worktree remove` would fail on the checkout, and then remove what it could of this.
                    Some(checkout) if checkout.exists() && !is_writable(&checkout) => {
                        paths.read_only.push(folder)
                    }
                    _ => paths.removable.push(folder),
                }
            }
        }
        paths
    }

    /// Whether protecting this path would achieve nothing but to stop `git worktree remove` halfway. A command that
    /// can write a worktree can point it at another configuration anyway.
    pub(crate) fn needs_no_protection(&self, path: &Path) -> bool {
        CONFIGURATION.iter().any(|name| path.ends_with(name))
            && self.removable.iter().any(|folder| path.starts_with(folder))
    }

    fn protect_existing(&mut self, folder: &Path, names: &[&str]) {
        self.read_only
            .extend(names.iter().map(|name| folder.join(name)).filter(|path| path.exists()));
    }
}

/// The main work tree of the repository that `folder` is in, or else `folder`. Blocks on the file system.
pub(crate) fn project_of(folder: &Path) -> PathBuf {
    match genuine(folder, None) {
        Some(Repository { common, .. }) if common.ends_with(".git") => {
            common.parent().unwrap_or(folder).to_owned()
        }
        Some(Repository { common, .. }) => common,
        None => folder.to_owned(),
    }
}

/// The repository that `folder` is in, with real paths. A command can write a `.git` file that names any repository,
/// so that repository must name the work tree too.
fn genuine(folder: &Path, home: Option<&Path>) -> Option<Repository> {
    let Repository { work_tree, own, common } = Repository::around(folder)?;
    // A repository of the whole home folder holds the user's settings, and is not this project's.
    if work_tree != folder && home.is_some_and(|home| home.starts_with(&work_tree)) {
        return None;
    }
    let is_genuine = if own != common {
        own.parent()? == common.join("worktrees") && checkout_of(&own)? == work_tree
    } else {
        own == work_tree.join(".git") || submodule_checkout_of(&own)? == work_tree
    };
    is_genuine.then_some(Repository { work_tree, own, common })
}

/// Where the git folder of a linked worktree says that its files are.
fn checkout_of(own: &Path) -> Option<PathBuf> {
    let marker = read_text(&own.join("gitdir")).ok()??;
    Some(join_by_text(own, marker.trim_end_matches(['\r', '\n'])).parent()?.to_owned())
}

fn submodule_checkout_of(own: &Path) -> Option<PathBuf> {
    let config = read_text(&own.join("config")).ok()??;
    let path = config.lines().find_map(|line| line.trim().strip_prefix("worktree = "))?;
    Some(join_by_text(own, path))
}

/// It follows no link, since a command can plant links.
fn join_by_text(folder: &Path, path: &str) -> PathBuf {
    let mut joined = folder.to_owned();
    for part in Path::new(path).components() {
        match part {
            Component::ParentDir => drop(joined.pop()),
            part => joined.push(part),
        }
    }
    joined
}
