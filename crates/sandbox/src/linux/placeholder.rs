//! Holds the place of a read-only path that does not exist, since only something that exists can be mounted on.
//!
//! A placeholder is usually an empty folder: git ignores it, and `rmdir` can never remove data. Removing it would also undo
//! its mount in every sandbox, so each command holds a shared lock on it, in whichever process, and the last one out
//! removes it. Its mode marks it, so one that a crash left behind goes with the next command.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::resolve::{PLACEHOLDER_MODE, is_held_by_a_file, is_placeholder};

const ATTEMPTS: usize = 2000;

fn create(path: &Path) -> io::Result<()> {
    if is_held_by_a_file(path) {
        File::options().write(true).create_new(true).mode(PLACEHOLDER_MODE).open(path).map(drop)
    } else {
        DirBuilder::new().mode(PLACEHOLDER_MODE).create(path)
    }
}

#[derive(Debug)]
pub(super) struct Placeholder {
    path: PathBuf,
    entry: File,
    /// False for a real one that appeared in the meantime.
    removable: bool,
}

impl Placeholder {
    pub(super) fn hold(path: &Path) -> io::Result<Self> {
        for _ in 0..ATTEMPTS {
            if let Some(placeholder) = Self::try_hold(path)? {
                return Ok(placeholder);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Err(io::Error::new(ErrorKind::TimedOut, "another program keeps it locked"))
    }

    /// `None` if another command is just removing it.
    fn try_hold(path: &Path) -> io::Result<Option<Self>> {
        let created = match create(path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
            other => other.map(|()| true)?,
        };
        let kind = if is_held_by_a_file(path) { libc::O_NONBLOCK } else { libc::O_DIRECTORY };
        let entry =
            match File::options().read(true).custom_flags(kind | libc::O_NOFOLLOW).open(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                other => other?,
            };
        if let Err(TryLockError::WouldBlock) = entry.try_lock_shared() {
            return Ok(None);
        }
        let removable = created || is_placeholder(&entry.metadata()?);
        let placeholder = Self { path: path.to_owned(), entry, removable };
        Ok(placeholder.is_in_place().then_some(placeholder))
    }

    /// Says whether it stays because someone outside has put it to use.
    fn remove_unless_used(&self) -> bool {
        match self.entry.metadata() {
            Ok(file) if file.is_file() => file.len() > 0 || fs::remove_file(&self.path).is_err(),
            _ => {
                fs::remove_dir(&self.path).is_err_and(|e| e.kind() == ErrorKind::DirectoryNotEmpty)
            }
        }
    }

    fn is_in_place(&self) -> bool {
        let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
        let held = self.entry.metadata().map(identity).ok();
        held.is_some() && held == fs::symlink_metadata(&self.path).map(identity).ok()
    }
}

impl Drop for Placeholder {
    fn drop(&mut self) {
        let _ = self.entry.unlock();
        if !self.removable || matches!(self.entry.try_lock(), Err(TryLockError::WouldBlock)) {
            return;
        }
        if self.is_in_place() && self.remove_unless_used() {
            let ordinary = if is_held_by_a_file(&self.path) { 0o600 } else { 0o700 };
            let _ = self.entry.set_permissions(Permissions::from_mode(ordinary));
        }
        // A process that is being forked has a copy of the descriptor, so closing alone may not release the lock.
        let _ = self.entry.unlock();
    }
}
