//! Decides which folders a search enters.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use ignore::DirEntry;
use toolyard_core::support::lock;

use crate::ignores::{Ignores, has_endless_ignore_file, is_version_control};
use crate::root::Root;

/// How far a pattern can reach.
#[derive(Clone, Default)]
pub(crate) struct Reach {
    /// The most path components beneath the root.
    pub(crate) depth: Option<usize>,
    /// Folders of these names are entered even if they are ignored.
    pub(crate) named: Vec<String>,
}

pub(crate) struct Gate {
    root: Arc<Root>,
    reach: Reach,
    /// Folders that the first pass has not entered and the second, without ignore files, must.
    detours: Mutex<BTreeSet<PathBuf>>,
}

impl Gate {
    pub(crate) fn new(root: Arc<Root>, reach: Reach) -> Self {
        Self { root, reach, detours: Mutex::default() }
    }

    pub(crate) fn admits(&self, entry: &DirEntry, ignores: Ignores) -> bool {
        if is_version_control(entry.file_name()) && !self.names(entry.path()) {
            return false;
        }
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        !is_folder || self.admits_folder(entry.path(), ignores)
    }

    pub(crate) fn admits_folder(&self, folder: &Path, ignores: Ignores) -> bool {
        if !self.may_enter(folder) {
            return false;
        }
        if ignores != Ignores::Off && has_endless_ignore_file(folder) {
            lock(&self.detours).insert(folder.to_owned());
            return false;
        }
        lock(&self.detours).remove(folder);
        true
    }

    /// Whether the pattern spells out this entry's name.
    pub(crate) fn names(&self, path: &Path) -> bool {
        self.reach.named.iter().any(|name| path.file_name().is_some_and(|own| own == name.as_str()))
    }

    pub(crate) fn may_enter(&self, folder: &Path) -> bool {
        let within = |depth| self.root.relative(folder).components().count() < depth;
        self.reach.depth.is_none_or(within) && !self.root.hides(folder, true)
    }

    /// Notes the named folders in `parent`. Those that are not ignored are then struck off again.
    pub(crate) fn expect_named_in(&self, parent: &Path) {
        for folder in self.reach.named.iter().map(|name| parent.join(name)) {
            // Asking by name would also find another letter case, where that is ignored.
            let is_real = || folder.canonicalize().is_ok_and(|real| real == folder);
            if folder.is_dir() && is_real() {
                self.expect_if_named(&folder);
            }
        }
    }

    pub(crate) fn expect_if_named(&self, folder: &Path) {
        if self.names(folder) && self.may_enter(folder) {
            lock(&self.detours).insert(folder.to_owned());
        }
    }

    pub(crate) fn take_detours(&self) -> Vec<PathBuf> {
        Vec::from_iter(std::mem::take(&mut *lock(&self.detours)))
    }
}
