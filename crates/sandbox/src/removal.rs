//! Removing a folder that commands have written in.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

/// A folder that is removed when this is dropped.
#[derive(Debug)]
pub(crate) struct Scratch(pub(crate) PathBuf);

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = remove_all(&self.0);
    }
}

/// Also removes what is in read-only folders, such as Go's modules.
pub(crate) fn remove_all(folder: &Path) -> io::Result<()> {
    fs::remove_dir_all(folder).or_else(|_| {
        let mut closed = vec![folder.to_owned()];
        while let Some(path) = closed.pop() {
            if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                #[cfg(unix)]
                fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
                closed.extend(fs::read_dir(&path)?.flatten().map(|entry| entry.path()));
            }
        }
        fs::remove_dir_all(folder)
    })
}
