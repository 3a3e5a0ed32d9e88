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
    /// Whether `mark` and `changes` are zero only because a snapshot had no checkpoints.
    lacks_checkpoints: bool,
    /// The saved state of the other extensions, by key.
    pub(crate) extensions: BTreeMap<String, Value>,
}

impl Moment {
    pub(crate) fn of(session: &Session) -> Self {
        let mut moment = Self::from_snapshot(session.snapshot());
        // A sub-agent's checkpoints are its parent's, so its snapshot lacks them.
        moment.lacks_checkpoints = false;
        if let Some(checkpoints) = session.state().extensions.get::<Checkpoints>() {
            (moment.mark, moment.changes) = checkpoints.position();
        }
        moment
    }

    /// Of the checkpoints it keeps only the position, which is all that a rewind needs.
    pub(crate) fn from_snapshot(snapshot: Snapshot) -> Self {
        let (mode, moved_to, mut extensions) = snapshot.into_moment();
        let saved = Checkpoints::SAVED_AS.and_then(|key| extensions.remove(key));
        let checkpoints = saved.and_then(|saved| Checkpoints::restore(&saved).ok());
        let lacks_checkpoints = checkpoints.is_none();
        let (mark, changes) = checkpoints.unwrap_or_default().position();
        Self { mode, moved_to, mark, changes, lacks_checkpoints, extensions }
    }

    /// A sub-agent's snapshot does not say how many changes its parent had made.
    pub(crate) fn knows_its_mark(&self, session: &Session) -> bool {
        !self.lacks_checkpoints || session.state().agent.is_none()
    }

    /// An extension as it was then.
    pub(crate) fn extension<T: Extension>(&self) -> Option<T> {
        T::restore(self.extensions.get(T::SAVED_AS?)?).ok()
    }
}
