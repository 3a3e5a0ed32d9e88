//! The files as they would be after the sections so far. It changes nothing on disk.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use toolyard_core::Context;
use toolyard_disk::{ErrorKind, FilesRead, Fingerprint, MAX_FILE_BYTES, Transaction, open_regular};

use crate::target;

#[derive(Clone)]
pub(super) struct File {
    pub(super) bytes: Rc<[u8]>,
    pub(super) fingerprint: Fingerprint,
    /// The model has read or written all of it, so Write may replace it afterwards.
    pub(super) is_known: bool,
}

impl File {
    pub(super) fn new(bytes: &[u8], is_known: bool) -> Self {
        Self { bytes: bytes.into(), fingerprint: Fingerprint::of(bytes), is_known }
    }
}

pub(super) struct Tree<'a> {
    cx: &'a Context,
    /// `None` for a preview, which takes no lock.
    locked: Option<&'a Transaction>,
    /// What the patch has put at each path; `None` where it has taken a file away.
    pub(super) changed: BTreeMap<PathBuf, Option<File>>,
    /// Each file that was read from disk, with its content.
    pub(super) seen: Vec<(PathBuf, Fingerprint)>,
}

impl<'a> Tree<'a> {
    pub(super) fn new(locked: Option<&'a Transaction>, cx: &'a Context) -> Self {
        Self { cx, locked, changed: BTreeMap::new(), seen: Vec::new() }
    }

    pub(super) fn read(&mut self, path: &Path) -> Result<File, String> {
        if let Some(changed) = self.changed.get(path) {
            let gone = "An earlier part of this patch has moved or deleted it.";
            return changed.clone().ok_or(gone.to_owned());
        }
        let mut file = match self.locked.and_then(|locked| locked.content(path)) {
            Some(bytes) => File::new(bytes, false),
            None => File::new(&self.read_from_disk(path)?, false),
        };
        file.is_known = self.cx.extension::<FilesRead>().check(path, file.fingerprint).is_ok();
        self.seen.push((path.to_owned(), file.fingerprint));
        Ok(file)
    }

    fn read_from_disk(&self, path: &Path) -> Result<Vec<u8>, String> {
        let file = open_regular(path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => target::missing(path, self.cx),
            ErrorKind::Symlink if path.is_symlink() => {
                "It is a symbolic link, which a patch cannot move or delete. Use the shell.".into()
            }
            _ => error.to_string(),
        })?;
        let bytes = toolyard_disk::read_within_limit(&file).map_err(|error| error.to_string())?;
        let limit = MAX_FILE_BYTES >> 20;
        bytes.ok_or(format!("It is over the limit of {limit} MiB. Use the shell."))
    }

    /// Checks that a new file can go to `path`. If a folder is there that the patch has emptied,
    /// returns the folders that must be removed first, deepest first.
    pub(super) fn make_room(&self, path: &Path) -> Result<Vec<PathBuf>, String> {
        let taken = || {
            format!(
                "{} already exists. Choose another name. If it is a file, you can also update it, \
                 or delete it earlier in the patch.",
                target::shown(path, self.cx)
            )
        };
        if let Some(file) = path.ancestors().skip(1).find(|folder| self.has_file(folder)) {
            let file = target::shown(file, self.cx);
            return Err(format!("{file} is a file, not a folder. Check the path."));
        }
        let mut at_or_below = self.changed.iter().filter(|(other, _)| other.starts_with(path));
        if at_or_below.any(|(_, file)| file.is_some()) {
            return Err(taken());
        }
        if self.changed.contains_key(path) {
            return Ok(Vec::new());
        }
        match fs::symlink_metadata(path) {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(Vec::new()),
            Err(error) => Err(format!("{error}. Check the path.")),
            Ok(_) => self.emptied_folders(path).ok_or_else(taken),
        }
    }

    fn has_file(&self, path: &Path) -> bool {
        match self.changed.get(path) {
            Some(changed) => changed.is_some(),
            None => path.is_file(),
        }
    }

    /// `None` unless the patch has taken files from this folder, and all that it held.
    fn emptied_folders(&self, folder: &Path) -> Option<Vec<PathBuf>> {
        self.changed.keys().find(|path| path.starts_with(folder))?;
        let mut folders = Vec::new();
        for entry in fs::read_dir(folder).ok()? {
            let path = entry.ok()?.path();
            if !self.changed.contains_key(&path) {
                folders.extend(self.emptied_folders(&path)?);
            }
        }
        folders.push(folder.to_owned());
        Some(folders)
    }
}
