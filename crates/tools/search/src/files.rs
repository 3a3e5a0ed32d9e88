//! Opens and dates the files of a walk.

pub(crate) use platform::Files;

#[cfg(unix)]
mod platform {
    use std::ffi::{OsStr, OsString};
    use std::fs::File;
    use std::io;
    use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, openat, statat};

    use crate::page::{Age, age_of};

    /// Keeps the latest folder open, which spares the system a long path lookup for each file.
    #[derive(Default)]
    pub(crate) struct Files {
        folder: OsString,
        handle: Option<OwnedFd>,
    }

    impl Files {
        /// Neither follows a link nor waits on a pipe, should the file have become one.
        pub(crate) fn open(&mut self, path: &Path) -> io::Result<File> {
            let (folder, name) = self.locate(path);
            let flags = OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY;
            Ok(openat(folder, name, OFlags::RDONLY | flags, Mode::empty())?.into())
        }

        pub(crate) fn age(&mut self, path: &Path) -> io::Result<Age> {
            let (folder, name) = self.locate(path);
            let status = statat(folder, name, AtFlags::empty())?;
            Ok(age_of(
                i128::from(status.st_mtime) * 1_000_000_000 + i128::from(status.st_mtime_nsec),
            ))
        }

        fn locate<'a>(&mut self, path: &'a Path) -> (BorrowedFd<'_>, &'a OsStr) {
            let bytes = path.as_os_str().as_bytes();
            let name_start = bytes.iter().rposition(|&byte| byte == b'/').map_or(0, |at| at + 1);
            let (folder, name) = bytes.split_at(name_start);
            if self.folder.as_bytes() != folder {
                OsStr::from_bytes(folder).clone_into(&mut self.folder);
                let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
                self.handle = openat(CWD, &self.folder, flags, Mode::empty()).ok();
            }
            match &self.handle {
                Some(handle) => (handle.as_fd(), OsStr::from_bytes(name)),
                None => (CWD, path.as_os_str()),
            }
        }
    }
}

#[cfg(not(unix))]
mod platform {
    use std::fs::File;
    use std::io;
    use std::path::Path;
    use std::time::UNIX_EPOCH;

    use crate::page::{Age, age_of};

    #[derive(Default)]
    pub(crate) struct Files {}

    impl Files {
        pub(crate) fn open(&mut self, path: &Path) -> io::Result<File> {
            File::open(path)
        }

        pub(crate) fn age(&mut self, path: &Path) -> io::Result<Age> {
            let since = path.metadata()?.modified()?.duration_since(UNIX_EPOCH);
            Ok(age_of(since.unwrap_or_default().as_nanos() as i128))
        }
    }
}
