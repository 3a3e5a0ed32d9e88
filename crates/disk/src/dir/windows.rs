use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use winapi_util::file::information;

use super::{Attributes, Audience, Entry, temporary_name};

/// Works by path: links are refused when the path is walked, but a later swap is not noticed.
#[derive(Debug)]
pub(crate) struct Dir(PathBuf);

impl Dir {
    pub(crate) fn root(root: &Path) -> io::Result<Self> {
        fs::metadata(root).map(|_| Self(root.to_owned()))
    }

    pub(crate) fn child(&self, name: &OsStr) -> io::Result<Self> {
        match self.entry(name)? {
            Entry::Directory => Ok(Self(self.0.join(name))),
            Entry::Missing => Err(io::ErrorKind::NotFound.into()),
            _ => Err(io::ErrorKind::NotADirectory.into()),
        }
    }

    pub(crate) fn entry(&self, name: &OsStr) -> io::Result<Entry> {
        match fs::symlink_metadata(self.0.join(name)) {
            Ok(metadata) if metadata.is_symlink() => Ok(Entry::Link),
            Ok(metadata) if metadata.is_dir() => Ok(Entry::Directory),
            Ok(metadata) if metadata.is_file() => Ok(Entry::File),
            Ok(_) => Ok(Entry::Special),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Entry::Missing),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn open(&self, name: &OsStr, writable: bool) -> io::Result<File> {
        File::options().read(true).write(writable).open(self.0.join(name))
    }

    pub(crate) fn holds(&self, name: &OsStr, file: &File) -> io::Result<bool> {
        match self.open(name, false) {
            Ok(named) => Ok(identity(&named)? == identity(file)?),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn create_dir(&self, name: &OsStr, _: Audience) -> io::Result<()> {
        fs::create_dir(self.0.join(name))
    }

    pub(crate) fn remove_file(&self, name: &OsStr) -> io::Result<()> {
        fs::remove_file(self.0.join(name))
    }

    pub(crate) fn remove_dir(&self, name: &OsStr) -> io::Result<()> {
        fs::remove_dir(self.0.join(name))
    }

    pub(crate) fn attributes(&self, _: &OsStr) -> io::Result<Attributes> {
        Ok(Attributes::default())
    }

    pub(crate) fn set_attributes(&self, _: &OsStr, _: &Attributes) -> io::Result<()> {
        Ok(())
    }

    pub(crate) fn set_mode(&self, _: &OsStr, _: u32) -> io::Result<()> {
        Ok(())
    }

    pub(crate) fn stage_link(&self, target: &Path) -> io::Result<OsString> {
        let name = temporary_name();
        if self.0.join(target).is_dir() {
            std::os::windows::fs::symlink_dir(target, self.0.join(&name))?;
        } else {
            std::os::windows::fs::symlink_file(target, self.0.join(&name))?;
        }
        Ok(name)
    }

    /// Windows cannot sync a directory.
    pub(crate) fn sync(&self) {}

    pub(crate) fn stage(
        &self,
        bytes: &[u8],
        _: Option<&Attributes>,
        _: Audience,
    ) -> io::Result<OsString> {
        let name = temporary_name();
        let mut file = File::create_new(self.0.join(&name))?;
        let written = file.write_all(bytes).and_then(|()| file.sync_all());
        written.inspect_err(|_| drop(self.remove_file(&name)))?;
        Ok(name)
    }

    pub(crate) fn rename_over(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        fs::rename(self.0.join(from), self.0.join(to))
    }

    pub(crate) fn rename_new(&self, from: &OsStr, into: &Self, to: &OsStr) -> io::Result<()> {
        match fs::hard_link(self.0.join(from), into.0.join(to)) {
            Ok(()) => self.remove_file(from).inspect_err(|_| drop(into.remove_file(to))),
            Err(_) if into.entry(to)? == Entry::Missing => {
                fs::rename(self.0.join(from), into.0.join(to))
            }
            Err(_) => Err(io::ErrorKind::AlreadyExists.into()),
        }
    }
}

impl Attributes {
    pub(crate) fn of(_: &File) -> io::Result<Self> {
        Ok(Self::default())
    }
}

/// The same for all names of one file.
pub(crate) fn identity(file: &File) -> io::Result<(u64, u64)> {
    information(file).map(|it| (it.volume_serial_number(), it.file_index()))
}

pub(crate) fn has_other_names(file: &File) -> io::Result<bool> {
    Ok(information(file)?.number_of_links() > 1)
}
