//! Reaches a resolved path without following any link.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};

use crate::dir::{Attributes, Audience, Dir, Entry};
use crate::error::{Error, ErrorKind, Fault};

/// Opens a regular file for reading. The path must be absolute and free of links.
///
/// A device, FIFO or socket is refused without being opened, and a link anywhere in the path is an
/// error, so the file is the one whose path was checked.
///
/// # Errors
/// If the file is missing or is not a regular one, the path has a link in it, or opening fails.
pub fn open_regular(real_path: &Path) -> Result<File, Error> {
    let open = || Place::find(real_path)?.open(false)?.ok_or(Fault::Kind(ErrorKind::NotFound));
    open().map_err(|fault| fault.at(real_path))
}

/// Where a file is or will be: the deepest folder that exists, those that do not, and its name.
#[derive(Debug)]
pub(crate) struct Place {
    pub(crate) dir: Dir,
    pub(crate) missing: Vec<OsString>,
    pub(crate) name: OsString,
}

impl Place {
    pub(crate) fn find(real_path: &Path) -> Result<Self, Fault> {
        let unresolved = || io::Error::new(io::ErrorKind::InvalidInput, "the path is not resolved");
        if !real_path.is_absolute() {
            return Err(unresolved().into());
        }
        let mut root = PathBuf::new();
        let mut names = Vec::new();
        for component in real_path.components() {
            match component {
                Component::Prefix(_) | Component::RootDir => root.push(component),
                Component::Normal(name) => names.push(name),
                Component::CurDir => {}
                Component::ParentDir => return Err(unresolved().into()),
            }
        }
        let name = names.pop().ok_or(ErrorKind::Directory)?.to_owned();
        // If this fails, going folder by folder finds out why.
        #[cfg(target_os = "linux")]
        if let Some(parent) = real_path.parent()
            && let Ok(dir) = Dir::without_links(parent)
        {
            return Ok(Self { dir, missing: Vec::new(), name });
        }
        let mut place = Self { dir: Dir::root(&root)?, missing: Vec::new(), name };
        for folder in names {
            if !place.missing.is_empty() || !place.descend(folder)? {
                place.missing.push(folder.to_owned());
            }
        }
        Ok(place)
    }

    /// Moves into a folder; false if there is none of that name.
    fn descend(&mut self, folder: &OsStr) -> Result<bool, Fault> {
        match self.dir.child(folder) {
            Ok(child) => self.dir = child,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            Err(_) if self.dir.entry(folder)? == Entry::Link => {
                return Err(ErrorKind::Symlink.into());
            }
            Err(error) if error.kind() == io::ErrorKind::NotADirectory => {
                let text = format!("{} is a file, not a folder. Check the path.", folder.display());
                return Err(io::Error::new(error.kind(), text).into());
            }
            Err(error) => return Err(error.into()),
        }
        Ok(true)
    }

    pub(crate) fn open(&self, writable: bool) -> Result<Option<File>, Fault> {
        if !self.missing.is_empty() {
            return Ok(None);
        }
        // Merely opening a device can have an effect, so look first.
        match self.dir.entry(&self.name)? {
            Entry::File => {}
            Entry::Missing => return Ok(None),
            Entry::Directory => return Err(ErrorKind::Directory.into()),
            Entry::Link => return Err(ErrorKind::Symlink.into()),
            Entry::Special => return Err(ErrorKind::SpecialFile.into()),
        }
        match self.dir.open(&self.name, writable) {
            Ok(file) if file.metadata()?.is_file() => Ok(Some(file)),
            Ok(_) => Err(ErrorKind::SpecialFile.into()),
            Err(error) => match error.kind() {
                io::ErrorKind::NotFound => Ok(None),
                io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem if writable => {
                    Err(ErrorKind::ReadOnly.into())
                }
                _ => Err(error.into()),
            },
        }
    }

    pub(crate) fn create_parents(&mut self, audience: Audience) -> Result<(), Fault> {
        for folder in std::mem::take(&mut self.missing) {
            match self.dir.create_dir(&folder, audience) {
                Ok(()) => self.dir.sync(),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error.into()),
            }
            if !self.descend(&folder)? {
                return Err(ErrorKind::Changed.into());
            }
        }
        Ok(())
    }

    /// Creates the file and its parents. If the name is taken by then, that is `Changed`.
    pub(crate) fn create(
        &mut self,
        content: &[u8],
        like: Option<&Attributes>,
        audience: Audience,
    ) -> Result<(), Fault> {
        self.create_parents(audience)?;
        let staged = self.dir.stage(content, like, audience)?;
        self.take_from(&self.dir, &staged).inspect_err(|_| drop(self.dir.remove_file(&staged)))
    }

    /// Renames a file to this place, whose folders exist. If the name is taken, that is `Changed`.
    pub(crate) fn take_from(&self, folder: &Dir, name: &OsStr) -> Result<(), Fault> {
        self.take_unsynced(folder, name).inspect(|()| self.dir.sync())
    }

    /// The same, for a caller that syncs the folder later.
    pub(crate) fn take_unsynced(&self, folder: &Dir, name: &OsStr) -> Result<(), Fault> {
        folder.rename_new(name, &self.dir, &self.name).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => ErrorKind::Changed.into(),
            _ => error.into(),
        })
    }

    /// Removes the empty folder that is here, and returns what is needed to restore it.
    pub(crate) fn remove_folder(&self) -> Result<Attributes, Fault> {
        if !self.missing.is_empty() || self.dir.entry(&self.name)? != Entry::Directory {
            return Err(ErrorKind::Changed.into());
        }
        let attributes = self.dir.attributes(&self.name)?;
        self.dir.remove_dir(&self.name)?;
        self.dir.sync();
        Ok(attributes)
    }
}
