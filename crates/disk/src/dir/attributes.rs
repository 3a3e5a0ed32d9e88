//! Reads a file's owner, mode and extended attributes (so the ACL), and gives them to another.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

use super::Attributes;

/// Both functions fail with `PermissionDenied` if anything would be lost.
impl Attributes {
    pub(crate) fn of(file: &File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        Ok(Self {
            mode: metadata.mode() & 0o7777,
            owner: Some((metadata.uid(), metadata.gid())),
            #[cfg(any(target_os = "linux", target_os = "macos"))]
            extended: Some(extended::all(file).map_err(lost)?),
            #[cfg(not(any(target_os = "linux", target_os = "macos")))]
            extended: None,
        })
    }

    pub(super) fn give_to(&self, file: &File) -> io::Result<()> {
        if let Some((user, group)) = self.owner {
            let present = file.metadata()?;
            if present.uid() != user || present.gid() != group {
                fchown(file, Some(user), Some(group)).map_err(lost)?;
            }
        }
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        if let Some(wanted) = &self.extended {
            extended::set(file, wanted).map_err(lost)?;
        }
        // Last, because a change of owner clears the set-id bits.
        file.set_permissions(Permissions::from_mode(self.mode)).map_err(lost)
    }
}

fn lost(cause: impl Into<io::Error>) -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, cause.into())
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
mod extended {
    use std::fs::File;

    use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fremovexattr, fsetxattr};
    use rustix::io::{Errno, Result};

    pub(super) fn set(file: &File, wanted: &[(Vec<u8>, Vec<u8>)]) -> Result<()> {
        let present = all(file)?;
        // A new file inherits its folder's default ACL, which the original may not have.
        for (name, _) in &present {
            if !wanted.iter().any(|(wanted_name, _)| wanted_name == name) {
                fremovexattr(file, name.as_slice())?;
            }
        }
        for (name, value) in wanted.iter().filter(|attribute| !present.contains(attribute)) {
            fsetxattr(file, name.as_slice(), value, XattrFlags::empty())?;
        }
        Ok(())
    }

    pub(super) fn all(file: &File) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let names = match fetch(|buffer| flistxattr(file, buffer)) {
            Err(Errno::NOTSUP | Errno::NOSYS) => Vec::new(),
            other => other?,
        };
        names
            .split(|&byte| byte == 0)
            .filter(|name| !name.is_empty() && !describes_content(name))
            .map(|name| Ok((name.to_vec(), fetch(|buffer| fgetxattr(file, name, buffer))?)))
            .collect()
    }

    /// The kernel drops or recomputes these on any write.
    fn describes_content(name: &[u8]) -> bool {
        matches!(name, b"security.capability" | b"security.ima" | b"security.evm")
    }

    /// 64 KiB is the most that Linux stores. Anything larger is an error, never cut.
    fn fetch(get: impl Fn(&mut [u8]) -> Result<usize>) -> Result<Vec<u8>> {
        let mut buffer = vec![0; 64 * 1024];
        let length = get(&mut buffer)?;
        Ok(buffer[..length].to_vec())
    }
}
