//! Which ignore files apply to a path. They rank as they do for ripgrep.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::root::Root;

const VERSION_CONTROL: [&str; 6] = [".git", ".svn", ".hg", ".bzr", ".jj", ".sl"];
/// The entries of a folder that have a say in what is ignored.
pub(crate) const SOURCES: [&str; 5] = [".rgignore", ".ignore", ".gitignore", ".git", ".jj"];
/// A name that only a rule against everything in a folder would match.
const ANY_NAME: &str = "0nameless0";

pub(crate) fn is_version_control(name: &OsStr) -> bool {
    VERSION_CONTROL.iter().any(|folder| name == *folder)
}

pub(crate) fn is_source(name: &OsStr) -> bool {
    SOURCES.iter().any(|source| name == *source)
}

/// Which ignore files a search obeys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ignores {
    Off,
    /// The ignore files in and above the tree.
    Local,
    /// Those, and the user's global git excludes.
    LocalAndGlobal,
}

impl Ignores {
    /// `home` is the session's. The process's own home is read only if the host has named it.
    pub(crate) fn choose(enabled: bool, root: &Root, home: Option<&Path>) -> Self {
        let real = |home: &Path| home.canonicalize().ok();
        let own_home = std::env::home_dir().as_deref().and_then(real);
        let is_own = own_home.is_some() && home.and_then(real) == own_home;
        let ignores = if is_own { Self::LocalAndGlobal } else { Self::Local };
        if !enabled || ignores.cover(root) { Self::Off } else { ignores }
    }

    /// Whether the model has named a folder that is ignored, or whose whole content is.
    fn cover(self, root: &Root) -> bool {
        let is_top = |folder: &Path| {
            folder == root.cwd || folder.join(".git").exists() || folder.join(".jj").exists()
        };
        let Some(depth) = root.path.ancestors().position(is_top).filter(|depth| *depth > 0) else {
            return false;
        };
        let mut rules = RuleCache::new(self, &root.cwd);
        root.path.ancestors().take(depth).any(|folder| rules.ignores(folder, true, &on_disk))
            || rules.ignores(&root.path.join(ANY_NAME), false, &on_disk)
    }
}

/// The rules for the entries of one folder.
#[derive(Clone)]
pub(crate) struct Rules(Option<Arc<Layer>>);

/// The kinds of ignore file. Of two that have a rule for a path, the earlier kind wins.
#[derive(Clone, Copy)]
enum Kind {
    Rgignore,
    Ignore,
    Gitignore,
    RepositoryExcludes,
    GlobalExcludes,
}

impl Kind {
    const OUTSIDE_A_REPOSITORY: &[Self] = &[Self::Rgignore, Self::Ignore];
    const ALL: &[Self] = &[
        Self::Rgignore,
        Self::Ignore,
        Self::Gitignore,
        Self::RepositoryExcludes,
        Self::GlobalExcludes,
    ];

    /// The files of a repository do not reach into another one inside it.
    fn belongs_to_a_repository(self) -> bool {
        matches!(self, Self::Gitignore | Self::RepositoryExcludes)
    }
}

/// The rules that one folder adds. The outermost layer has the user's global excludes.
struct Layer {
    outer: Option<Arc<Layer>>,
    /// One for each [`Kind`].
    files: [Gitignore; 5],
    is_repository: bool,
    is_in_repository: bool,
}

impl Rules {
    /// They ignore nothing, here or further down.
    pub(crate) const OFF: Self = Self(None);

    fn outermost(ignores: Ignores, cwd: &Path) -> Self {
        let mut files = std::array::from_fn(|_| Gitignore::empty());
        match ignores {
            Ignores::Off => return Self::OFF,
            Ignores::Local => {}
            Ignores::LocalAndGlobal => {
                files[Kind::GlobalExcludes as usize] = read(cwd, global_excludes_file())
            }
        }
        let layer = Layer { outer: None, files, is_repository: false, is_in_repository: false };
        Self(Some(Arc::new(layer)))
    }

    /// The rules in one of the folders that these are for. `has` says which [`SOURCES`] it may have.
    pub(crate) fn enter(&self, folder: &Path, has: impl Fn(&str) -> bool) -> Self {
        let Some(outer) = &self.0 else { return Self::OFF };
        let found =
            SOURCES.map(|name| has(name).then(|| folder.join(name)).filter(|it| it.exists()));
        if found.iter().all(Option::is_none) {
            return self.clone();
        }
        let [for_ripgrep, for_all, for_git, git, jujutsu] = found;
        let is_repository = git.is_some() || jujutsu.is_some();
        let is_in_repository = is_repository || outer.is_in_repository;
        let for_git = for_git.filter(|_| is_in_repository);
        let excludes = git.and_then(|_| excludes_file(folder));
        let files = [for_ripgrep, for_all, for_git, excludes, None].map(|file| read(folder, file));
        let outer = Some(outer.clone());
        Self(Some(Arc::new(Layer { outer, files, is_repository, is_in_repository })))
    }

    pub(crate) fn ignore(&self, path: &Path, is_folder: bool) -> bool {
        let Some(innermost) = self.0.as_deref() else { return false };
        let kinds = if innermost.is_in_repository { Kind::ALL } else { Kind::OUTSIDE_A_REPOSITORY };
        for &kind in kinds {
            for layer in std::iter::successors(Some(innermost), |layer| layer.outer.as_deref()) {
                let found = layer.files[kind as usize].matched(path, is_folder);
                if !found.is_none() {
                    return found.is_ignore();
                }
                if layer.is_repository && kind.belongs_to_a_repository() {
                    break;
                }
            }
        }
        false
    }
}

/// A faulty line hides nothing. Nor does a pipe or a device, which would be read for ever.
fn read(start: &Path, file: Option<PathBuf>) -> Gitignore {
    let Some(file) = file.filter(|file| file.is_file()) else { return Gitignore::empty() };
    let mut builder = GitignoreBuilder::new(start);
    builder.add(file);
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

pub(crate) fn global_excludes_file() -> Option<PathBuf> {
    ignore::gitignore::gitconfig_excludes_path()
}

/// A worktree's `.git` is a file, which leads to the folder that it shares with the others.
pub(crate) fn excludes_file(repository: &Path) -> Option<PathBuf> {
    let first_line = |file: &Path| {
        let text = file.is_file().then(|| std::fs::read_to_string(file))?.ok()?;
        Some(text.lines().next()?.to_owned())
    };
    let mut git = repository.join(".git");
    if let Some(line) = first_line(&git) {
        let own = repository.join(line.strip_prefix("gitdir: ")?);
        git = own.join(first_line(&own.join("commondir"))?);
    }
    Some(git.join("info/exclude"))
}

/// Says whether a folder may have an entry of some name, which spares looking for most of them.
pub(crate) type MayHave<'a> = dyn Fn(&Path, &str) -> bool + 'a;

/// For when nothing is known about the folders.
pub(crate) fn on_disk(_: &Path, _: &str) -> bool {
    true
}

/// Finds the rules for any folder. It reads each ignore file once, so it must not be kept for long.
pub(crate) struct RuleCache<'a> {
    ignores: Ignores,
    /// Where the global excludes start from.
    cwd: &'a Path,
    folders: HashMap<PathBuf, Rules>,
}

impl<'a> RuleCache<'a> {
    pub(crate) fn new(ignores: Ignores, cwd: &'a Path) -> Self {
        Self { ignores, cwd, folders: HashMap::new() }
    }

    /// The rules for a path and the other entries of its folder.
    pub(crate) fn around(&mut self, path: &Path, may_have: &MayHave<'_>) -> Rules {
        let Some(folder) = path.parent() else { return Rules::outermost(self.ignores, self.cwd) };
        if let Some(rules) = self.folders.get(folder) {
            return rules.clone();
        }
        let rules = self.around(folder, may_have).enter(folder, |name| may_have(folder, name));
        self.folders.insert(folder.to_owned(), rules.clone());
        rules
    }

    pub(crate) fn ignores(&mut self, path: &Path, is_folder: bool, may_have: &MayHave<'_>) -> bool {
        self.around(path, may_have).ignore(path, is_folder)
    }
}
