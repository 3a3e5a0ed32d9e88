//! A directory held open, and what can be done to the names in it. One implementation per platform.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};
use toolyard_core::support::random_id;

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
    /// The user's id and the group's. `None` leaves them, and the extended attributes, as a new file
    /// has them.
    owner: Option<(u32, u32)>,
    /// Names and values. The ACL is one of them.
    extended: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Attributes {
    /// What anyone may give a new file. The set-id bits would be dangerous under another owner.
    pub(crate) fn only_mode(&self) -> Self {
        Self { mode: self.mode & !0o6000, owner: None, extended: Vec::new() }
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
