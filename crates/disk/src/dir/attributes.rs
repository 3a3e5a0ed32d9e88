//! Gives a replacement file the owner, mode and extended attributes (so the ACL) of the original.

use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, fchown};

/// Fails with `PermissionDenied` if anything would be lost.
pub(super) fn copy(from: &File, to: &File) -> io::Result<()> {
    let lost = |error| io::Error::new(io::ErrorKind::PermissionDenied, error);
    let (wanted, present) = (from.metadata()?, to.metadata()?);
    if (wanted.uid(), wanted.gid()) != (present.uid(), present.gid()) {
        fchown(to, Some(wanted.uid()), Some(wanted.gid())).map_err(lost)?;
    }
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    extended::copy(from, to).map_err(|error| lost(error.into()))?;
    // Last, because a change of owner clears the set-id bits.
    to.set_permissions(wanted.permissions()).map_err(lost)
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
mod extended {
    use std::collections::BTreeMap;
    use std::fs::File;

    use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fremovexattr, fsetxattr};
    use rustix::io::{Errno, Result};

    pub(super) fn copy(from: &File, to: &File) -> Result<()> {
        let (wanted, present) = (all(from)?, all(to)?);
        // A new file inherits its folder's default ACL, which the original may not have.
        for name in present.keys().filter(|name| !wanted.contains_key(*name)) {
            fremovexattr(to, name.as_slice())?;
        }
        for (name, value) in wanted.iter().filter(|(name, value)| present.get(*name) != Some(value))
        {
            fsetxattr(to, name.as_slice(), value, XattrFlags::empty())?;
        }
        Ok(())
    }

    fn all(file: &File) -> Result<BTreeMap<Vec<u8>, Vec<u8>>> {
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
        buffer.truncate(length);
        Ok(buffer)
    }
}
