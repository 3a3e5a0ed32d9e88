use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::{Attributes, Audience, Entry, temporary_name};

/// `O_PATH` passes through a folder that may be searched but not listed.
#[cfg(target_os = "linux")]
const SEARCH: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const SEARCH: OFlags = OFlags::RDONLY;

const PINNED: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);

/// Every operation is relative to the descriptor, so swapping a parent for a link redirects nothing.
#[derive(Debug)]
pub(crate) struct Dir(OwnedFd);

impl Dir {
    pub(crate) fn root(root: &Path) -> io::Result<Self> {
        Ok(Self(fs::open(root, SEARCH | PINNED | OFlags::DIRECTORY, Mode::empty())?))
    }

    /// Opens a folder in one step, and fails if there is a link anywhere in its path.
    #[cfg(target_os = "linux")]
    pub(crate) fn without_links(path: &Path) -> io::Result<Self> {
        let flags = SEARCH | PINNED | OFlags::DIRECTORY;
        Ok(Self(fs::openat2(fs::CWD, path, flags, Mode::empty(), fs::ResolveFlags::NO_SYMLINKS)?))
    }

    pub(crate) fn child(&self, name: &OsStr) -> io::Result<Self> {
        Ok(Self(fs::openat(&self.0, name, SEARCH | PINNED | OFlags::DIRECTORY, Mode::empty())?))
    }

    pub(crate) fn entry(&self, name: &OsStr) -> io::Result<Entry> {
        match fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => Ok(match FileType::from_raw_mode(stat.st_mode) {
                FileType::RegularFile => Entry::File,
                FileType::Directory => Entry::Directory,
                FileType::Symlink => Entry::Link,
                _ => Entry::Special,
            }),
            Err(Errno::NOENT) => Ok(Entry::Missing),
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) fn open(&self, name: &OsStr, writable: bool) -> io::Result<File> {
        let access = if writable { OFlags::RDWR } else { OFlags::RDONLY };
        let flags = access | PINNED | OFlags::NONBLOCK | OFlags::NOCTTY;
        Ok(fs::openat(&self.0, name, flags, Mode::empty())?.into())
    }

    /// Whether `name` still stands for this open file.
    pub(crate) fn holds(&self, name: &OsStr, file: &File) -> io::Result<bool> {
        let open = fs::fstat(file)?;
        match fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(named) => Ok((named.st_dev, named.st_ino) == (open.st_dev, open.st_ino)),
            Err(Errno::NOENT) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) fn create_dir(&self, name: &OsStr, audience: Audience) -> io::Result<()> {
        let mode = if audience == Audience::Owner { 0o700 } else { 0o777 };
        Ok(fs::mkdirat(&self.0, name, Mode::from_raw_mode(mode))?)
    }

    pub(crate) fn remove_file(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::unlinkat(&self.0, name, AtFlags::empty())?)
    }

    pub(crate) fn remove_dir(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::unlinkat(&self.0, name, AtFlags::REMOVEDIR)?)
    }

    pub(crate) fn attributes(&self, name: &OsStr) -> io::Result<Attributes> {
        Attributes::of(&self.open(name, false)?)
    }

    pub(crate) fn set_attributes(&self, name: &OsStr, attributes: &Attributes) -> io::Result<()> {
        attributes.give_to(&self.open(name, false)?)
    }

    /// Works on what may not be opened. It would follow a link, so look at the entry first.
    pub(crate) fn set_mode(&self, name: &OsStr, mode: u32) -> io::Result<()> {
        Ok(fs::chmodat(&self.0, name, Mode::from_raw_mode(mode as _), AtFlags::empty())?)
    }

    /// Makes a symbolic link under a temporary name.
    pub(crate) fn stage_link(&self, target: &Path) -> io::Result<OsString> {
        let name = temporary_name();
        fs::symlinkat(target, &self.0, &name)?;
        Ok(name)
    }

    /// Makes a change of names durable. The change has happened by now, and not every file system
    /// can sync a directory, so a failure is not reported.
    pub(crate) fn sync(&self) {
        let _ =
            fs::openat(&self.0, ".", OFlags::RDONLY | PINNED, Mode::empty()).and_then(fs::fsync);
    }

    /// Writes and syncs a temporary file, with the attributes `like` if given.
    pub(crate) fn stage(
        &self,
        bytes: &[u8],
        like: Option<&Attributes>,
        audience: Audience,
    ) -> io::Result<OsString> {
        let private = like.is_some() || audience == Audience::Owner;
        let mode = Mode::from_raw_mode(if private { 0o600 } else { 0o666 });
        let name = temporary_name();
        let fill = |mut file: &File| {
            file.write_all(bytes)?;
            like.map_or(Ok(()), |like| like.give_to(file))?;
            file.sync_all()
        };

        // A file that gets its name only when complete leaves no litter if the writer is killed.
        #[cfg(target_os = "linux")]
        if let Ok(unnamed) =
            fs::openat(&self.0, ".", OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, mode)
        {
            let link = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&unnamed));
            let file = File::from(unnamed);
            fill(&file)?;
            if fs::linkat(fs::CWD, link, &self.0, &name, AtFlags::SYMLINK_FOLLOW).is_ok() {
                return Ok(name);
            }
        }

        let flags = OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | PINNED;
        let file = File::from(fs::openat(&self.0, &name, flags, mode)?);
        fill(&file).inspect_err(|_| drop(self.remove_file(&name)))?;
        Ok(name)
    }

    pub(crate) fn rename_over(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        Ok(fs::renameat(&self.0, from, &self.0, to)?)
    }

    /// Fails with `AlreadyExists` rather than replace a file.
    pub(crate) fn rename_new(&self, from: &OsStr, into: &Self, to: &OsStr) -> io::Result<()> {
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        match fs::renameat_with(&self.0, from, &into.0, to, fs::RenameFlags::NOREPLACE) {
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {}
            other => return Ok(other?),
        }
        match fs::linkat(&self.0, from, &into.0, to, AtFlags::empty()) {
            Ok(()) => self.remove_file(from).inspect_err(|_| drop(into.remove_file(to))),
            // Some file systems have neither an exclusive rename nor hard links.
            Err(_) if into.entry(to)? == Entry::Missing => {
                Ok(fs::renameat(&self.0, from, &into.0, to)?)
            }
            Err(_) => Err(io::ErrorKind::AlreadyExists.into()),
        }
    }
}

/// The same for all names of one file.
pub(crate) fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|it| (it.dev(), it.ino()))
}

pub(crate) fn has_other_names(file: &File) -> io::Result<bool> {
    Ok(file.metadata()?.nlink() > 1)
}
