//! Reads all of a file, within [`MAX_FILE_BYTES`].

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::error::{Error, ErrorKind, Fault};
use crate::{Fingerprint, MAX_FILE_BYTES, open_regular};

/// The rest of an open file; `None` if it is too large to change.
pub fn read_within_limit(file: &File) -> io::Result<Option<Vec<u8>>> {
    let size = file.metadata()?.len();
    if size > MAX_FILE_BYTES {
        return Ok(None);
    }
    let mut content = Vec::with_capacity(size as usize);
    let length = file.take(MAX_FILE_BYTES + 1).read_to_end(&mut content)?;
    Ok((length as u64 <= MAX_FILE_BYTES).then_some(content))
}

/// The whole of the regular file at a real path.
pub fn read_whole(path: &Path) -> Result<Vec<u8>, Error> {
    let content = read_within_limit(&open_regular(path)?);
    let content = content.map_err(|error| Fault::from(error).at(path))?;
    content.ok_or_else(|| Fault::from(ErrorKind::TooLarge).at(path))
}

/// The same, but only if the file still has this content.
pub(crate) fn read_if_unchanged(path: &Path, expected: Fingerprint) -> Option<Vec<u8>> {
    read_whole(path).ok().filter(|content| Fingerprint::of(content) == expected)
}
