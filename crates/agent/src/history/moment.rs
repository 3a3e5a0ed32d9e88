//! The session as it was just before one of the user's messages.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolyard_core::{Extension, Mode};
use toolyard_disk::Checkpoints;
use toolyard_dispatch::{Session, Snapshot};

/// The extension in which the host keeps a remote workspace's state, and where in it that is.
const WORKSPACE: &str = "toolyard.workspace";
const FAR_EXTENSIONS: &str = "/state/extensions";

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Moment {
    pub(crate) mode: Mode,
    /// Set if the session was not in its first directory, as in a worktree.
    pub(crate) moved_to: Option<PathBuf>,
    /// Among the checkpoints on this machine, and among a remote workspace's. A conversation that
    /// has moved from one to the other has both.
    here: Position,
    in_workspace: Position,
    /// Whether the positions are zero only because a snapshot had no checkpoints.
    lacks_checkpoints: bool,
    /// The saved state of the other extensions, by key.
    pub(crate) extensions: BTreeMap<String, Value>,
}

#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Position {
    /// The mark of the next change to a file.
    pub(crate) mark: u64,
    /// How many earlier changes had not been undone.
    pub(crate) changes: usize,
}

impl Position {
    fn of(checkpoints: &Checkpoints) -> Self {
        let (mark, changes) = checkpoints.position();
        Self { mark, changes }
    }

    fn in_saved(checkpoints: Option<Value>) -> Option<Self> {
        Some(Self::of(&Checkpoints::restore(&checkpoints?).ok()?))
    }
}

impl Moment {
    pub(crate) fn of(session: &Session) -> Self {
        let mut moment = Self::from_snapshot(session.snapshot());
        // A sub-agent's checkpoints are its parent's, so its snapshot lacks them.
        moment.lacks_checkpoints = false;
        if let Some(checkpoints) = session.state().extensions.get::<Checkpoints>() {
            moment.here = Position::of(&checkpoints);
        }
        if session.is_remote() && session.state().agent.is_some() {
            moment.in_workspace = Self::from_snapshot(session.root().snapshot()).in_workspace;
        }
        moment
    }

    /// Of the checkpoints it keeps only the position, which is all that a rewind needs.
    pub(crate) fn from_snapshot(snapshot: Snapshot) -> Self {
        let (mode, moved_to, mut extensions) = snapshot.into_moment();
        let here = Position::in_saved(Checkpoints::SAVED_AS.and_then(|key| extensions.remove(key)));
        let in_workspace = Position::in_saved(take_far_checkpoints(&mut extensions));
        Self {
            mode,
            moved_to,
            here: here.unwrap_or_default(),
            in_workspace: in_workspace.unwrap_or_default(),
            lacks_checkpoints: here.is_none() && in_workspace.is_none(),
            extensions,
        }
    }

    /// Where it lies among the checkpoints that this session can undo.
    pub(crate) fn position(&self, session: &Session) -> Position {
        if session.is_remote() { self.in_workspace } else { self.here }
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

fn take_far_checkpoints(extensions: &mut BTreeMap<String, Value>) -> Option<Value> {
    let far_extensions = extensions.get_mut(WORKSPACE)?.pointer_mut(FAR_EXTENSIONS)?;
    far_extensions.as_object_mut()?.remove(Checkpoints::SAVED_AS?)
}
