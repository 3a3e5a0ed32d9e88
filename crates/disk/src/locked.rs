use std::fmt;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use crate::dir::{Attributes, Audience, has_other_names};
use crate::error::{Error, ErrorKind, Fault};
use crate::lock::{Lock, lock};
use crate::place::Place;
use crate::whole::read_within_limit;
use crate::{Fingerprint, MAX_FILE_BYTES};

/// A file that is about to be replaced, with its content as read under the lock.
///
/// The lock is the operating system's, on the file itself, so it holds between threads, processes
/// and hard links, and ends with its holder. A file that does not exist has nothing to lock: of
/// two writers that create it, the second gets [`ErrorKind::Changed`].
pub struct LockedFile {
    path: PathBuf,
    place: Place,
    existing: Option<Existing>,
    pub(crate) audience: Audience,
}

struct Existing {
    lock: Lock,
    content: Vec<u8>,
    /// Several steps of a change need it, and a large file is slow to hash.
    fingerprint: OnceLock<Fingerprint>,
    stamp: (u64, Option<SystemTime>),
}

impl LockedFile {
    /// Locks and reads a file, which need not exist. The path must be absolute and free of links.
    ///
    /// A file with no write permission for anyone is refused even to root.
    ///
    /// # Errors
    /// If the path has a link in it, or the file is not a regular one, is read-only, is over
    /// [`MAX_FILE_BYTES`] or stays locked by someone else for ten seconds.
    pub fn open(real_path: &Path) -> Result<Self, Error> {
        let open = || {
            let place = Place::find(real_path)?;
            let existing = lock(&place)?.map(Existing::read).transpose()?;
            Ok(Self { path: real_path.to_owned(), place, existing, audience: Audience::Umask })
        };
        open().map_err(|fault: Fault| fault.at(real_path))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The content, or `None` if the file does not exist.
    pub fn content(&self) -> Option<&[u8]> {
        self.existing.as_ref().map(|existing| existing.content.as_slice())
    }

    /// That of the [`content`](Self::content).
    #[doc(hidden)] // For `toolyard-fs`.
    pub fn fingerprint(&self) -> Option<Fingerprint> {
        let existing = self.existing.as_ref()?;
        Some(*existing.fingerprint.get_or_init(|| Fingerprint::of(&existing.content)))
    }

    pub(crate) fn attributes(&self) -> Result<Attributes, Error> {
        let read = || {
            let existing = self.existing.as_ref().ok_or(ErrorKind::NotFound)?;
            Ok(Attributes::of(&existing.lock.0)?)
        };
        read().map_err(|fault: Fault| fault.at(&self.path))
    }

    pub(crate) fn missing_parents(&self) -> usize {
        self.place.missing.len()
    }

    /// Replaces the content, or creates the file and its parents. A failure leaves the old content.
    ///
    /// The new content is synced and then renamed into place, with the old mode, owner and extended
    /// attributes. Where a rename would split hard links or lose one of those, or cannot be done,
    /// the file is overwritten in place; a kill in the middle of that can leave a mixture.
    ///
    /// # Errors
    /// If `content` is over [`MAX_FILE_BYTES`], someone who takes no lock has changed or created the
    /// file since it was opened, or writing fails.
    pub fn replace(mut self, content: &[u8]) -> Result<(), Error> {
        let outcome = match &self.existing {
            _ if content.len() as u64 > MAX_FILE_BYTES => Err(ErrorKind::TooLarge.into()),
            Some(existing) => existing.replace(&self.place, content),
            None => {
                let parents = self.missing_parents();
                self.place
                    .create(content, None, self.audience)
                    .inspect_err(|_| remove_empty_parents(&self.path, parents))
            }
        };
        outcome.map_err(|fault| fault.at(&self.path))
    }

    /// Creates the file as it was before it was removed. Only root can give a file away, so for
    /// anyone else another user's file comes back with just its mode.
    pub(crate) fn restore(mut self, content: &[u8], attributes: &Attributes) -> Result<(), Error> {
        let parents = self.missing_parents();
        let outcome = match self.place.create(content, Some(attributes), Audience::Umask) {
            Err(Fault::Io(error)) if error.kind() == io::ErrorKind::PermissionDenied => {
                self.place.create(content, Some(&attributes.only_mode()), Audience::Umask)
            }
            outcome => outcome,
        };
        outcome.map_err(|fault| {
            remove_empty_parents(&self.path, parents);
            fault.at(&self.path)
        })
    }

    /// Moves the file to a real path where there is none, and returns it there, locked. A failure
    /// leaves it where it was.
    pub(crate) fn move_to(self, to: &Path) -> Result<Self, Error> {
        let Some(existing) = &self.existing else {
            return Err(Fault::from(ErrorKind::NotFound).at(&self.path));
        };
        existing.confirm(&self.place).map_err(|fault| fault.at(&self.path))?;
        let mut place = Place::find(to).map_err(|fault| fault.at(to))?;
        let parents = place.missing.len();
        let renamed = place
            .create_parents(Audience::Umask)
            .and_then(|()| place.take_from(&self.place.dir, &self.place.name));
        let moved = match renamed {
            Ok(()) => {
                self.place.dir.sync();
                Ok(Self { path: to.to_owned(), place, ..self })
            }
            Err(Fault::Io(error)) if error.kind() == io::ErrorKind::CrossesDevices => {
                self.copy_and_remove(to)
            }
            Err(fault) => Err(fault.at(to)),
        };
        moved.inspect_err(|_| remove_empty_parents(to, parents))
    }

    /// A move to another file system.
    fn copy_and_remove(self, to: &Path) -> Result<Self, Error> {
        Self::open(to)?.restore(self.content().unwrap_or_default(), &self.attributes()?)?;
        let copy = Self::open(to)?;
        match self.remove() {
            Ok(()) => Ok(copy),
            Err(error) => copy.remove().and(Err(error)),
        }
    }

    /// Removes the file, if it exists.
    pub(crate) fn remove(self) -> Result<(), Error> {
        let Some(existing) = &self.existing else { return Ok(()) };
        let remove = || {
            existing.confirm(&self.place)?;
            self.place.dir.remove_file(&self.place.name)?;
            self.place.dir.sync();
            Ok(())
        };
        remove().map_err(|fault: Fault| fault.at(&self.path))
    }
}

impl fmt::Debug for LockedFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LockedFile").field("path", &self.path).finish_non_exhaustive()
    }
}

impl Existing {
    fn read(lock: Lock) -> Result<Self, Fault> {
        let metadata = lock.0.metadata()?;
        if metadata.permissions().readonly() {
            return Err(ErrorKind::ReadOnly.into());
        }
        let content = read_within_limit(&lock.0)?.ok_or(ErrorKind::TooLarge)?;
        let stamp = (metadata.len(), metadata.modified().ok());
        Ok(Self { lock, content, fingerprint: OnceLock::new(), stamp })
    }

    /// An editor takes no lock, so look once more just before the change.
    fn confirm(&self, place: &Place) -> Result<(), Fault> {
        let now = self.lock.0.metadata()?;
        let same = (now.len(), now.modified().ok()) == self.stamp
            && place.dir.holds(&place.name, &self.lock.0)?;
        if same { Ok(()) } else { Err(ErrorKind::Changed.into()) }
    }

    fn replace(&self, place: &Place, content: &[u8]) -> Result<(), Fault> {
        if !has_other_names(&self.lock.0)? {
            match self.rename_into_place(place, content) {
                Err(Fault::Io(error)) if rules_out_renaming(&error) => {}
                outcome => return outcome,
            }
        }
        self.confirm(place)?;
        let file = &self.lock.0;
        let mode = file.metadata()?.permissions();
        let outcome = overwrite(file, &self.content, content);
        // A write clears the set-id bits, and only the owner may put them back.
        if file.metadata().is_ok_and(|now| now.permissions() != mode) {
            let _ = file.set_permissions(mode);
        }
        Ok(outcome?)
    }

    fn rename_into_place(&self, place: &Place, content: &[u8]) -> Result<(), Fault> {
        let attributes = Attributes::of(&self.lock.0)?;
        let staged = place.dir.stage(content, Some(&attributes), Audience::Owner)?;
        self.confirm(place)
            .and_then(|()| Ok(place.dir.rename_over(&staged, &place.name)?))
            .inspect_err(|_| drop(place.dir.remove_file(&staged)))?;
        place.dir.sync();
        Ok(())
    }
}

/// The owner cannot be kept, the folder cannot be written, or the file is a mount point.
fn rules_out_renaming(error: &io::Error) -> bool {
    use io::ErrorKind::{CrossesDevices, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    matches!(error.kind(), PermissionDenied | ResourceBusy | CrossesDevices | ReadOnlyFilesystem)
}

/// Takes back the folders that were made for a file, as far as they are empty.
pub(crate) fn remove_empty_parents(path: &Path, count: usize) {
    for folder in path.ancestors().skip(1).take(count) {
        let _ = std::fs::remove_dir(folder);
    }
}

/// Grows the file first, so that a full disk is met before any old byte is touched.
fn overwrite(file: &File, old: &[u8], new: &[u8]) -> io::Result<()> {
    let write_at = |offset: usize, bytes: &[u8]| {
        let mut file = file;
        file.seek(SeekFrom::Start(offset as u64))?;
        file.write_all(bytes)
    };
    let settle = |length: usize| file.set_len(length as u64).and_then(|()| file.sync_all());

    let (head, growth) = new.split_at(old.len().min(new.len()));
    write_at(old.len(), growth).inspect_err(|_| drop(settle(old.len())))?;
    write_at(0, head)
        .and_then(|()| settle(new.len()))
        .inspect_err(|_| drop(write_at(0, old).and_then(|()| settle(old.len()))))
}
