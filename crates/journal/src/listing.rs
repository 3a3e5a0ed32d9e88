//! Brings a journal up to date with the disk, and notes each difference.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::{Change, Detail, Folder, Journal, Kind, MAX_DEPTH, Scope, Stamp};

/// Whether to list a folder again that seems to be the same one as before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    Shallow,
    Deep,
}

pub(crate) struct Look<'a, 'scope> {
    pub(crate) journal: &'a mut Journal,
    pub(crate) scope: &'a mut Scope<'scope>,
    /// `None` if nobody wants to know, as in the first listing.
    pub(crate) changes: Option<BTreeMap<PathBuf, Change>>,
}

impl Look<'_, '_> {
    pub(crate) fn into_changes(self) -> Vec<Change> {
        let changes = self.changes.unwrap_or_default().into_values();
        changes.filter(|change| change.before.is_some() || change.after.is_some()).collect()
    }

    pub(crate) fn at_root(&mut self, depth: Depth) {
        let root = self.journal.root.clone();
        self.at(&root, depth);
    }

    /// Looks at the paths that events have named.
    pub(crate) fn at_named(&mut self, named: &BTreeSet<PathBuf>) {
        // First, because an outline that has also been moved is forgotten below.
        for path in named {
            if let Some(top) = self.outline_around(path) {
                self.note_inside(&top);
            }
        }
        let mut listed: Option<&Path> = None;
        for path in named {
            // The paths are sorted, so a folder is followed by all that its listing has dealt with.
            match listed.filter(|folder| path.starts_with(folder)) {
                Some(folder) if is_out_of_reach(path) => self.note_inside(folder),
                Some(_) => {}
                None => {
                    self.at(path, Depth::Deep);
                    listed = Some(path);
                }
            }
            // A write through a memory map need not change the file's times.
            if let Some(stamp) = self.journal.stamp(path)
                && stamp.kind == Kind::File
            {
                self.note(path, Some(stamp), Some(stamp));
            }
        }
        self.at_other_spellings();
    }

    /// Where a folder ignores case, an entry answers to several names, and an event may use any of
    /// them. It would then seem new. Only a listing gives its true name.
    fn at_other_spellings(&mut self) {
        let changes = self.changes.iter().flat_map(BTreeMap::values);
        let new = changes.filter(|change| change.before.is_none() && change.after.is_some());
        let folders: BTreeSet<_> =
            new.filter_map(|it| Some(it.path.parent()?.to_owned())).collect();
        for path in folders {
            let Some(folder) = self.journal.folders.get(&path) else { continue };
            let mut seen = HashSet::new();
            let mut with_one_name = folder.entries.values().filter(|it| !it.has_other_names);
            if with_one_name.any(|stamp| !seen.insert((stamp.device, stamp.inode))) {
                self.list(&path, Depth::Shallow);
            }
        }
    }

    pub(crate) fn at_unwatched(&mut self) {
        for folder in self.journal.unwatched.clone() {
            self.list(&folder, Depth::Shallow);
        }
    }

    /// Looks at every file that has several names.
    pub(crate) fn at_linked(&mut self) {
        let mut paths = self.journal.linked.clone();
        // Linking to a file gives no event for its first name, so that has to be sought.
        let changed = self.changes.iter().flat_map(BTreeMap::values);
        let linked = changed.filter_map(|change| change.after).filter(|it| it.has_other_names);
        let inodes: HashSet<_> = linked.map(|stamp| stamp.inode).collect();
        if !inodes.is_empty() {
            for (path, folder) in &self.journal.folders {
                let found = folder.entries.iter().filter(|(_, it)| inodes.contains(&it.inode));
                paths.extend(found.map(|(name, _)| path.join(name)));
            }
        }
        for path in paths {
            self.at(&path, Depth::Shallow);
        }
    }

    fn at(&mut self, path: &Path, depth: Depth) {
        let now = Stamp::at(path);
        let before = if path == self.journal.root {
            std::mem::replace(&mut self.journal.root_stamp, now)
        } else {
            let folder = path.parent().and_then(|parent| self.journal.folders.get_mut(parent));
            let Some((folder, name)) = folder.zip(path.file_name()) else { return };
            let is_outline = folder.outline_of.is_some();
            match now.filter(|now| !is_outline || now.kind == Kind::Folder) {
                Some(now) => folder.entries.insert(name.to_owned(), now),
                None => folder.entries.remove(name),
            }
        };
        self.compare(path, before, self.journal.stamp(path), depth);
    }

    /// Deals with one entry, whose new stamp is already in the journal.
    fn compare(&mut self, path: &Path, before: Option<Stamp>, now: Option<Stamp>, depth: Depth) {
        let journal = &mut *self.journal;
        journal.entry_count += usize::from(now.is_some());
        journal.entry_count -= usize::from(before.is_some());
        if now.is_some_and(|now| now.has_other_names) {
            journal.linked.insert(path.to_owned());
        } else if before.is_some_and(|before| before.has_other_names) {
            journal.linked.remove(path);
        }
        let differs = match (before, now) {
            (Some(before), Some(now)) => before.may_differ_from(&now),
            (before, now) => before.is_some() || now.is_some(),
        };
        if differs {
            self.note(path, before, now);
        }

        let folder = |stamp: Option<Stamp>| stamp.filter(|stamp| stamp.kind == Kind::Folder);
        match (folder(before), folder(now)) {
            (Some(before), Some(now)) if before.is_same_entry(&now) => {
                // With another mode, it may have become readable.
                if differs || depth == Depth::Deep {
                    self.list(path, Depth::Deep);
                }
            }
            (before, now) => {
                if before.is_some() {
                    self.leave(path);
                }
                if now.is_some() {
                    self.enter(path);
                }
            }
        }
    }

    pub(crate) fn enter(&mut self, path: &Path) {
        let outline_of = match self.outline_around(path) {
            Some(top) => Some(top),
            None if path == self.journal.root => None,
            None => match (self.scope)(path) {
                Detail::Files => None,
                Detail::Outline => Some(path.to_owned()),
                Detail::Nothing => return,
            },
        };
        if path.components().count() > self.journal.root.components().count() + MAX_DEPTH {
            self.journal.beyond_limit.insert(path.to_owned());
            return;
        }
        self.journal.folders.insert(path.to_owned(), Folder { outline_of, ..Folder::default() });
        self.list(path, Depth::Deep);
    }

    /// Forgets what is beneath a folder, and notes it as gone.
    pub(crate) fn leave(&mut self, path: &Path) {
        self.journal.beyond_limit.remove(path);
        let Some(folder) = self.journal.folders.get_mut(path) else { return };
        if let Some(watch) = folder.watch {
            self.journal.events.unwatch(watch, path);
        }
        for (name, before) in std::mem::take(&mut folder.entries) {
            self.compare(&path.join(name), Some(before), None, Depth::Shallow);
        }
        self.journal.folders.remove(path);
        self.journal.unwatched.remove(path);
    }

    fn list(&mut self, path: &Path, depth: Depth) {
        let Some(own) = Stamp::at(path).filter(|own| own.kind == Kind::Folder) else { return };
        let was_unread = self.journal.folders.get(path).is_some_and(|folder| folder.is_unread);
        let depth = if was_unread { Depth::Deep } else { depth };
        // The watch comes first, so that no change falls between it and the listing.
        if depth == Depth::Deep {
            self.watch(path, own);
        }
        let Some(folder) = self.journal.folders.get_mut(path) else { return };
        let earlier = folder.listed_as.replace(own);
        let outline_of = folder.outline_of.clone();
        if let Some((top, earlier)) = outline_of.as_ref().zip(earlier) {
            if earlier.modified != own.modified {
                self.note_inside(top);
            } else if depth == Depth::Shallow && !earlier.is_fresh {
                return;
            }
        }

        // A folder that is already followed may grow past the limit, since its entries are known.
        let room = match earlier {
            Some(_) => usize::MAX,
            None => self.journal.max_entries.saturating_sub(self.journal.entry_count),
        };
        let entries = read_entries(path, outline_of.is_some(), room);
        if let Some(folder) = self.journal.folders.get_mut(path) {
            folder.is_unread = entries.is_err();
        }
        // Until it can be read, its entries are taken to be as they were.
        let Ok(entries) = entries else {
            self.journal.unwatched.insert(path.to_owned());
            return;
        };
        if entries.len() > room {
            self.leave(path);
            self.journal.beyond_limit.insert(path.to_owned());
            return;
        }
        self.replace_entries(path, entries, depth);
    }

    fn replace_entries(&mut self, path: &Path, entries: HashMap<OsString, Stamp>, depth: Depth) {
        let Some(folder) = self.journal.folders.get_mut(path) else { return };
        let mut old = std::mem::take(&mut folder.entries);
        let mut pairs = Vec::new();
        for (name, now) in &entries {
            let before = old.remove(name);
            // Most entries are plain files that are as they were, or that nobody asks about.
            let is_plain = now.kind == Kind::File && !now.has_other_names;
            match before {
                Some(before) if is_plain && !before.may_differ_from(now) => {}
                None if is_plain && self.changes.is_none() => self.journal.entry_count += 1,
                _ => pairs.push((path.join(name), before, Some(*now))),
            }
        }
        folder.entries = entries;
        for (name, before) in old {
            self.compare(&path.join(name), Some(before), None, depth);
        }
        for (entry, before, now) in pairs {
            self.compare(&entry, before, now, depth);
        }
    }

    fn watch(&mut self, path: &Path, own: Stamp) {
        let journal = &mut *self.journal;
        let Some(folder) = journal.folders.get_mut(path) else { return };
        let watch = journal.events.watch(path, own.device);
        if let Some(earlier) = folder.watch.filter(|earlier| Some(*earlier) != watch) {
            journal.events.unwatch(earlier, path);
        }
        folder.watch = watch;
        if watch.is_some() {
            journal.unwatched.remove(path);
        } else {
            journal.unwatched.insert(path.to_owned());
        }
    }

    /// The top of the outline that has this entry inside it.
    fn outline_around(&self, path: &Path) -> Option<PathBuf> {
        self.journal.folders.get(path.parent()?)?.outline_of.clone()
    }

    fn note(&mut self, path: &Path, before: Option<Stamp>, after: Option<Stamp>) {
        if self.changes.is_none() || self.outline_around(path).is_some() {
            return;
        }
        let first = Change { path: path.to_owned(), before, after, is_inside: false };
        if let Some(changes) = &mut self.changes {
            changes.entry(path.to_owned()).or_insert(first).after = after;
        }
    }

    fn note_inside(&mut self, top: &Path) {
        let stamp = self.journal.stamp(top);
        self.note(top, stamp, stamp);
        if let Some(change) = self.changes.as_mut().and_then(|changes| changes.get_mut(top)) {
            change.is_inside = true;
        }
    }
}

fn is_out_of_reach(path: &Path) -> bool {
    path.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
}

/// Stops once it has more than `room`.
fn read_entries(
    folder: &Path,
    only_folders: bool,
    room: usize,
) -> io::Result<HashMap<OsString, Stamp>> {
    let now = SystemTime::now();
    let mut entries = HashMap::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        if only_folders && entry.file_type().is_ok_and(|kind| !kind.is_dir()) {
            continue;
        }
        match entry.metadata() {
            Ok(metadata) => entries.insert(entry.file_name(), Stamp::of(&metadata, now)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            Err(error) => return Err(error),
        };
        if entries.len() > room {
            break;
        }
    }
    Ok(entries)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    /// Where case is ignored, the old name would still answer, and so be kept as it is here.
    #[test]
    fn an_entry_that_seems_to_have_two_names_gets_its_folder_listed() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let [old, new] = ["a", "A"].map(|name| folder.path().join(name));
        std::fs::write(&old, "text")?;
        let scope = &mut |_: &Path| Detail::Files;
        let mut journal = Journal::open_within(folder.path(), scope, crate::Watches::new(0), 10);
        std::fs::rename(&old, &new)?;

        let mut look = Look { journal: &mut journal, scope, changes: Some(BTreeMap::new()) };
        look.at_named(&BTreeSet::from([new]));

        assert!(look.changes.unwrap_or_default()[&old].after.is_none());
        Ok(())
    }
}
