//! The kinds of change that a checkpoint records, and how each is taken back.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::any_path;
use super::stored::Stored;
use crate::dir::Attributes;
use crate::error::{Error, ErrorKind, Fault};
use crate::locked::remove_empty_parents;
use crate::place::Place;
use crate::{Fingerprint, LockedFile};

/// When saved, the kinds are told apart by their fields. Format version 1 has only `Wrote`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Change {
    /// `before` is `None` if the write created the file.
    Wrote {
        before: Option<Stored>,
        after: Fingerprint,
        created_parents: usize,
    },
    Removed {
        removed: Stored,
        attributes: Attributes,
    },
    /// The checkpoint's path is where the file went.
    Moved {
        #[serde(with = "any_path")]
        moved_from: PathBuf,
        content: Fingerprint,
        created_parents: usize,
    },
    RemovedFolder {
        removed_folder: Attributes,
    },
}

impl Change {
    pub(super) fn stored(&self) -> Option<&Stored> {
        match self {
            Self::Wrote { before, .. } => before.as_ref(),
            Self::Removed { removed, .. } => Some(removed),
            Self::Moved { .. } | Self::RemovedFolder { .. } => None,
        }
    }

    /// The room that its old content takes on the disk.
    pub(super) fn room(&self) -> u64 {
        self.stored().map_or(0, Stored::room)
    }

    pub(super) fn stored_mut(&mut self) -> Option<&mut Stored> {
        match self {
            Self::Wrote { before, .. } => before.as_mut(),
            Self::Removed { removed, .. } => Some(removed),
            Self::Moved { .. } | Self::RemovedFolder { .. } => None,
        }
    }

    /// The oldest format version that can hold it.
    pub(super) fn version(&self) -> u64 {
        if matches!(self, Self::Wrote { .. }) { 1 } else { 2 }
    }

    /// Succeeds too if the path is already as it was before.
    pub(super) fn undo(&self, path: &Path) -> Result<(), Error> {
        match self {
            Self::Wrote { before, after, created_parents } => {
                undo_write(path, before.as_ref(), *after)?;
                remove_empty_parents(path, *created_parents);
            }
            Self::Removed { removed, attributes } => undo_removal(path, removed, attributes)?,
            Self::Moved { moved_from, content, created_parents } => {
                undo_move(moved_from, path, *content)?;
                remove_empty_parents(path, *created_parents);
            }
            Self::RemovedFolder { removed_folder } => {
                let restore = || Place::find(path)?.restore_folder(removed_folder);
                restore().map_err(|fault| fault.at(path))?;
            }
        }
        Ok(())
    }
}

fn undo_write(path: &Path, before: Option<&Stored>, after: Fingerprint) -> Result<(), Error> {
    let file = LockedFile::open(path)?;
    let now = file.fingerprint();
    if now == before.map(|stored| stored.content) {
        return Ok(());
    }
    if now != Some(after) {
        return Err(changed_since(path));
    }
    match before {
        Some(stored) => file.replace(&stored.read(path)?),
        None => file.remove(),
    }
}

fn undo_removal(path: &Path, removed: &Stored, attributes: &Attributes) -> Result<(), Error> {
    let file = LockedFile::open(path)?;
    match file.fingerprint() {
        None => file.restore(&removed.read(path)?, attributes),
        Some(now) if now == removed.content => Ok(()),
        Some(_) => Err(changed_since(path)),
    }
}

fn undo_move(from: &Path, to: &Path, content: Fingerprint) -> Result<(), Error> {
    // Looked at and let go at once, since it may by now be another name of the moved file.
    let at_old_place = LockedFile::open(from)?.fingerprint();
    let file = LockedFile::open(to)?;
    match (at_old_place, file.fingerprint()) {
        (None, Some(now)) if now == content => file.move_to(from).map(drop),
        (Some(now), None) if now == content => Ok(()),
        (Some(_), _) => Err(changed_since(from)),
        (None, _) => Err(changed_since(to)),
    }
}

fn changed_since(path: &Path) -> Error {
    let words = "was not restored, because someone else has changed it since.";
    Fault::Worded(ErrorKind::Changed, words).at(path)
}
