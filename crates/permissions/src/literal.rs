//! Writing a value into a rule so that it matches only itself.

use std::path::Path;

use crate::pattern::{Spelling, escape_path, escape_text};

/// For the specifier of a command or a name.
pub fn text(value: &str) -> String {
    escape_text(value)
}

/// For the middle of a path's pattern.
pub fn path_part(value: &str) -> String {
    escape_path(value)
}

/// The pattern for an absolute path, such as `//home/me`.
pub fn path(absolute: &Path) -> String {
    let spelling = Spelling::of(absolute);
    let names: Vec<_> = spelling.names().collect();
    format!("//{}", escape_path(&names.join("/")))
}
