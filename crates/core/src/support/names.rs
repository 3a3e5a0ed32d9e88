//! How a model is shown a file name that plain text cannot hold.

use std::ffi::OsStr;
use std::fmt::Write;

/// A name or a path with `\xE9` for each byte that is not UTF-8, so that two names never merge, and
/// with `\n` and `\r` for line breaks, which would pass for the start of another name.
pub fn escaped(name: impl AsRef<OsStr>) -> String {
    let name = name.as_ref();
    // There a backslash parts folders, and no name has a line break.
    if cfg!(windows) {
        return name.to_string_lossy().into_owned();
    }
    let mut shown = String::new();
    for chunk in name.as_encoded_bytes().utf8_chunks() {
        shown.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(shown, "\\x{byte:02X}");
        }
    }
    if shown.contains(['\n', '\r']) {
        shown.replace('\n', "\\n").replace('\r', "\\r")
    } else {
        shown
    }
}
