//! Makes the files that a confined command cannot see or change look unchanged to git.
//!
//! Otherwise `git commit -a` would record a hidden folder as deleted, and `git add -A` would fail on a hidden file. So a
//! tracked one gets a *stand-in*, which is what the index says it should be, and an untracked one is ignored. The same
//! goes for a protected file that a checkout could not replace, or the next commit would revert it.

mod excludes;
mod export;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

pub(crate) use export::ConfinedGit;
use export::Export;
use toolyard_core::support::lock;
use toolyard_core::{ChildKind, Extension, Inherit, StateDir};

use super::{Repository, discover};

/// In the session's state, where commands cannot write.
const FOLDER: &str = "git";

/// A conversation's stand-ins.
#[derive(Debug, Default)]
pub(crate) struct GitView {
    /// By git folder, and by the paths that they are for.
    exports: Mutex<HashMap<(PathBuf, Vec<PathBuf>), Export>>,
    /// The files that git could not bring up to date, each as it was then.
    left_behind: Mutex<BTreeMap<PathBuf, Option<Stamp>>>,
}

impl Extension for GitView {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

/// What one command's sandbox needs so that git is not misled.
#[derive(Debug, Default)]
pub(crate) struct Disguise {
    pub(crate) stand_ins: BTreeMap<PathBuf, PathBuf>,
    /// The missing paths that git tracks.
    pub(crate) tracked: Vec<PathBuf>,
    pub(crate) read_only: Vec<PathBuf>,
    /// Where git would still be misled, its folder is closed. This says why.
    pub(crate) closed: Vec<(PathBuf, String)>,
}

/// The paths of one repository that need care.
#[derive(Default)]
struct Concerns {
    /// They are hidden, or have been left behind.
    unseen: Vec<PathBuf>,
    /// They are protected, and a placeholder will stand there.
    missing: Vec<PathBuf>,
    /// It has been left behind, and has no place for a stand-in.
    beyond_help: Option<PathBuf>,
}

/// Changes whenever a file is written or replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Stamp {
    modified: Option<SystemTime>,
    created: Option<SystemTime>,
    length: u64,
}

impl Stamp {
    /// `None` if nothing is there but, perhaps, a placeholder.
    fn of(path: &Path) -> Option<Self> {
        let found = path.symlink_metadata().ok()?;
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&found) & 0o1777 == 0o1700 {
            return None;
        }
        Some(Self {
            modified: found.modified().ok(),
            created: found.created().ok(),
            length: found.len(),
        })
    }
}

impl GitView {
    /// Blocks on the file system.
    pub(crate) fn note_left_behind(&self, path: &Path) {
        lock(&self.left_behind).insert(path.to_owned(), Stamp::of(path));
    }

    /// For a command whose sandbox has these real paths. `lets_write` says whether it can write a path. Blocks, and
    /// runs git when an index has changed.
    pub(crate) fn disguise(
        &self,
        hidden: &[PathBuf],
        read_only: &[PathBuf],
        lets_write: impl Fn(&Path) -> bool,
        git: &impl ConfinedGit,
        state: &StateDir,
    ) -> Disguise {
        let mut disguise = Disguise::default();
        for (repository, concerns) in self.concerns(hidden, read_only, &lets_write) {
            // Where git can record nothing, it can do no harm.
            if !lets_write(&repository.own) {
                continue;
            }
            if let Err(why) = self.disguise_one(&repository, &concerns, git, state, &mut disguise) {
                disguise.read_only.extend([repository.own.clone(), repository.common.clone()]);
                disguise.closed.push((repository.common, why));
            }
        }
        disguise
    }

    fn disguise_one(
        &self,
        repository: &Repository,
        concerns: &Concerns,
        git: &impl ConfinedGit,
        state: &StateDir,
        disguise: &mut Disguise,
    ) -> Result<(), String> {
        if let Some(path) = &concerns.beyond_help {
            return Err(format!("{} is not what was checked out", path.display()));
        }
        let folder = || state.create_folder(FOLDER).map_err(|error| error.to_string());
        let key = (repository.own.clone(), [&concerns.unseen[..], &concerns.missing].concat());
        let mut exports = lock(&self.exports);
        let export = exports.entry(key).or_default();
        export.update(repository, concerns, git, folder)?;
        disguise.stand_ins.extend(export.stand_ins.clone());
        disguise.tracked.extend(export.tracked_missing.iter().cloned());

        let is_untracked = |path: &&PathBuf| !export.stand_ins.contains_key(*path);
        let mut ignored: Vec<_> = concerns.unseen.iter().filter(is_untracked).collect();
        if !ignored.is_empty() {
            // The copy is made before the placeholders add their own lines to the original.
            ignored.extend(&concerns.missing);
            // Without it, git fails on the hidden file, which is safe.
            if let Some((original, copy)) = excludes::copy_with(repository, &ignored, &folder()?) {
                disguise.read_only.push(original.clone());
                disguise.stand_ins.insert(original, copy);
            }
        }
        Ok(())
    }

    fn concerns(
        &self,
        hidden: &[PathBuf],
        read_only: &[PathBuf],
        lets_write: &impl Fn(&Path) -> bool,
    ) -> Vec<(Repository, Concerns)> {
        let mut found = Found::default();
        for path in hidden.iter().filter(|path| path.exists()) {
            if let Some(concerns) = found.concerns_for(path) {
                concerns.unseen.push(path.clone());
            }
        }
        let missing: Vec<_> = read_only.iter().filter(|path| Stamp::of(path).is_none()).collect();
        for path in &missing {
            if let Some(concerns) = found.concerns_for(path) {
                concerns.missing.push(path.to_path_buf());
            }
        }

        let mut left_behind = lock(&self.left_behind);
        left_behind.retain(|path, then| Stamp::of(path) == *then);
        for (path, stamp) in left_behind.iter() {
            if lets_write(path) || hidden.iter().any(|hidden| path.starts_with(hidden)) {
                continue;
            }
            // A mount needs something to stand on. For a missing file, that is the protected folder around it.
            let around = read_only.iter().find(|protected| path.starts_with(protected));
            let place = if stamp.is_some() { Some(path) } else { around };
            match (found.concerns_for(path), place) {
                (Some(concerns), Some(place)) => concerns.unseen.push(place.clone()),
                (Some(concerns), None) => concerns.beyond_help = Some(path.clone()),
                (None, _) => {}
            }
        }

        for (_, concerns) in &mut found.repositories {
            concerns.unseen.sort();
            concerns.unseen.dedup_by(|inner, outer| inner.starts_with(outer));
            concerns.missing.retain(|path| !concerns.unseen.contains(path));
        }
        found.repositories
    }
}

/// Sorts paths by the repository whose work tree they are in.
#[derive(Default)]
struct Found {
    repositories: Vec<(Repository, Concerns)>,
    /// For each folder that has been looked at, its place in that list.
    by_folder: HashMap<PathBuf, Option<usize>>,
}

impl Found {
    fn concerns_for(&mut self, path: &Path) -> Option<&mut Concerns> {
        if path.iter().any(|name| name == ".git") {
            return None;
        }
        let folder = path.parent()?;
        let index = *self.by_folder.entry(folder.to_owned()).or_insert_with(|| {
            let Repository { work_tree, own, common } = discover(folder).ok()??;
            let repository = Repository {
                work_tree,
                own: own.canonicalize().ok()?,
                common: common.canonicalize().ok()?,
            };
            self.repositories.iter().position(|(known, _)| *known == repository).or_else(|| {
                self.repositories.push((repository, Concerns::default()));
                Some(self.repositories.len() - 1)
            })
        });
        Some(&mut self.repositories.get_mut(index?)?.1)
    }
}
