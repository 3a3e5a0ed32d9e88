//! A `/tmp` in which commands make new names privately, while what the machine has there stays read-only.
//!
//! It is a folder of the conversation's. Mounting each of the machine's entries in it would take too long, so most are
//! symbolic links into a read-only mount of the real `/tmp`. A link is not quite the thing itself (`cp -r` copies it), so
//! the entries that a command names, or that its policy needs, are mounted after all.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, SystemTime};

use crate::obstacle::lock;

pub(super) const TMP: &str = "/tmp";
/// Where the real `/tmp` is in the sandbox. `toolyard-core` knows our links by this, and mount points by their mode.
pub(super) const OUTER_TMP: &str = "/dev/outer-tmp";
/// Sticky and closed, so that a command which lacks the mount gets an error rather than an empty folder.
const MOUNT_POINT_MODE: u32 = 0o1000;
const MOST_LINKS: usize = 10_000;
const MOST_NAMED: usize = 32;
/// A folder's time is coarse, so a change just after a look may leave it the same.
const TIME_GRAIN: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub(super) struct PrivateTmp {
    pub(super) folder: PathBuf,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// The entries that are mounted, for as long as a command holds them.
    mount_points: BTreeMap<OsString, Weak<()>>,
    /// When the real and the private folder had last changed, at the time of the latest linking.
    linked_at: Option<[SystemTime; 2]>,
    /// When the private folder had last changed, at the time when it was found to hold nothing of a command's.
    unused_at: Option<SystemTime>,
}

/// An entry of the real `/tmp` to mount. Keep it until the command has ended.
#[derive(Debug)]
pub(super) struct Entry {
    pub(super) path: PathBuf,
    pub(super) is_folder: bool,
    _in_use: Arc<()>,
}

impl PrivateTmp {
    pub(super) fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), state: Mutex::default() }
    }

    /// Gets the folder ready for one command, and says what to mount in it. A `named` entry gives way to a command's
    /// own of that name, and a `needed` one does not. Without `with_links`, the rest of the real `/tmp` is hidden.
    pub(super) fn arrange(
        &self,
        needed: &BTreeSet<OsString>,
        named: BTreeSet<OsString>,
        with_links: bool,
    ) -> io::Result<Vec<Entry>> {
        let mut state = lock(&self.state);
        let mut wanted = named;
        wanted.extend(needed.iter().cloned());
        state.mount_points.retain(|name, in_use| {
            let stays = wanted.contains(name) || in_use.strong_count() > 0;
            if !stays {
                self.remove_ours(name);
            }
            stays
        });
        wanted.extend(state.mount_points.keys().cloned());

        let mut entries = Vec::new();
        for name in wanted {
            let path = Path::new(TMP).join(&name);
            let real = path.symlink_metadata().ok().filter(|it| it.is_dir() || it.is_file());
            let Some(is_folder) = real.map(|real| real.is_dir()) else {
                if state.mount_points.remove(&name).is_some() {
                    self.remove_ours(&name);
                }
                continue;
            };
            if self.make_mount_point(&name, is_folder, needed.contains(&name))? {
                let in_use =
                    state.mount_points.get(&name).and_then(Weak::upgrade).unwrap_or_default();
                state.mount_points.insert(name, Arc::downgrade(&in_use));
                entries.push(Entry { path, is_folder, _in_use: in_use });
            }
        }
        if with_links && state.linked_at != Some(self.times()?) {
            let [real_time, _] = self.times()?;
            let is_settled = is_settled(real_time);
            self.link_the_rest(&state)?;
            state.linked_at = Some([real_time, self.times()?[1]]).filter(|_| is_settled);
        }
        Ok(entries)
    }

    /// Whether a command has made anything in it.
    pub(super) fn has_commands_entries(&self) -> bool {
        let mut state = lock(&self.state);
        let changed = self.folder.metadata().and_then(|found| found.modified()).ok();
        if changed.is_some() && changed == state.unused_at {
            return false;
        }
        let is_unused = fs::read_dir(&self.folder).is_ok_and(|entries| {
            entries.flatten().all(|it| it.metadata().is_ok_and(|found| is_ours(&it.path(), &found)))
        });
        state.unused_at = changed.filter(|time| is_unused && is_settled(*time));
        !is_unused
    }

    fn times(&self) -> io::Result<[SystemTime; 2]> {
        Ok([fs::metadata(TMP)?.modified()?, self.folder.metadata()?.modified()?])
    }

    /// Says whether the name now has one.
    fn make_mount_point(&self, name: &OsStr, is_folder: bool, is_needed: bool) -> io::Result<bool> {
        let path = self.folder.join(name);
        match path.symlink_metadata() {
            Ok(found) if is_mount_point(&found) && found.is_dir() == is_folder => return Ok(true),
            Ok(found) if is_ours(&path, &found) => self.remove_ours(name),
            // It could be a link that a command has planted, to have the mount land elsewhere.
            Ok(_) if is_needed => {
                let aside =
                    tempfile::Builder::new().prefix("moved-aside-").tempdir_in(&self.folder)?;
                fs::rename(&path, aside.keep().join(name))?;
            }
            Ok(_) => return Ok(false),
            Err(_) => {}
        }
        if is_folder {
            DirBuilder::new().mode(MOUNT_POINT_MODE).create(&path)?;
        } else {
            File::options().write(true).create_new(true).mode(MOUNT_POINT_MODE).open(&path)?;
        }
        Ok(true)
    }

    fn link_the_rest(&self, state: &State) -> io::Result<()> {
        let names = |folder: &Path| -> io::Result<BTreeSet<OsString>> {
            Ok(fs::read_dir(folder)?
                .flatten()
                .take(MOST_LINKS)
                .map(|entry| entry.file_name())
                .collect())
        };
        let real = names(Path::new(TMP))?;
        if state.linked_at.is_none() {
            // An earlier run of this conversation may have left mount points.
            for entry in fs::read_dir(&self.folder)?.flatten() {
                let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
                if !is_link && !state.mount_points.contains_key(&entry.file_name()) {
                    self.remove_ours(&entry.file_name());
                }
            }
        }
        let private = names(&self.folder)?;
        for name in private.difference(&real).filter(|name| !state.mount_points.contains_key(*name))
        {
            self.remove_ours(name);
        }
        for name in real.difference(&private) {
            // It fails if a command has just taken the name, which is then the command's.
            let _ = symlink(Path::new(OUTER_TMP).join(name), self.folder.join(name));
        }
        Ok(())
    }

    /// Removes a link or a mount point, and never what a command has made.
    fn remove_ours(&self, name: &OsStr) {
        let path = self.folder.join(name);
        if path.symlink_metadata().is_ok_and(|found| is_ours(&path, &found)) {
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir(&path));
        }
    }
}

fn is_settled(changed: SystemTime) -> bool {
    changed.elapsed().is_ok_and(|age| age > TIME_GRAIN)
}

fn is_mount_point(found: &Metadata) -> bool {
    found.mode() & 0o1777 == MOUNT_POINT_MODE
}

fn is_ours(path: &Path, found: &Metadata) -> bool {
    is_mount_point(found)
        || found.is_symlink() && fs::read_link(path).is_ok_and(|it| it.starts_with(OUTER_TMP))
}

/// The name in `/tmp` that a path lies at or beneath.
pub(super) fn entry_of(path: &Path) -> Option<OsString> {
    Some(path.strip_prefix(TMP).ok()?.iter().next()?.to_owned())
}

/// The names that follow `/tmp/` in some texts, such as a command line.
pub(super) fn named_in<'a>(texts: impl Iterator<Item = &'a [u8]>) -> BTreeSet<OsString> {
    const START: &[u8] = b"/tmp/";
    let mut names = BTreeSet::new();
    for text in texts {
        for (index, _) in
            text.windows(START.len()).enumerate().filter(|(_, window)| *window == START)
        {
            // A name in quotes may have spaces.
            let quote = text[..index].last().filter(|byte| b"\"'".contains(byte));
            let ends = |byte: &u8| match quote {
                Some(quote) if byte == quote => true,
                Some(_) if *byte == b' ' => false,
                _ => b"/ \t\n\0\"'`;|&<>():,".contains(byte),
            };
            let name = text[index + START.len()..].split(ends).next().unwrap_or_default();
            if names.len() < MOST_NAMED && !matches!(name, b"" | b"." | b"..") {
                names.insert(OsStr::from_bytes(name).to_owned());
            }
        }
    }
    names
}

/// What a real path in the sandbox is called outside it.
pub(super) fn outside_name(path: PathBuf) -> PathBuf {
    match path.strip_prefix(OUTER_TMP) {
        Ok(rest) => Path::new(TMP).join(rest),
        Err(_) => path,
    }
}
