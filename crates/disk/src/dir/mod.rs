//! A directory held open, and what can be done to the names in it. One implementation per platform.

use std::ffi::OsString;
use std::path::Path;

use serde::{Deserialize, Serialize};
use toolyard_core::support::random_id;
use toolyard_journal::Stamp;

#[cfg(unix)]
mod attributes;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(crate) use unix::{Dir, has_other_names, identity};
#[cfg(windows)]
pub(crate) use windows::{Dir, has_other_names, identity};

/// What a name in a directory stands for, without following it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    Missing,
    File,
    Directory,
    Link,
    Special,
}

/// What a file or folder has beside its content. Windows keeps none of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Attributes {
    mode: u32,
    /// The user's id and the group's. `None` leaves them as a new file has them.
    owner: Option<(u32, u32)>,
    /// Names and values. The ACL is one of them. `None` leaves them as they are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    extended: Option<Vec<(Vec<u8>, Vec<u8>)>>,
}

impl Attributes {
    /// What anyone may give a new file. The set-id bits would be dangerous under another owner.
    pub(crate) fn only_mode(&self) -> Self {
        Self { mode: self.mode & !0o6000, owner: None, extended: None }
    }

    pub(crate) fn in_stamp(stamp: &Stamp) -> Self {
        Self { mode: stamp.mode, owner: cfg!(unix).then_some(stamp.owner), extended: None }
    }

    pub(crate) fn mode(&self) -> u32 {
        self.mode
    }

    /// The same, with these permission bits too.
    pub(crate) fn widened(&self, bits: u32) -> Self {
        Self { mode: self.mode | bits, ..self.clone() }
    }

    /// Takes the extended attributes of `other`, if it has none of its own.
    pub(crate) fn completed_by(&self, other: Self) -> Self {
        Self { extended: self.extended.clone().or(other.extended), ..self.clone() }
    }

    /// Whether the mode and the owner are the same.
    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        (self.mode, self.owner) == (other.mode, other.owner)
    }
}

/// Who may read a new file or folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Audience {
    Umask,
    Owner,
}

/// A name of fixed length, so that it fits wherever the target's does.
fn temporary_name() -> OsString {
    format!(".toolyard-{}.tmp", random_id()).into()
}

/// Whether this is a file that is about to be renamed into place.
pub(crate) fn is_temporary(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    name.starts_with(".toolyard-") && name.ends_with(".tmp")
}
