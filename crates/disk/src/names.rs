//! How a model is shown a file name that plain text cannot hold, and which file it means by a name.
//!
//! `é` can be stored as one code point (NFC) or as `e` and an accent (NFD). The two look the same,
//! and names that come from macOS often have the second form.

use std::ffi::{OsStr, OsString};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use toolyard_core::{Access, Context, PathAccess, ToolError, Verdict};
use unicode_normalization::UnicodeNormalization;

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

/// A name as it is written, and then in each Unicode form that differs.
pub fn forms(name: &str) -> Vec<String> {
    let mut forms = vec![name.to_owned()];
    for form in [name.nfc().collect(), name.nfd().collect()] {
        if !forms.contains(&form) {
            forms.push(form);
        }
    }
    forms
}

/// The path with its names as they are stored. They may be given [`escaped`], with U+FFFD as a
/// command's output shows them, or in the other Unicode form. Rules must judge the file that will be
/// opened, so this is the path to declare. Blocks on the file system.
///
/// # Errors
///
/// If two files are shown under one of the names.
pub fn as_stored(given: &Path, cx: &Context) -> Result<PathBuf, ToolError> {
    let absolute = cx.absolute(given);
    let mut stored = PathBuf::new();
    for part in &absolute {
        match &meant_by(part, &stored)[..] {
            [] => stored.push(part),
            [name] => stored.push(name),
            // The rule's refusal comes later, and tells nothing about the folder.
            _ if !may_be_named(given, cx) => return Ok(given.to_owned()),
            _ => {
                return Err(ToolError::invalid(format!(
                    "More than one file is shown as {}, because some names are not plain UTF-8. \
                     Give the name as Glob shows it. If Glob shows it twice, rename one file with \
                     the shell.",
                    given.display()
                )));
            }
        }
    }
    Ok(if stored == absolute { given.to_owned() } else { stored })
}

/// Whether [`as_stored`] could have made `stored` of `absolute`.
pub fn is_spelt_as(stored: &Path, absolute: &Path) -> bool {
    stored.iter().count() == absolute.iter().count()
        && stored.iter().zip(absolute).all(|(name, part)| is_shown_as(name, part))
}

/// Whether an error may tell that this file exists.
pub fn may_be_named(path: &Path, cx: &Context) -> bool {
    let mut access = PathAccess::file(path);
    access.resolve_in(cx);
    cx.policy().check(&Access::Read(access)) != Verdict::Deny
}

/// Whether a name or a path may stand for other bytes than its own. If not, and if it exists,
/// [`as_stored`] leaves it as it is.
pub fn may_be_escaped(text: &str) -> bool {
    ["\\x", "\\n", "\\r", "\u{fffd}"].iter().any(|mark| text.contains(mark))
}

/// Up to two names in `folder` that `part` may stand for. None means that it is taken as written.
fn meant_by(part: &OsStr, folder: &Path) -> Vec<OsString> {
    let Some(text) = part.to_str() else { return Vec::new() };
    if may_be_escaped(text) {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let names = entries.map(|entry| entry.file_name());
        return names.filter(|name| is_shown_as(name, part)).take(2).collect();
    }
    if text.is_ascii() {
        return Vec::new();
    }
    let exists = |form: &String| folder.join(form).symlink_metadata().is_ok();
    Vec::from_iter(forms(text).into_iter().find(exists).map(OsString::from))
}

fn is_shown_as(name: &OsStr, part: &OsStr) -> bool {
    let looks_alike = |shown: &str| part.to_str().is_some_and(|part| shown.nfc().eq(part.nfc()));
    name == part || looks_alike(&escaped(name)) || looks_alike(&name.to_string_lossy())
}
