//! What [`CommandUndo`](super::CommandUndo) needs from whoever holds the files' old content.
//! `toolyard-undo` is the other side. Everything here blocks on the file system.
#![allow(clippy::exhaustive_enums, clippy::exhaustive_structs, reason = "it is hidden")]

use std::path::{Path, PathBuf};

use toolyard_core::StateDir;
use toolyard_journal::Stamp;

use crate::Fingerprint;
pub use crate::checkpoints::room::free_bytes;
pub use crate::checkpoints::stored::FOLDER;
pub use crate::whole::read_whole;

/// Follows working directories, and knows what their files held when it last looked.
pub trait Observer: Send {
    /// Begins to follow these directories too. It never enters those that are `left_out`.
    fn cover(&mut self, directories: &[PathBuf], left_out: &[PathBuf], state_dir: &StateDir);

    /// Reports what has changed since it last looked, and takes the present as the new start.
    fn look(&mut self, audience: &mut dyn Audience);

    /// A path that is this one or lies beneath it, and whose loss could not be undone. It is the
    /// path itself if that is not followed.
    fn unkept_at(&self, path: &Path) -> Option<PathBuf>;
}

/// Hears what an [`Observer`] has seen.
pub trait Audience {
    /// Whether a change to this path matters. If not, its old content need not be fetched.
    fn wants(&self, path: &Path) -> bool;

    /// Takes a change to a path that it wants.
    fn hear(&mut self, path: &Path, sighting: Sighting);
}

/// One change.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "one is passed at a time, and none is stored")]
pub enum Sighting {
    /// The entry itself changed.
    Changed {
        /// What was there.
        before: Option<Entry>,
        /// The bytes that it had, if it was a file and they could be had.
        old_content: Option<Vec<u8>>,
        /// What is there now.
        after: Option<Entry>,
        /// That was at another followed path before.
        was_followed: bool,
    },
    /// Something changed where nothing is kept. The words follow the path in a sentence.
    Uncovered(String),
    /// A sentence on something that undo never touches.
    Remark(String),
}

/// A file, link or folder at one moment.
#[derive(Debug)]
pub struct Entry {
    /// Its metadata.
    pub stamp: Stamp,
    /// What it holds.
    pub holds: Holds,
}

/// What an entry holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Holds {
    /// It is a file with this content.
    Content(Fingerprint),
    /// It is a link to this.
    Target(PathBuf),
    /// It is a folder whose entries are followed.
    Entries,
    /// It has not been read.
    Unknown,
}
