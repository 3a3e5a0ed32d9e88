//! The index of one tree, and how it is kept in step with the disk.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolyard_journal::{Change, Detail, Journal, Kind, Stamp, Watches};

use super::content::{Chunk, Content};
use super::signatures::{Signature, Signatures, Slot};
use super::subject::{Subject, Unfollowed};
use crate::ignores::{RuleCache, is_source, is_version_control};
use crate::page::{Age, age_of};

/// About what a file or folder takes, here and in the journal, with a path of the usual length.
pub(super) const BYTES_PER_ENTRY: usize = 400;
/// A search takes in so many new paths itself. More are left to the builder, while it scans.
const MAX_NEW_PER_SEARCH: usize = 5_000;
/// Looking at so many entries for lack of events takes too little time to matter.
const MAX_CHEAP_SWEEP: usize = 1_000;

pub(super) struct Entry {
    /// How many parts its path has.
    pub(super) depth: usize,
    pub(super) is_version_control: bool,
    pub(super) kind: EntryKind,
}

pub(super) enum EntryKind {
    /// Its content is `None` until the builder has read it.
    File {
        age: Age,
        content: Option<Content<Slot>>,
    },
    Link,
    Folder {
        is_ignored: bool,
        /// The journal has entered it.
        is_followed: bool,
    },
}

pub(super) struct Tree {
    subject: Subject,
    pub(super) journal: Journal,
    /// What a walk would meet, and the ignored folders. A folder is followed by all that is in it.
    ///
    /// A file that changes gets a new key, so the address of a key stands for one version of it.
    entries: BTreeMap<Arc<Path>, Entry>,
    pub(super) signatures: Signatures,
    unfollowed: Unfollowed,
    /// The entries cannot be trusted until [`relist`](Self::relist) has run.
    pub(super) is_stale: bool,
    /// Another folder has taken the root's place, or none has.
    pub(super) is_lost: bool,
}

impl Tree {
    /// It starts stale.
    pub(super) fn open(subject: Subject, watches: Watches, max_entries: usize) -> Self {
        let journal =
            Journal::open_within(&subject.root, &mut subject.scope(), watches, max_entries);
        Self {
            subject,
            journal,
            entries: BTreeMap::new(),
            signatures: Signatures::default(),
            unfollowed: Unfollowed::default(),
            is_stale: true,
            is_lost: false,
        }
    }

    pub(super) fn listing_bytes(&self) -> usize {
        self.journal.entry_count() * BYTES_PER_ENTRY
    }

    pub(super) fn bytes(&self) -> usize {
        self.listing_bytes() + self.signatures.bytes()
    }

    /// Whether the entries of a folder are known, as are those of the folders that lead to it.
    pub(super) fn knows(&self, folder: &Path) -> bool {
        let kind = self.entries.get(folder).map(|entry| &entry.kind);
        let mut way = folder.ancestors().take_while(|step| step.starts_with(&self.subject.root));
        matches!(kind, Some(EntryKind::Folder { is_ignored: false, .. }))
            && way.all(|step| self.journal.knows(step))
    }

    pub(super) fn beneath(&self, folder: &Path) -> impl Iterator<Item = (&Arc<Path>, &Entry)> {
        let depth = folder.components().count();
        let after = self.entries.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
        after.take_while(move |(_, entry)| entry.depth > depth)
    }

    /// Whether it is quicker to catch up than to scan a folder. Without events, catching up looks at
    /// the whole tree, however small the folder is.
    pub(super) fn beats_a_scan(&self, folder: &Path, reads_files: bool) -> bool {
        let swept = self.journal.unwatched_count();
        // Reading a file takes several times as long as looking at it, and listing its name less.
        let break_even = if reads_files { swept / 4 } else { swept * 2 };
        swept <= MAX_CHEAP_SWEEP || self.beneath(folder).nth(break_even).is_some()
    }

    /// Takes in every change up to now, or else becomes stale.
    pub(super) fn catch_up(&mut self) {
        let subject = self.subject.clone();
        let changes = self.journal.changes(&mut subject.scope());
        let were_listed = self.forget(&changes);
        self.is_stale |= self.is_lost
            || changes.iter().any(may_alter_rules)
            || changes.iter().filter(|it| it.before.is_none()).count() > MAX_NEW_PER_SEARCH
            || !self.unfollowed.is_unchanged(&subject);
        if self.is_stale {
            return;
        }
        let mut rules = subject.rules();
        for (change, was_listed) in changes.into_iter().zip(were_listed) {
            let Some(stamp) = change.after else { continue };
            // Most changes are edits, for which no ignore file need be read.
            let is_edit = stamp.kind == Kind::File
                && change.before.is_some_and(|before| before.kind == Kind::File);
            let is_ignored = match is_edit {
                true => !was_listed,
                false => self.is_ignored(&mut rules, &change.path, stamp),
            };
            self.add(&change.path, stamp, is_ignored);
        }
    }

    /// Applies the ignore files to everything anew. Files that have not changed keep their signatures.
    pub(super) fn relist(&mut self) {
        let subject = self.subject.clone();
        let changes = self.journal.changes(&mut subject.scope());
        self.forget(&changes);
        let changes = self.journal.rescope(&mut subject.scope());
        self.forget(&changes);

        // These are read before the rules are, so that a change in between is noticed next time.
        self.unfollowed = Unfollowed::read(&subject, self.with_unfollowed_sources());
        let mut rules = subject.rules();
        let mut pending =
            Vec::from_iter(self.journal.stamp(&subject.root).map(|it| (subject.root.clone(), it)));
        // Added in their own order, the entries lie in that order in memory, and are quicker to walk.
        while let Some((path, stamp)) = pending.pop() {
            let mut inside: Vec<_> = self.journal.entries_of(&path).collect();
            inside.sort_unstable_by(|(one, _), (other, _)| other.as_os_str().cmp(one.as_os_str()));
            pending.extend(inside);
            let is_ignored = self.is_ignored(&mut rules, &path, stamp);
            if is_ignored || stamp.kind != Kind::File || !self.entries.contains_key(path.as_path())
            {
                self.remove(&path);
                self.add(&path, stamp, is_ignored);
            }
        }
        // Built in one go, the map's nodes are full, where adding in order leaves them half empty.
        self.entries = std::mem::take(&mut self.entries).into_iter().collect();
        self.is_stale = self.is_lost;
    }

    fn with_unfollowed_sources(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for (path, stamp) in self.journal.entries() {
            let Some(name) = path.file_name().filter(|name| is_source(name)) else { continue };
            if is_version_control(name) || stamp.kind == Kind::Link {
                folders.extend(path.parent().map(Path::to_owned));
            }
        }
        folders
    }

    /// Only the ignore files that the journal knows count. One that has come since might go again
    /// before the journal next looks, and so never be reported.
    fn is_ignored(&self, rules: &mut RuleCache<'_>, path: &Path, stamp: Stamp) -> bool {
        let may_have = |folder: &Path, name: &str| {
            !self.journal.knows(folder) || self.journal.stamp(&folder.join(name)).is_some()
        };
        path != self.subject.root && rules.ignores(path, stamp.kind == Kind::Folder, &may_have)
    }

    /// Removes the entries that have changed, and says for each change whether there was one.
    fn forget(&mut self, changes: &[Change]) -> Vec<bool> {
        self.is_lost |= changes.iter().any(|change| change.path == self.subject.root);
        changes.iter().map(|change| self.remove(&change.path)).collect()
    }

    fn remove(&mut self, path: &Path) -> bool {
        let Some(entry) = self.entries.remove(path) else { return false };
        if let EntryKind::File { content: Some(Content::Text(chunks)), .. } = entry.kind {
            chunks.iter().for_each(|chunk| self.signatures.remove(chunk.signature));
        }
        true
    }

    fn add(&mut self, path: &Path, stamp: Stamp, is_ignored: bool) {
        let kind = match stamp.kind {
            Kind::Folder => {
                let is_followed = self.journal.detail(path) == Detail::Files;
                EntryKind::Folder { is_ignored, is_followed }
            }
            _ if is_ignored => return,
            Kind::File => EntryKind::File { age: age_of(stamp.modified.into()), content: None },
            Kind::Link => EntryKind::Link,
            _ => return,
        };
        let is_version_control = path.file_name().is_some_and(is_version_control);
        let entry = Entry { depth: path.components().count(), is_version_control, kind };
        self.entries.insert(path.into(), entry);
    }

    /// Keeps what was read from the file with this key, unless the file has changed since. `read` is
    /// the stamp of what was opened. Returns false if it would take the tree past `max_bytes`.
    pub(super) fn store(
        &mut self,
        key: &Arc<Path>,
        read: Option<Stamp>,
        content: Content<Signature>,
        max_bytes: usize,
    ) -> bool {
        let is_current = self.entries.get_key_value(key).is_some_and(|it| Arc::ptr_eq(it.0, key));
        // A folder may have been swapped for another and back, which leaves nothing to report.
        let is_another =
            |read: Stamp| self.journal.stamp(key).is_none_or(|it| !it.is_same_entry(&read));
        if !is_current || read.is_some_and(is_another) {
            return true;
        }
        let stored = match content {
            Content::Binary => Content::Binary,
            Content::Unusual => Content::Unusual,
            Content::Text(chunks) => match self.store_chunks(&chunks, max_bytes) {
                Some(stored) => Content::Text(stored),
                None => return false,
            },
        };
        if let Some(Entry { kind: EntryKind::File { content, .. }, .. }) = self.entries.get_mut(key)
        {
            *content = Some(stored);
        }
        true
    }

    fn store_chunks(
        &mut self,
        chunks: &[Chunk<Signature>],
        max_bytes: usize,
    ) -> Option<Box<[Chunk<Slot>]>> {
        let max_bytes = max_bytes.saturating_sub(self.listing_bytes());
        let mut stored: Vec<Chunk<Slot>> = Vec::with_capacity(chunks.len());
        for chunk in chunks {
            let Some(slot) = self.signatures.insert(&chunk.signature, max_bytes) else {
                stored.iter().for_each(|chunk| self.signatures.remove(chunk.signature));
                return None;
            };
            stored.push(Chunk { signature: slot, place: chunk.place.clone() });
        }
        Some(stored.into())
    }
}

/// A folder's new mode or owner counts too, since it decides which ignore files can be read.
fn may_alter_rules(change: &Change) -> bool {
    let is_same_folder = match (change.before, change.after) {
        (Some(before), Some(after)) => after.kind == Kind::Folder && after.is_same_entry(&before),
        _ => false,
    };
    is_same_folder || change.path.file_name().is_some_and(is_source)
}
