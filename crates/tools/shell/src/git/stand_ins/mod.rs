//! Makes the files that a confined command cannot see or change look unchanged to git.
//!
//! Otherwise `git commit -a` would record a hidden folder as deleted, and `git add -A` would fail on a hidden file. So a
//! tracked one gets a *stand-in*, which is what the index says it should be, and an untracked one is ignored. The same
//! goes for a protected file that a checkout could not replace, or the next commit would revert it.

mod concerns;
mod excludes;
mod export;
mod left_behind;
mod stamp;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

pub(crate) use concerns::Closed;
use concerns::Concerns;
pub(crate) use export::ConfinedGit;
use export::Export;
use left_behind::LeftBehind;
use toolyard_core::support::lock;
use toolyard_core::{ChildKind, Extension, Inherit, StateDir};

use super::Repository;

/// In the session's state, where commands cannot write.
const FOLDER: &str = "git";

/// A conversation's stand-ins. All of its methods block.
#[derive(Debug, Default)]
pub(crate) struct GitView {
    /// By git folder, and by the paths that they are for.
    exports: Mutex<HashMap<(PathBuf, Vec<PathBuf>), Export>>,
    /// By git folder.
    left_behind: Mutex<HashMap<PathBuf, LeftBehind>>,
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
    /// The files that git had left behind before the command started.
    pub(crate) stale: Vec<PathBuf>,
    /// By git folder.
    pub(crate) shown: HashMap<PathBuf, Shown>,
}

/// What a sandbox shows git in the place of the real files. It is fixed when the command starts.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Shown {
    entries: Vec<u8>,
    left_behind: Vec<PathBuf>,
}

impl GitView {
    /// `is_in_time` says that git has not yet written the new index.
    pub(crate) fn note_left_behind(&self, path: &Path, is_in_time: bool) {
        if let Some(repository) = path.parent().and_then(Repository::around) {
            let mut all = lock(&self.left_behind);
            all.entry(repository.own.clone()).or_default().note(&repository, path, is_in_time);
        }
    }

    /// Those of these files that git has left behind, and that its index now has wrong.
    pub(crate) fn stale_among(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        let repositories = concerns::repositories_of(paths);
        let stale = repositories.iter().flat_map(|repository| self.stale(repository));
        stale.filter(|path| paths.contains(path)).collect()
    }

    /// It runs git when an index has changed.
    pub(crate) fn disguise(
        &self,
        closed: &Closed<'_>,
        git: &impl ConfinedGit,
        state: &StateDir,
    ) -> Disguise {
        let mut disguise = Disguise::default();
        for (repository, concerns) in closed.concerns(|repository| self.stale(repository)) {
            disguise.stale.extend(concerns.stale.iter().cloned());
            if let Err(why) = self.disguise_one(&repository, &concerns, git, state, &mut disguise) {
                disguise.read_only.extend([repository.own.clone(), repository.common.clone()]);
                disguise.closed.push((repository.common, why));
            }
        }
        disguise
    }

    /// What a command that started now would be shown of one repository, or why its git folder would be closed.
    pub(crate) fn shown_now(
        &self,
        git_folder: &Path,
        closed: &Closed<'_>,
        git: &impl ConfinedGit,
        state: &StateDir,
    ) -> Result<Shown, String> {
        let mut disguise = Disguise::default();
        for (repository, concerns) in closed.concerns(|repository| self.stale(repository)) {
            if repository.own == git_folder && concerns.are_about_unseen_files() {
                self.disguise_one(&repository, &concerns, git, state, &mut disguise)?;
            }
        }
        Ok(disguise.shown.remove(git_folder).unwrap_or_default())
    }

    fn stale(&self, repository: &Repository) -> Vec<PathBuf> {
        lock(&self.left_behind).entry(repository.own.clone()).or_default().stale(repository)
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
            return Err(format!(
                "{} is not what was checked out, until `git checkout --` has restored it outside the sandbox",
                path.display()
            ));
        }
        let folder = || state.create_folder(FOLDER).map_err(|error| error.to_string());
        let key = (repository.own.clone(), [&concerns.unseen[..], &concerns.missing].concat());
        let mut exports = lock(&self.exports);
        let export = exports.entry(key).or_default();
        export.update(repository, concerns, git, folder)?;
        disguise.stand_ins.extend(export.stand_ins.clone());
        disguise.tracked.extend(export.tracked_missing.iter().cloned());
        let shown =
            Shown { entries: export.shown.clone(), left_behind: concerns.left_behind.clone() };
        disguise.shown.insert(repository.own.clone(), shown);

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
}
