//! Finds the file that a model means by a name that is not UTF-8, or that has a line break.
//!
//! Glob and Grep show such a name with escapes, and a command's output with U+FFFD.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use toolyard_core::support::names::escaped;

/// More than one file is shown under the name.
pub(crate) struct Ambiguous;

/// The path with its real names, if they are not those that were given. Blocks on the file system.
pub(crate) fn real_names(absolute: &Path) -> Result<Option<PathBuf>, Ambiguous> {
    let mut real = PathBuf::new();
    for part in absolute {
        let mut meant = Vec::new();
        if may_stand_for_another(part) {
            let entries = fs::read_dir(&real).into_iter().flatten().flatten();
            let names = entries.map(|entry| entry.file_name());
            meant.extend(names.filter(|name| is_shown_as(name, part)).take(2));
        }
        match &meant[..] {
            [] => real.push(part),
            [name] => real.push(name),
            _ => return Err(Ambiguous),
        }
    }
    Ok((real != absolute).then_some(real))
}

/// Whether [`real_names`] could have made `real` of `absolute`.
pub(crate) fn is_spelt_as(real: &Path, absolute: &Path) -> bool {
    real.iter().count() == absolute.iter().count()
        && real.iter().zip(absolute).all(|(name, part)| is_shown_as(name, part))
}

fn may_stand_for_another(part: &OsStr) -> bool {
    let marks = ["\\x", "\\n", "\\r", "\u{fffd}"];
    part.to_str().is_some_and(|part| marks.iter().any(|mark| part.contains(mark)))
}

fn is_shown_as(name: &OsStr, part: &OsStr) -> bool {
    name == part || *escaped(name) == *part || *name.to_string_lossy() == *part
}
