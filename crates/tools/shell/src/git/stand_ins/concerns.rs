//! Which of the paths that a sandbox closes could mislead which repository.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::stamp::Stamp;
use crate::git::Repository;

/// Each takes a mount.
const MOST_LEFT_BEHIND: usize = 200;

/// What a command's sandbox closes, as real paths.
pub(crate) struct Closed<'a> {
    pub(crate) hidden: Vec<&'a PathBuf>,
    pub(crate) read_only: Vec<&'a PathBuf>,
    pub(crate) lets_write: Box<dyn Fn(&Path) -> bool + 'a>,
}

/// The paths of one repository that need care.
#[derive(Default)]
pub(super) struct Concerns {
    /// All that git has left behind.
    pub(super) stale: Vec<PathBuf>,
    /// They are hidden, or stale.
    pub(super) unseen: Vec<PathBuf>,
    /// Those of `unseen` that are not hidden.
    pub(super) left_behind: Vec<PathBuf>,
    /// They are protected, and a placeholder will stand there.
    pub(super) missing: Vec<PathBuf>,
    /// It has been left behind, and can have no stand-in.
    pub(super) beyond_help: Option<PathBuf>,
}

impl Concerns {
    pub(super) fn are_about_unseen_files(&self) -> bool {
        !self.unseen.is_empty() || self.beyond_help.is_some()
    }
}

impl Closed<'_> {
    /// `stale` gives the files that git has left behind in a repository. Blocks on the file system.
    pub(super) fn concerns(
        &self,
        stale: impl Fn(&Repository) -> Vec<PathBuf>,
    ) -> Vec<(Repository, Concerns)> {
        let mut found = Found::default();
        for &path in self.hidden.iter().filter(|path| path.exists()) {
            if let Some(concerns) = found.concerns_for(path) {
                concerns.unseen.push(path.clone());
            }
        }
        for &path in &self.read_only {
            if let Some(concerns) = found.concerns_for(path)
                && Stamp::of(path).is_none()
            {
                concerns.missing.push(path.clone());
            }
        }

        // Where git can record nothing, it can do no harm.
        found.repositories.retain(|(repository, _)| (self.lets_write)(&repository.own));
        for (repository, concerns) in &mut found.repositories {
            concerns.stale = stale(repository);
            for path in concerns.stale.clone() {
                self.add_left_behind(path, concerns);
            }
            concerns.unseen.extend(concerns.left_behind.iter().cloned());
            concerns.unseen.sort();
            concerns.unseen.dedup_by(|inner, outer| inner.starts_with(outer));
            concerns.missing.retain(|path| !concerns.unseen.contains(path));
        }
        found.repositories
    }

    fn add_left_behind(&self, path: PathBuf, concerns: &mut Concerns) {
        if (self.lets_write)(&path) || self.hidden.iter().any(|hidden| path.starts_with(hidden)) {
            return;
        }
        // A mount needs something to stand on. For a missing file, that is the protected folder around it.
        let around = self.read_only.iter().copied().find(|protected| path.starts_with(protected));
        let place = if Stamp::of(&path).is_some() { Some(&path) } else { around };
        match place.filter(|_| concerns.left_behind.len() < MOST_LEFT_BEHIND) {
            Some(place) => concerns.left_behind.push(place.clone()),
            None => concerns.beyond_help = Some(path),
        }
    }
}

/// The repositories whose work trees have these paths. Blocks on the file system.
pub(super) fn repositories_of(paths: &[PathBuf]) -> Vec<Repository> {
    let mut found = Found::default();
    for path in paths {
        found.concerns_for(path);
    }
    found.repositories.into_iter().map(|(repository, _)| repository).collect()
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
            let repository = Repository::around(folder)?;
            self.repositories.iter().position(|(known, _)| *known == repository).or_else(|| {
                self.repositories.push((repository, Concerns::default()));
                Some(self.repositories.len() - 1)
            })
        });
        Some(&mut self.repositories.get_mut(index?)?.1)
    }
}
