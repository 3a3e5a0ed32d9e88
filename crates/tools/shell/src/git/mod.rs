//! Whether a reading git command is as harmless as it looks.
//!
//! A repository's configuration can make `git status` run any program. Everything here reads files
//! and never runs git, and what it does not understand counts against the command.

mod config;
mod index;
mod stand_ins;
mod writable;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

pub(crate) use config::is_harmless_key;
pub(crate) use stand_ins::{Closed, ConfinedGit, Disguise, GitView, Shown};
use toolyard_core::Context;
pub(crate) use writable::{GitPaths, project_of};

use crate::ShellSandbox;
use crate::run::Site;
use crate::sandbox::Enclosure;

const LARGEST_FILE: u64 = 128 << 20;
const DEEPEST_SUBMODULE: usize = 8;
/// With these, git does not find its repository by looking around.
pub(crate) const REDIRECTING: &[&str] =
    &["GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"];

/// Whether an entry of this name can make git take a folder for a repository.
pub(crate) fn marks_a_repository(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case("HEAD") || name.eq_ignore_ascii_case(".git")
}

/// The repositories that one line reaches. It blocks on the file system.
pub(crate) struct Repositories<'a> {
    site: &'a Site,
    cx: &'a Context,
    /// Confined commands can write the repository, and this line is not one of them.
    beside_sandbox: bool,
    judged: HashMap<PathBuf, Option<String>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Repository {
    work_tree: PathBuf,
    /// Its `.git` folder, and the one that it shares with other worktrees.
    own: PathBuf,
    common: PathBuf,
}

impl Repository {
    /// The one whose work tree has this real folder, with real paths.
    fn around(folder: &Path) -> Option<Self> {
        let Self { work_tree, own, common } = discover(folder).ok()??;
        Some(Self { work_tree, own: own.canonicalize().ok()?, common: common.canonicalize().ok()? })
    }

    /// The length of an object's name. If this guess is wrong, the index fails to parse.
    fn hash_bytes(&self) -> usize {
        let config = read_text(&self.common.join("config")).ok().flatten().unwrap_or_default();
        if config.contains("sha256") { 32 } else { 20 }
    }
}

/// What git would use may be a bare or a damaged repository.
struct Unusual;

impl<'a> Repositories<'a> {
    pub(crate) fn new(site: &'a Site, sandbox: &ShellSandbox, cx: &'a Context) -> Self {
        let beside_sandbox = sandbox.backend().is_some() && site.enclosure.is_none();
        Self { site, cx, beside_sandbox, judged: HashMap::new() }
    }

    /// Why git should not run unasked from `directory` (`None` if that is unknown), as a sentence.
    /// `may_plant` says whether the line itself could make a repository at or above a folder.
    pub(crate) fn doubt(
        &mut self,
        directory: Option<&Path>,
        may_plant: impl Fn(&Path) -> bool,
    ) -> Option<String> {
        let unknown = || Some("It is not certain which repository git would use.".to_owned());
        let directory = directory.and_then(|path| path.canonicalize().ok());
        let Some(directory) = directory.filter(|path| path.is_dir()) else { return unknown() };
        let Ok(found) = discover(&directory) else { return unknown() };
        // At the top of a repository, the protected `.git` comes before anything planted.
        let at_top = found.as_ref().is_some_and(|found| found.work_tree == directory);
        if REDIRECTING.iter().any(|name| self.site.environment.get(name).is_some())
            || !at_top && may_plant(&directory)
        {
            return unknown();
        }
        let repository = found?;
        if !self.judged.contains_key(&repository.work_tree) {
            self.judged.insert(repository.work_tree.clone(), self.judge(&repository));
        }
        self.judged.get(&repository.work_tree).cloned().flatten()
    }

    fn judge(&self, repository: &Repository) -> Option<String> {
        let place = repository.work_tree.display();
        let is_found_from =
            |working| matches!(discover(working), Ok(Some(own)) if own == *repository);
        if !self.cx.directories().iter().any(is_found_from) {
            return Some(format!("The repository in {place} is not a working directory's own."));
        }
        let confined = self.site.enclosure.as_ref().is_some_and(Enclosure::is_full);
        // Trust is in the project's authors, not in what a confined command has left there.
        if confined || self.cx.policy().trusts_project() && !self.beside_sandbox {
            return None;
        }
        let cause = repository.check(DEEPEST_SUBMODULE).err()?;
        Some(format!("The repository in {place} may make git run a program: {cause}."))
    }
}

/// The top of the work tree that a real directory is in.
pub(crate) fn work_tree_of(directory: &Path) -> Option<PathBuf> {
    Some(discover(directory).ok()??.work_tree)
}

/// The repository that git would find from a real directory.
fn discover(directory: &Path) -> Result<Option<Repository>, Unusual> {
    for folder in directory.ancestors() {
        if let Some(repository) = Repository::at(folder)? {
            return Ok(Some(repository));
        }
        if folder.join("HEAD").symlink_metadata().is_ok() {
            return Err(Unusual);
        }
    }
    Ok(None)
}

impl Repository {
    /// The one whose `.git` is in `work_tree`.
    fn at(work_tree: &Path) -> Result<Option<Self>, Unusual> {
        let marker = work_tree.join(".git");
        // git passes over a folder with no `HEAD`, such as a sandbox's placeholder.
        if !marker.is_file() && marker.join("HEAD").symlink_metadata().is_err() {
            return Ok(None);
        }
        Self::open(work_tree, marker).map(Some).ok_or(Unusual)
    }

    fn open(work_tree: &Path, marker: PathBuf) -> Option<Self> {
        let line =
            |path: &Path| Some(read_text(path).ok()??.trim_end_matches(['\r', '\n']).to_owned());
        let own = if marker.is_file() {
            work_tree.join(line(&marker)?.strip_prefix("gitdir: ")?)
        } else {
            marker
        };
        let common = match own.join("commondir") {
            pointer if pointer.exists() => own.join(line(&pointer)?),
            _ => own.clone(),
        };
        let head = line(&own.join("HEAD"))?;
        let is_hash = matches!(head.len(), 40 | 64) && head.chars().all(|c| c.is_ascii_hexdigit());
        let is_valid = (is_hash || head.starts_with("ref: refs/"))
            && ["objects", "refs"].iter().all(|folder| common.join(folder).is_dir());
        is_valid.then(|| Self { work_tree: work_tree.to_owned(), own, common })
    }

    /// Fails with the cause if a reading command might run a program, here or in a submodule.
    fn check(&self, depth_left: usize) -> Result<(), String> {
        let mut settings = config::Settings::default();
        for file in [self.common.join("config"), self.own.join("config.worktree")] {
            settings.add(&read_text(&file)?.unwrap_or_default())?;
        }
        let elsewhere = |path: &String| {
            self.own.join(path).canonicalize().ok().as_ref() != Some(&self.work_tree)
        };
        if settings.work_tree.as_ref().is_some_and(elsewhere) {
            return Err("it sets core.worktree".into());
        }
        // The one hook that reading can fire, when it refreshes the index.
        let hooks =
            settings.hooks.map_or(self.common.join("hooks"), |path| self.work_tree.join(path));
        if hooks.join("post-index-change").exists() {
            return Err("it has a post-index-change hook".into());
        }
        for path in index::submodules(&self.own, settings.hash_bytes)? {
            let unusual = || format!("its submodule {} is unusual", path.display());
            let Ok(folder) = self.work_tree.join(&path).canonicalize() else { continue };
            if let Some(submodule) = Self::at(&folder).map_err(|Unusual| unusual())? {
                submodule.check(depth_left.checked_sub(1).ok_or_else(unusual)?)?;
            }
        }
        Ok(())
    }
}

/// A file's content, or `None` if there is none. It never blocks on a FIFO.
fn read(path: &Path) -> Result<Option<Vec<u8>>, String> {
    let real = match path.canonicalize() {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        real => real.ok(),
    };
    let mut bytes = Vec::new();
    let file = real.and_then(|real| toolyard_disk::open_regular(&real).ok());
    match file.and_then(|file| file.take(LARGEST_FILE).read_to_end(&mut bytes).ok()) {
        Some(length) if (length as u64) < LARGEST_FILE => Ok(Some(bytes)),
        _ => Err(format!("{} cannot be read", path.display())),
    }
}

fn read_text(path: &Path) -> Result<Option<String>, String> {
    Ok(read(path)?.map(crate::run::text::lossy))
}
