//! A directory held open, and what can be done to the names in it. One implementation per platform.

use std::ffi::OsString;
use std::io;

#[cfg(unix)]
mod attributes;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(crate) use unix::{Dir, has_other_names};
#[cfg(windows)]
pub(crate) use windows::{Dir, has_other_names};

/// What a name in a directory stands for, without following it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    Missing,
    File,
    Directory,
    Link,
    Special,
}

/// Who may read a new file or folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Audience {
    Umask,
    Owner,
}

/// A name of fixed length, so that it fits wherever the target's does.
fn temporary_name() -> io::Result<OsString> {
    let random = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!(".toolyard-{random:016x}.tmp").into())
}
