//! What an index is of: a tree, as one set of ignore files leaves it.

use std::path::{Path, PathBuf};

use toolyard_journal::{Detail, shows_every_write};

use crate::ignores::{
    Ignores, RuleCache, SOURCES, excludes_file, global_excludes_file, is_version_control, on_disk,
};
use crate::walk::Walk;

#[derive(Clone)]
pub(super) struct Subject {
    pub(super) root: PathBuf,
    ignores: Ignores,
    /// Where the user's global excludes start from.
    cwd: PathBuf,
}

impl Subject {
    pub(super) fn of(walk: &Walk) -> Self {
        Self { root: walk.root.path.clone(), ignores: walk.ignores, cwd: walk.root.cwd.clone() }
    }

    /// Whether its index lists just what a walk of `inner` would meet there.
    pub(super) fn covers(&self, inner: &Self) -> bool {
        inner.root.starts_with(&self.root)
            && self.ignores == inner.ignores
            && (self.cwd == inner.cwd || !self.depends_on_cwd())
    }

    /// Whether one of the global excludes has a slash that ties it to the working directory.
    fn depends_on_cwd(&self) -> bool {
        let excludes = self.global_excludes().unwrap_or_default();
        let excludes = String::from_utf8_lossy(&excludes);
        excludes.lines().any(|rule| rule.trim_end().trim_end_matches('/').contains('/'))
    }

    fn global_excludes(&self) -> Option<Vec<u8>> {
        content(&(self.ignores == Ignores::LocalAndGlobal).then(global_excludes_file)??)
    }

    pub(super) fn rules(&self) -> RuleCache<'_> {
        RuleCache::new(self.ignores, &self.cwd)
    }

    /// The journal follows only folders that searches usually enter. They walk the others on disk.
    pub(super) fn scope(&self) -> impl FnMut(&Path) -> Detail {
        let mut rules = self.rules();
        move |folder| {
            let is_followed = !folder.file_name().is_some_and(is_version_control)
                && !rules.ignores(folder, true, &on_disk)
                && shows_every_write(folder);
            if is_followed { Detail::Files } else { Detail::Nothing }
        }
    }
}

/// The sources of ignore rules that the journal cannot follow: those above the tree, inside a
/// repository's own folder, behind a link, and the user's global excludes. Each search reads them.
#[derive(Default)]
pub(super) struct Unfollowed {
    folders: Vec<PathBuf>,
    contents: Vec<Option<Vec<u8>>>,
}

impl Unfollowed {
    /// `folders` are those in the tree that are repositories, or have a link for an ignore file.
    pub(super) fn read(subject: &Subject, mut folders: Vec<PathBuf>) -> Self {
        folders.extend(subject.root.ancestors().skip(1).map(Path::to_owned));
        if subject.ignores == Ignores::Off {
            folders.clear();
        }
        Self { contents: contents(subject, &folders), folders }
    }

    pub(super) fn is_unchanged(&self, subject: &Subject) -> bool {
        self.contents == contents(subject, &self.folders)
    }
}

fn contents(subject: &Subject, folders: &[PathBuf]) -> Vec<Option<Vec<u8>>> {
    let mut contents = vec![subject.global_excludes()];
    for folder in folders {
        contents.extend(SOURCES.map(|name| content(&folder.join(name))));
        contents.push(excludes_file(folder).and_then(|file| content(&file)));
    }
    contents
}

/// `None` if nothing is there, and empty for what is not a file that can be read.
fn content(path: &Path) -> Option<Vec<u8>> {
    let is_file = path.metadata().ok()?.is_file();
    Some(if is_file { std::fs::read(path).unwrap_or_default() } else { Vec::new() })
}
