//! Holds the place of a read-only path that does not exist, since only something that exists can be mounted on.
//!
//! Removing a placeholder would undo its mount in every sandbox, so each command holds a shared lock on it, in whichever
//! process, and the last one out removes it. Its mode marks it, so one that a crash left behind can be found.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::excludes::Excludes;
use crate::holder::{Holder, PLACEHOLDER_MODE, is_placeholder, is_unused_placeholder};

const ATTEMPTS: usize = 2000;
/// The folders at the top of a project that may have placeholders inside.
const SEARCHED_FOLDERS: [&str; 5] = ["", ".claude", ".config", ".git", ".toolyard"];
const MOST_ENTRIES_SEARCHED: usize = 10_000;

#[derive(Debug)]
pub(super) struct Placeholder {
    path: PathBuf,
    entry: File,
    /// False for a real one that appeared in the meantime.
    removable: bool,
}

impl Placeholder {
    pub(super) fn hold(path: &Path, holder: Holder) -> io::Result<Self> {
        for _ in 0..ATTEMPTS {
            let created = match create(path, holder) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
                other => other.map(|()| true)?,
            };
            if let Some(placeholder) = Self::try_hold(path, created)? {
                return Ok(placeholder);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Err(io::Error::new(ErrorKind::TimedOut, "another program keeps it locked"))
    }

    pub(super) fn is_folder(&self) -> bool {
        self.entry.metadata().is_ok_and(|found| found.is_dir())
    }

    /// `None` if another command is just removing it.
    fn try_hold(path: &Path, created: bool) -> io::Result<Option<Self>> {
        let flags = libc::O_NONBLOCK | libc::O_NOFOLLOW;
        let entry = match File::options().read(true).custom_flags(flags).open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => other?,
        };
        if let Err(TryLockError::WouldBlock) = entry.try_lock_shared() {
            return Ok(None);
        }
        let removable = created || is_placeholder(&entry.metadata()?);
        let placeholder = Self { path: path.to_owned(), entry, removable };
        if !placeholder.is_in_place() {
            return Ok(None);
        }
        // The last holder of an earlier one may have struck the line out after `create` had found it there.
        if removable && !placeholder.is_folder() {
            let _ = exclude(path);
        }
        Ok(Some(placeholder))
    }

    fn is_in_place(&self) -> bool {
        let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
        let held = self.entry.metadata().map(identity).ok();
        held.is_some() && held == fs::symlink_metadata(&self.path).map(identity).ok()
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    fn remove_unless_used(&self) {
        release_if_used(&self.path);
        let Ok(found) = self.path.symlink_metadata() else { return };
        if self.is_in_place() && found.is_dir() {
            let _ = fs::remove_dir(&self.path);
        } else if self.is_in_place() && is_unused_placeholder(&self.path, &found) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// What someone outside has put to use becomes an ordinary file or folder, which git no longer ignores.
pub(super) fn release_if_used(path: &Path) {
    let Ok(found) = path.symlink_metadata() else { return };
    if !is_placeholder(&found) || is_unused_placeholder(path, &found) {
        return;
    }
    // An editor that saves by renaming gives the new file the old one's mode.
    let ordinary = Permissions::from_mode(if found.is_dir() { 0o700 } else { 0o600 });
    if let Ok(used) = File::options().read(true).custom_flags(libc::O_NOFOLLOW).open(path) {
        let _ = used.set_permissions(ordinary);
    }
    strike_out_stale_beside(path);
}

fn strike_out_stale_beside(path: &Path) {
    if let Some(Ok(Some(excludes))) = path.parent().map(Excludes::of) {
        let _ = excludes.strike_out_stale();
    }
}

impl Drop for Placeholder {
    fn drop(&mut self) {
        let _ = self.entry.unlock();
        if !self.removable || matches!(self.entry.try_lock(), Err(TryLockError::WouldBlock)) {
            return;
        }
        self.remove_unless_used();
        if !self.is_folder() {
            strike_out_stale_beside(&self.path);
        }
        // A process that is being forked has a copy of the descriptor, so closing alone may not release the lock.
        let _ = self.entry.unlock();
    }
}

/// A file shows in `git status`, so where git cannot be told to ignore it, a folder has to do.
fn create(path: &Path, holder: Holder) -> io::Result<()> {
    if path.symlink_metadata().is_ok() {
        return Err(ErrorKind::AlreadyExists.into());
    }
    if let Holder::File(text) = holder
        && let Ok(_locked) = exclude(path)
    {
        let mut options = File::options();
        let mut file = options.write(true).create_new(true).mode(PLACEHOLDER_MODE).open(path)?;
        // On a full disk it stays empty, which still holds the place.
        let _ = file.write_all(text.as_bytes());
        return Ok(());
    }
    DirBuilder::new().mode(PLACEHOLDER_MODE).create(path)
}

/// Has git ignore `path`, if it is in a work tree. While the result is kept, nobody strikes the line out as stale.
fn exclude(path: &Path) -> io::Result<Option<Excludes>> {
    let excludes = Excludes::of(path.parent().unwrap_or(path))?;
    if let Some(excludes) = &excludes {
        excludes.add(path)?;
    }
    Ok(excludes)
}

pub(crate) fn remove_leftovers(directory: &Path) {
    let Ok(directory) = directory.canonicalize() else { return };
    let mut paths = Vec::new();
    for folder in SEARCHED_FOLDERS {
        let entries = fs::read_dir(directory.join(folder)).into_iter().flatten().flatten();
        paths.extend(entries.take(MOST_ENTRIES_SEARCHED).map(|entry| entry.path()));
    }
    if let Ok(Some(excludes)) = Excludes::of(&directory) {
        paths.extend(excludes.strike_out_stale().unwrap_or_default());
    }
    for path in paths {
        if path.symlink_metadata().is_ok_and(|found| is_placeholder(&found)) {
            // Letting go of it removes it, unless a running command holds it too.
            drop(Placeholder::try_hold(&path, false));
        }
    }
}

/// A missing path that nothing can [hold](Holder::Nothing). No other program ever makes it, so if it is there when the
/// command has ended, the command has got past the supervisor.
#[derive(Debug)]
pub(super) struct Unheld(pub(super) PathBuf);

impl Drop for Unheld {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0).or_else(|_| fs::remove_dir(&self.0));
    }
}
