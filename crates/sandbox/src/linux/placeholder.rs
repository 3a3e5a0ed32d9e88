//! Holds the place of a read-only path that does not exist, since only something that exists can be mounted on.
//!
//! A placeholder is an empty folder: git ignores it, and `rmdir` can never remove data. Removing it would also undo
//! its mount in every sandbox, so each command holds a shared lock on it, in whichever process, and the last one out
//! removes it. Its mode marks it, so one that a crash left behind goes with the next command.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::resolve::{PLACEHOLDER_MODE, is_placeholder};

const ATTEMPTS: usize = 2000;

#[derive(Debug)]
pub(super) struct Placeholder {
    path: PathBuf,
    folder: File,
    /// False for a real folder that appeared in the meantime.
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
        let created = match DirBuilder::new().mode(PLACEHOLDER_MODE).create(path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
            other => other.map(|()| true)?,
        };
        let folder = match File::options()
            .read(true)
            .custom_flags(libc::O_DIRECTORY | libc::O_NOFOLLOW)
            .open(path)
        {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => other?,
        };
        if let Err(TryLockError::WouldBlock) = folder.try_lock_shared() {
            return Ok(None);
        }
        let removable = created || is_placeholder(&folder.metadata()?);
        let placeholder = Self { path: path.to_owned(), folder, removable };
        Ok(placeholder.is_in_place().then_some(placeholder))
    }

    fn is_in_place(&self) -> bool {
        let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
        let held = self.folder.metadata().map(identity).ok();
        held.is_some() && held == fs::symlink_metadata(&self.path).map(identity).ok()
    }
}

impl Drop for Placeholder {
    fn drop(&mut self) {
        let _ = self.folder.unlock();
        if !self.removable || matches!(self.folder.try_lock(), Err(TryLockError::WouldBlock)) {
            return;
        }
        if self.is_in_place()
            && fs::remove_dir(&self.path).is_err_and(|e| e.kind() == ErrorKind::DirectoryNotEmpty)
        {
            // Someone outside has put it to use, so it becomes an ordinary folder.
            let _ = self.folder.set_permissions(Permissions::from_mode(0o700));
        }
        // A process that is being forked has a copy of the descriptor, so closing alone may not release the lock.
        let _ = self.folder.unlock();
    }
}
