//! What is at a path at one moment.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolyard_core::support::any_path;
use toolyard_journal::{Kind, Stamp};

use crate::dir::Attributes;
use crate::error::{Error, Fault};
use crate::place::Place;
use crate::{Fingerprint, MAX_FILE_BYTES};

/// Attributes are `None` if the change did not touch them, and so did not record them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Node {
    Absent,
    File {
        content: Fingerprint,
        attributes: Option<Attributes>,
    },
    Link(#[serde(with = "any_path")] PathBuf),
    Folder(Option<Attributes>),
    /// Something that nobody has a copy of. It can be recognised, and so moved back, but not remade.
    Unkept {
        identity: Identity,
        attributes: Attributes,
    },
}

/// It stays the same when an entry is moved, but not when a file is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Identity {
    pub(super) is_folder: bool,
    inode: u64,
    born: i64,
    pub(super) size: u64,
    modified: i64,
}

impl Identity {
    pub(super) fn of(stamp: &Stamp) -> Self {
        let is_folder = stamp.kind == Kind::Folder;
        let (size, modified) = if is_folder { (0, 0) } else { (stamp.size, stamp.modified) };
        Self { is_folder, inode: stamp.inode, born: stamp.born, size, modified }
    }

    /// A new folder often gets the number of one that was just removed.
    pub(super) fn is_unique(&self) -> bool {
        !self.is_folder || self.born != 0
    }
}

impl Node {
    pub(super) fn unkept(stamp: &Stamp) -> Self {
        Self::Unkept { identity: Identity::of(stamp), attributes: Attributes::in_stamp(stamp) }
    }

    pub(super) fn content(&self) -> Option<Fingerprint> {
        if let Self::File { content, .. } = self { Some(*content) } else { None }
    }

    /// Only what has no copy is known by one.
    pub(super) fn identity(&self) -> Option<Identity> {
        if let Self::Unkept { identity, .. } = self { Some(*identity) } else { None }
    }

    pub(super) fn attributes(&self) -> Option<&Attributes> {
        match self {
            Self::File { attributes, .. } | Self::Folder(attributes) => attributes.as_ref(),
            Self::Unkept { attributes, .. } => Some(attributes),
            Self::Absent | Self::Link(_) => None,
        }
    }

    pub(super) fn is_folder(&self) -> bool {
        match self {
            Self::Unkept { identity, .. } => identity.is_folder,
            other => matches!(other, Self::Folder(_)),
        }
    }

    /// Whether they are the same, as far as both say.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        self.holds_the_same(other) && self.has_attributes_of(other)
    }

    /// Whether the mode and the owner are the same, as far as both say.
    pub(super) fn has_attributes_of(&self, other: &Self) -> bool {
        let both = self.attributes().zip(other.attributes());
        both.is_none_or(|(own, others)| own.agrees_with(others))
    }

    pub(super) fn holds_the_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File { content, .. }, _) => other.content() == Some(*content),
            (Self::Unkept { identity, .. }, Self::Unkept { identity: its, .. }) => identity == its,
            (Self::Folder(_), _) | (_, Self::Folder(_)) => self.is_folder() && other.is_folder(),
            _ => self == other,
        }
    }
}

/// What is on the disk now.
#[derive(Clone, Debug)]
pub(super) struct Found {
    pub(super) node: Node,
    pub(super) stamp: Option<Stamp>,
}

impl Found {
    pub(super) const NOTHING: Self = Self { node: Node::Absent, stamp: None };

    /// # Errors
    /// If one of the folders on the way is now a link or a file, or may not be entered.
    pub(super) fn at(path: &Path) -> Result<Self, Error> {
        Place::find(path).map_err(|fault| fault.at(path))?;
        let Some(stamp) = Stamp::at(path) else {
            return match path.symlink_metadata() {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    Err(Fault::from(error).at(path))
                }
                _ => Ok(Self::NOTHING),
            };
        };
        let attributes = Some(Attributes::in_stamp(&stamp));
        let node = match stamp.kind {
            Kind::Folder => Some(Node::Folder(attributes)),
            Kind::Link => path.read_link().ok().map(Node::Link),
            Kind::File if stamp.size <= MAX_FILE_BYTES => {
                Fingerprint::of_file(path).map(|content| Node::File { content, attributes })
            }
            _ => None,
        };
        Ok(Self { node: node.unwrap_or_else(|| Node::unkept(&stamp)), stamp: Some(stamp) })
    }

    pub(super) fn identity(&self) -> Option<Identity> {
        self.stamp.as_ref().map(Identity::of)
    }

    pub(super) fn agrees_with(&self, node: &Node) -> bool {
        match (&self.stamp, node) {
            (Some(stamp), Node::Unkept { .. }) => Node::unkept(stamp).agrees_with(node),
            _ => self.node.agrees_with(node),
        }
    }
}
