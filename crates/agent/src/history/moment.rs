//! The session as it was just before one of the user's messages.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolyard_core::{Extension, Mode};
use toolyard_disk::Checkpoints;
use toolyard_dispatch::{Session, Snapshot};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Moment {
    pub(crate) mode: Mode,
    /// Set if the session was not in its first directory, as in a worktree.
    pub(crate) moved_to: Option<PathBuf>,
    /// The mark of the next change to a file.
    pub(crate) mark: u64,
    /// How many earlier changes had not been undone.
    pub(crate) changes: usize,
    /// The saved state of the other extensions, by key.
    pub(crate) extensions: BTreeMap<String, Value>,
}

impl Moment {
    pub(crate) fn of(session: &Session) -> Self {
        let extensions = &session.state().extensions;
        let position = extensions.get::<Checkpoints>().map(|checkpoints| checkpoints.position());
        Self::new(session.snapshot_with(extensions.save_except(Checkpoints::SAVED_AS)), position)
    }

    /// The checkpoints may be many, so a moment keeps only their position, which is `None` if there
    /// have been none.
    pub(crate) fn new(snapshot: Snapshot, position: Option<(u64, usize)>) -> Self {
        let (mode, moved_to, mut extensions) = snapshot.into_moment();
        extensions.retain(|key, _| Some(key.as_str()) != Checkpoints::SAVED_AS);
        let (mark, changes) = position.unwrap_or_default();
        Self { mode, moved_to, mark, changes, extensions }
    }

    /// An extension as it was then.
    pub(crate) fn extension<T: Extension>(&self) -> Option<T> {
        T::restore(self.extensions.get(T::SAVED_AS?)?).ok()
    }
}
