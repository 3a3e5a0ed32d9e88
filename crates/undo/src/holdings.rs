//! For each entry of a working directory, where its present content can be had.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use gix::ObjectId;
use toolyard_disk::observer::{Holds, read_whole};
use toolyard_disk::{Fingerprint, MAX_FILE_BYTES};
use toolyard_journal::{Kind, Stamp};

use crate::copies::Copies;
use crate::git::{Loan, Storage};
use crate::scope::Scope;

/// With no more than this to borrow, everything is copied. The files then come back even if the
/// command has also removed `.git`. The same goes for the blobs that are in no pack: they may be the
/// only copy of recent work, and unlike an open pack they are lost when they are removed.
const WORTH_BORROWING: u64 = 8 << 20;
/// A file up to this size is copied without asking whether it is ignored.
const TINY_FILE_BYTES: u64 = 16 << 10;
const IGNORED_FILE_BYTES: u64 = 4 << 20;
const ALL_IGNORED_BYTES: u64 = 64 << 20;

enum Held {
    /// `ignored_bytes` is its size if it counts as ignored, and otherwise zero.
    Copied {
        content: Fingerprint,
        ignored_bytes: u64,
    },
    Borrowed(ObjectId),
    Link(PathBuf),
}

#[derive(Default)]
pub(crate) struct Holdings {
    /// By path. An `OsString` is quicker to hash than a `PathBuf`.
    held: HashMap<OsString, Held>,
    ignored_bytes: u64,
}

impl Holdings {
    /// Takes in the entries of a tree that has just been listed.
    pub(crate) fn fill(
        &mut self,
        root: &Path,
        mut entries: Vec<(PathBuf, Stamp)>,
        scope: &mut Scope,
        copies: &mut Copies,
    ) {
        self.borrow(root, &mut entries, scope);
        entries.sort_by_key(|(_, stamp)| stamp.size);
        for (path, stamp) in entries {
            if stamp.kind != Kind::File || copies.has_ample_room_for(stamp.size) {
                self.take_in(&path, &stamp, scope, copies);
            }
        }
    }

    /// Takes out of `entries` those that git has byte for byte.
    fn borrow(&mut self, root: &Path, entries: &mut Vec<(PathBuf, Stamp)>, scope: &Scope) {
        let mut in_repositories = vec![Vec::new(); scope.repositories.len()];
        let mut attribute_files =
            Vec::from_iter(root.ancestors().skip(1).map(|it| it.join(".gitattributes")));
        for (number, (path, stamp)) in entries.iter().enumerate() {
            if path.file_name().is_some_and(|name| name == ".gitattributes") {
                attribute_files.push(path.clone());
            }
            if stamp.kind == Kind::File
                && stamp.size <= MAX_FILE_BYTES
                && let Some(index) = scope.repository_index(path)
                && let Some(blob) = scope.repositories[index].blob_of(path, stamp)
            {
                in_repositories[index].push((number, Loan { path, blob, size: stamp.size }));
            }
        }
        if in_repositories.iter().flatten().map(|(_, loan)| loan.size).sum::<u64>()
            <= WORTH_BORROWING
        {
            return;
        }

        let mut is_borrowed = vec![false; entries.len()];
        self.held.reserve(entries.len());
        for (repository, mut files) in scope.repositories.iter().zip(in_repositories) {
            let converted = repository.converted(&attribute_files, std::env::home_dir().as_deref());
            files.retain(|(_, Loan { path, .. })| {
                !converted
                    .iter()
                    .any(|it| path.starts_with(it.path()) && !it.matched(path, false).is_none())
            });
            let (numbers, loans): (Vec<_>, Vec<_>) = files.into_iter().unzip();
            let storages = repository.storages(&loans);
            let loose = loans.iter().zip(&storages).filter(|(_, it)| **it == Some(Storage::Loose));
            let lends_loose = loose.map(|(loan, _)| loan.size).sum::<u64>() > WORTH_BORROWING;
            for ((number, loan), storage) in numbers.into_iter().zip(loans).zip(storages) {
                if storage.is_some_and(|storage| storage == Storage::Packed || lends_loose) {
                    is_borrowed[number] = true;
                    self.held.insert(loan.path.into(), Held::Borrowed(loan.blob));
                }
            }
        }
        let mut is_borrowed = is_borrowed.into_iter();
        entries.retain(|_| is_borrowed.next() == Some(false));
    }

    /// Keeps what a file or link holds now, if it may. The path must not be held already.
    pub(crate) fn take_in(
        &mut self,
        path: &Path,
        stamp: &Stamp,
        scope: &mut Scope,
        copies: &mut Copies,
    ) -> Holds {
        let held = match stamp.kind {
            Kind::Link => path.read_link().ok().map(Held::Link),
            Kind::File => self.copy(path, stamp, scope, copies),
            _ => None,
        };
        let holds = match &held {
            Some(Held::Copied { content, .. }) => Holds::Content(*content),
            Some(Held::Link(target)) => Holds::Target(target.clone()),
            _ => Holds::Unknown,
        };
        self.held.extend(held.map(|held| (path.into(), held)));
        holds
    }

    fn copy(
        &mut self,
        path: &Path,
        stamp: &Stamp,
        scope: &mut Scope,
        copies: &mut Copies,
    ) -> Option<Held> {
        if stamp.size > MAX_FILE_BYTES || !copies.has_room_for(stamp.size) {
            return None;
        }
        let is_ignored = stamp.size > TINY_FILE_BYTES && scope.is_ignored_file(path);
        let ignored_bytes = if is_ignored { stamp.size } else { 0 };
        if ignored_bytes > IGNORED_FILE_BYTES
            || self.ignored_bytes + ignored_bytes > ALL_IGNORED_BYTES
        {
            return None;
        }
        let content = copies.add(&read_whole(path).ok()?).ok()?;
        self.ignored_bytes += ignored_bytes;
        Some(Held::Copied { content, ignored_bytes })
    }

    /// What was kept of a path, with the bytes if it was a file.
    pub(crate) fn fetch(
        &self,
        path: &Path,
        scope: &Scope,
        copies: &Copies,
    ) -> (Holds, Option<Vec<u8>>) {
        let found = match self.held.get(path.as_os_str()) {
            Some(Held::Link(target)) => return (Holds::Target(target.clone()), None),
            Some(Held::Copied { content, .. }) => {
                copies.read(*content).map(|bytes| (*content, bytes))
            }
            Some(Held::Borrowed(blob)) => {
                // A repository that has been moved is known as another one.
                let bytes = scope.repositories.iter().find_map(|it| it.read_blob(*blob));
                bytes.map(|bytes| (Fingerprint::of(&bytes), bytes))
            }
            None => None,
        };
        match found {
            Some((content, bytes)) => (Holds::Content(content), Some(bytes)),
            None => (Holds::Unknown, None),
        }
    }

    pub(crate) fn release(&mut self, path: &Path, copies: &mut Copies) {
        if let Some(Held::Copied { content, ignored_bytes }) = self.held.remove(path.as_os_str()) {
            copies.release(content);
            self.ignored_bytes -= ignored_bytes;
        }
    }

    pub(crate) fn has(&self, path: &Path) -> bool {
        self.held.contains_key(path.as_os_str())
    }

    pub(crate) fn is_borrowed(&self, path: &Path) -> bool {
        matches!(self.held.get(path.as_os_str()), Some(Held::Borrowed(_)))
    }
}
