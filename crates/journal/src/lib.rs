//! Says which paths beneath a folder have changed, with no delay.
//!
//! A [`Journal`] lists a tree once. Each call of [`Journal::changes`] then returns what has changed
//! since the call before. It includes every ordinary write that has finished by then, whoever made
//! it, so there is nothing to wait for.
//!
//! ```
//! use toolyard_journal::{Detail, Journal};
//! # let folder = tempfile::tempdir()?;
//! # let root = folder.path().canonicalize()?;
//! let mut everything = |_: &std::path::Path| Detail::Files;
//! let mut journal = Journal::open(&root, &mut everything);
//!
//! std::fs::write(root.join("notes.txt"), "text")?;
//!
//! let changes = journal.changes(&mut everything);
//! assert_eq!(changes[0].path, root.join("notes.txt"));
//! assert!(changes[0].before.is_none());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! On Linux it reads the kernel's events (inotify), so asking costs only as much as has changed.
//! Where there are none to be had it lists the folders again, which is slower and as right: on
//! other systems, on network file systems, when the queue of events has overflowed, and beyond its
//! share of the user's [`Watches`]. Everything here blocks on the file system.
//!
//! # What events do not show
//!
//! - A write through a memory map, until it is unmapped.
//! - A write through a hard link that the journal has never seen: one that was made outside the
//!   folders that it follows after the file was listed, or was made and removed between two calls.
//! - A file system that is mounted on a folder after it was listed.
//! - A write that goes round a mount: to the source of a file that is mounted by itself, or to a
//!   layer of an overlay. A folder that is mounted twice in the tree is followed at one place only.
//!
//! Such a change is reported when its folder is next listed.

mod events;
mod file_systems;
mod listing;
mod stamp;
mod watches;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use self::events::{Events, Watch};
pub use self::file_systems::shows_every_write;
use self::listing::{Depth, Look};
pub use self::stamp::{Kind, Stamp};
pub use self::watches::Watches;

/// A journal remembers so many files and folders, unless it is given a limit. Folders beyond them
/// are not entered.
pub const MAX_ENTRIES: usize = 500_000;
/// Nor are folders that lie deeper than this beneath the root. Each level takes room on the stack.
const MAX_DEPTH: usize = 200;

/// How closely a journal follows a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Detail {
    /// Each change to an entry is reported.
    Files,
    /// Any change beneath the folder is reported as one [`Change`] of the folder itself. It is cheap
    /// for a large tree. Where folders are listed again, a write to an existing file goes unseen.
    Outline,
    /// The folder is not entered.
    Nothing,
}

/// Chooses the [`Detail`] of a folder, when the journal first meets it in a folder that it follows
/// file by file.
pub type Scope<'a> = dyn FnMut(&Path) -> Detail + 'a;

/// A path that has changed. A file may also be named if it only might have, since its times are
/// too coarse to tell.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Change {
    /// The path, beneath the root or the root itself.
    pub path: PathBuf,
    /// What was there; `None` if nothing was.
    pub before: Option<Stamp>,
    /// What is there now.
    pub after: Option<Stamp>,
    /// Something changed in this folder that is not reported by itself: the folder is followed in
    /// [outline](Detail::Outline), or it has been closed to this user.
    pub is_inside: bool,
}

/// What is beneath one folder, and a way to learn what has changed there.
#[derive(Debug)]
pub struct Journal {
    root: PathBuf,
    root_stamp: Option<Stamp>,
    /// Those that were entered.
    folders: HashMap<PathBuf, Folder>,
    /// Those that give no events or could not be read, and so are listed again each time.
    unwatched: BTreeSet<PathBuf>,
    /// The files with several names. A write through another name gives no event here.
    linked: BTreeSet<PathBuf>,
    /// The folders that were not entered for lack of room, or for their depth.
    beyond_limit: BTreeSet<PathBuf>,
    entry_count: usize,
    max_entries: usize,
    events: Events,
}

#[derive(Debug, Default)]
struct Folder {
    /// In outline, only the folders among them.
    entries: HashMap<OsString, Stamp>,
    /// The folder that its changes are reported as, if it is followed in outline.
    outline_of: Option<PathBuf>,
    /// Its own, when it was last listed.
    listed_as: Option<Stamp>,
    watch: Option<Watch>,
    /// The last try to list it failed, so its entries may be out of date.
    is_unread: bool,
}

impl Journal {
    /// Lists the tree at a real path. It follows no link, and passes over what it may not read.
    pub fn open(root: &Path, scope: &mut Scope<'_>) -> Self {
        // The user's editor needs watches too.
        let watches = Watches::new(Watches::users_limit() / 4);
        Self::open_within(root, scope, watches, MAX_ENTRIES)
    }

    /// As [`open`](Self::open), with limits in place of a quarter of the user's watches and
    /// [`MAX_ENTRIES`].
    pub fn open_within(
        root: &Path,
        scope: &mut Scope<'_>,
        watches: Watches,
        max_entries: usize,
    ) -> Self {
        let mut journal = Self {
            root: root.to_owned(),
            root_stamp: None,
            folders: HashMap::new(),
            unwatched: BTreeSet::new(),
            linked: BTreeSet::new(),
            beyond_limit: BTreeSet::new(),
            entry_count: 0,
            max_entries,
            events: Events::new(watches),
        };
        Look { journal: &mut journal, scope, changes: None }.at_root(Depth::Deep);
        journal
    }

    /// What has changed since the last call, or since it was opened. A folder comes before its
    /// entries, and a move is a removal and a creation of everything that moved.
    pub fn changes(&mut self, scope: &mut Scope<'_>) -> Vec<Change> {
        let named = self.events.take();
        let mut look = Look { journal: self, scope, changes: Some(BTreeMap::new()) };
        match named {
            Some(named) => {
                look.at_root(Depth::Shallow);
                look.at_named(&named);
                look.at_unwatched();
            }
            None => look.at_root(Depth::Deep),
        }
        look.at_linked();
        look.into_changes()
    }

    /// Asks the scope about every folder again, and enters or leaves those for which its answer is
    /// new. Their entries are returned as created or removed.
    pub fn rescope(&mut self, scope: &mut Scope<'_>) -> Vec<Change> {
        let folders = self.entries().filter(|(_, stamp)| stamp.kind == Kind::Folder);
        let folders: BTreeSet<_> = folders.map(|(path, _)| path).collect();
        let mut look = Look { journal: self, scope, changes: Some(BTreeMap::new()) };
        for folder in folders {
            // A folder above it may just have been left.
            if look.journal.stamp(&folder).is_some()
                && (look.scope)(&folder) != look.journal.detail(&folder)
            {
                look.leave(&folder);
                look.enter(&folder);
            }
        }
        look.into_changes()
    }

    /// Whether it follows a folder file by file, and could read it when it last looked.
    pub fn knows(&self, folder: &Path) -> bool {
        self.folders.get(folder).is_some_and(|it| it.outline_of.is_none() && !it.is_unread)
    }

    /// Whether it has entered a folder, but could not read it when it last looked.
    pub fn has_failed_to_read(&self, folder: &Path) -> bool {
        // That set is usually empty, which makes this quick to ask of every folder.
        self.unwatched.contains(folder) && self.folders.get(folder).is_some_and(|it| it.is_unread)
    }

    /// How many files and folders it remembers.
    pub fn entry_count(&self) -> usize {
        self.entry_count
    }

    /// How many of those give no events, so that each call of [`changes`](Self::changes) looks at them.
    pub fn unwatched_count(&self) -> usize {
        let folders = self.unwatched.iter().filter_map(|path| self.folders.get(path));
        self.linked.len() + folders.map(|folder| folder.entries.len()).sum::<usize>()
    }

    /// What was at a path when the journal last looked. Of an outline it knows only the folders.
    pub fn stamp(&self, path: &Path) -> Option<Stamp> {
        if path == self.root {
            return self.root_stamp;
        }
        self.folders.get(path.parent()?)?.entries.get(path.file_name()?).copied()
    }

    /// Each entry of the folders that it follows file by file, in no order.
    pub fn entries(&self) -> impl Iterator<Item = (PathBuf, Stamp)> {
        self.folders.keys().flat_map(|folder| self.entries_of(folder))
    }

    /// Each entry of one such folder, in no order.
    pub fn entries_of(&self, folder: &Path) -> impl Iterator<Item = (PathBuf, Stamp)> {
        let detailed = self.folders.get(folder).filter(|it| it.outline_of.is_none());
        let entries = detailed.into_iter().flat_map(|it| &it.entries);
        entries.map(|(name, stamp)| (folder.join(name), *stamp))
    }

    /// How closely it follows the entries of a folder.
    pub fn detail(&self, folder: &Path) -> Detail {
        match self.folders.get(folder) {
            Some(Folder { outline_of: None, .. }) => Detail::Files,
            Some(_) => Detail::Outline,
            None => Detail::Nothing,
        }
    }

    /// Follows a folder beneath the root only in outline from now on, as when it has grown large.
    pub fn reduce_to_outline(&mut self, folder: &Path) {
        if self.detail(folder) == Detail::Files && folder != self.root {
            let mut look = Look { journal: self, scope: &mut |_| Detail::Outline, changes: None };
            look.leave(folder);
            look.enter(folder);
        }
    }

    /// The folders that it has not entered because of its limit on entries, or because they lie
    /// more than 200 levels deep.
    pub fn beyond_limit(&self) -> impl Iterator<Item = &Path> {
        self.beyond_limit.iter().map(PathBuf::as_path)
    }
}
