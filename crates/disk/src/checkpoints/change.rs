//! The kinds of change that a checkpoint records.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use toolyard_core::support::any_path;

use super::node::Node;
use super::stored::Stored;
use crate::Fingerprint;
use crate::dir::Attributes;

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
    Observed(Box<Observed>),
    /// Something changed where nothing is kept. The words follow the path in a sentence.
    Uncovered {
        uncovered: String,
    },
    /// A sentence on something that undo never touches.
    Remark {
        remark: String,
    },
}

/// A change that another program made, and that was seen afterwards.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Observed {
    pub(super) was: Node,
    pub(super) became: Node,
    /// The old content, if it changed and there was room for it.
    pub(super) kept: Option<Stored>,
    /// The file was written where it lay, so its other hard links changed with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) in_place: bool,
    /// The new file was moved here from a place that is not watched, so this is its only copy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) moved_in: bool,
}

impl Change {
    pub(super) fn stored(&self) -> Option<&Stored> {
        match self {
            Self::Wrote { before, .. } => before.as_ref(),
            Self::Removed { removed, .. } => Some(removed),
            Self::Observed(observed) => observed.kept.as_ref(),
            _ => None,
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
            Self::Observed(observed) => observed.kept.as_mut(),
            _ => None,
        }
    }

    /// The oldest format version that can hold it.
    pub(super) fn version(&self) -> u64 {
        if matches!(self, Self::Wrote { .. }) { 1 } else { 2 }
    }

    /// What it found at the checkpoint's path, and what it left there.
    pub(super) fn states(&self) -> Option<(Node, Node)> {
        let file = |content, attributes| Node::File { content, attributes };
        Some(match self {
            Self::Wrote { before: None, after, .. } => (Node::Absent, file(*after, None)),
            Self::Wrote { before: Some(before), after, .. } => {
                (file(before.content, None), file(*after, None))
            }
            Self::Removed { removed, attributes } => {
                (file(removed.content, Some(attributes.clone())), Node::Absent)
            }
            Self::Moved { content, .. } => (Node::Absent, file(*content, None)),
            Self::RemovedFolder { removed_folder } => {
                (Node::Folder(Some(removed_folder.clone())), Node::Absent)
            }
            Self::Observed(observed) => (observed.was.clone(), observed.became.clone()),
            Self::Uncovered { .. } | Self::Remark { .. } => return None,
        })
    }
}
