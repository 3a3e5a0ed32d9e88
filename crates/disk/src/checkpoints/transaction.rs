//! Changes several files, all or none.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};

use toolyard_core::SessionState;

use super::Checkpoints;
use super::record::Recorder;
use super::unfinished::Planned;
use crate::dir::identity;
use crate::error::{Error, ErrorKind, Fault};
use crate::{Fingerprint, LockedFile, Step, open_regular};

/// A lock takes two descriptors, and on macOS a process may have only 256. Any further file is locked
/// when its step comes, and fails that step if it has changed.
const MAX_LOCKS: usize = 64;

/// Writes, moves and removes several files, all or none, with a checkpoint for each step.
///
/// It works on bytes and real paths, and checks no permission: a tool declares each path, and
/// passes the one that [`Context::approved_path`](toolyard_core::Context::approved_path) gives.
///
/// ```
/// use std::collections::BTreeSet;
///
/// use toolyard_core::SessionState;
/// use toolyard_disk::{Fingerprint, Step, Transaction};
/// # let scratch = tempfile::tempdir()?;
/// # let folder = scratch.path().canonicalize()?;
/// # let session = SessionState::default();
/// let draft = folder.join("draft.txt");
/// std::fs::write(&draft, "text")?;
///
/// let transaction = Transaction::lock(&BTreeSet::from([draft.clone()]))?;
/// let steps = [
///     Step::rename(&draft, folder.join("final.txt"), Fingerprint::of(b"text")),
///     Step::write(folder.join("index.txt"), None, "final.txt\n"),
/// ];
/// transaction.commit(&steps, &session, "call-1")?;
///
/// assert_eq!(std::fs::read_to_string(folder.join("final.txt"))?, "text");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Transaction {
    locked: BTreeMap<PathBuf, LockedFile>,
}

/// Why a step of a [`Transaction`] failed. The steps before it were taken back, as far as they could
/// be. Its text says both, in words for the model.
#[derive(Debug)]
pub struct RolledBack {
    cause: Error,
    left_changed: Vec<Error>,
}

impl RolledBack {
    /// The failure of the step.
    pub fn cause(&self) -> &Error {
        &self.cause
    }

    /// The files whose earlier steps could not be taken back, each with the reason.
    pub fn left_changed(&self) -> &[Error] {
        &self.left_changed
    }
}

impl Transaction {
    /// Locks the files that exist, in sorted order so that two transactions cannot wait for each
    /// other. Only the first 64 stay locked; any other is locked again when its step comes. Blocks
    /// on the file system.
    ///
    /// # Errors
    /// As [`LockedFile::open`], or if two paths are names of one file.
    pub fn lock(real_paths: &BTreeSet<PathBuf>) -> Result<Self, Error> {
        let mut locked = BTreeMap::new();
        let mut names = HashMap::new();
        for path in real_paths {
            // The caller knows better what to say about a path that is no regular file.
            let Ok(file) = open_regular(path) else { continue };
            let identity = identity(&file).map_err(|error| Fault::from(error).at(path))?;
            if let Some(other) = names.insert(identity, path) {
                let text = format!(
                    "it is the same file as {} (a hard link). Name only one of them at a time.",
                    other.display()
                );
                return Err(Fault::from(std::io::Error::other(text)).at(path));
            }
            let file = LockedFile::open(path)?;
            if locked.len() < MAX_LOCKS {
                locked.insert(path.clone(), file);
            }
        }
        Ok(Self { locked })
    }

    /// What a locked file holds. It is `None` for a file that does not exist, and for one that did
    /// not stay locked, which [`open_regular`] can read.
    pub fn content(&self, real_path: &Path) -> Option<&[u8]> {
        self.locked.get(real_path)?.content()
    }

    /// That of a locked file's [`content`](Self::content).
    #[doc(hidden)] // For `toolyard-fs`.
    pub fn fingerprint(&self, real_path: &Path) -> Option<Fingerprint> {
        self.locked.get(real_path)?.fingerprint()
    }

    /// Takes the steps in order, each with a checkpoint. Blocks on the file system.
    ///
    /// # Errors
    /// If a step fails, once the earlier ones have been taken back.
    pub fn commit(
        mut self,
        steps: &[Step],
        session: &SessionState,
        call_id: &str,
    ) -> Result<(), RolledBack> {
        let checkpoints = session.extensions.get_or_default::<Checkpoints>();
        let written: Vec<_> = steps.iter().map(Step::written).collect();
        let plan = Planned::of(steps, &written);
        let mut recorder = Recorder::begin(&checkpoints, plan, session, call_id)
            .map_err(|cause| RolledBack { cause, left_changed: Vec::new() })?;
        for (step, written) in steps.iter().zip(written) {
            if let Err(cause) = self.take(step, written, &mut recorder) {
                // Undoing takes the locks anew.
                drop(self);
                return Err(RolledBack { cause, left_changed: recorder.take_back().refused });
            }
        }
        recorder.finish();
        Ok(())
    }

    fn take(
        &mut self,
        step: &Step,
        written: Fingerprint,
        recorder: &mut Recorder,
    ) -> Result<(), Error> {
        match step {
            Step::Write { path, old, new } => recorder.write(self.file(path, *old)?, new, written),
            Step::Remove { path, old } => recorder.remove(self.file(path, Some(*old))?),
            Step::Move { from, to, old } => recorder.move_to(self.file(from, Some(*old))?, to),
            Step::RemoveFolder { path } => recorder.remove_folder(path),
        }
    }

    /// A file that is new, or that an earlier step has replaced or moved, is locked only now.
    fn file(&mut self, path: &Path, expected: Option<Fingerprint>) -> Result<LockedFile, Error> {
        let file = match self.locked.remove(path) {
            Some(file) => file,
            None => LockedFile::open(path)?,
        };
        if file.fingerprint() != expected {
            return Err(Fault::from(ErrorKind::Changed).at(path));
        }
        Ok(file)
    }
}

impl fmt::Display for RolledBack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.left_changed.is_empty() {
            return write!(f, "No file was changed. {}", self.cause);
        }
        writeln!(f, "{}", self.cause)?;
        write!(f, "The earlier changes were taken back, except for these. Tell the user.")?;
        self.left_changed.iter().try_for_each(|error| write!(f, "\n{error}"))
    }
}

impl std::error::Error for RolledBack {}
