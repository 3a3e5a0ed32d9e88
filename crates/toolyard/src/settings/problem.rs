//! What can be wrong with a settings file.

use std::fmt;
use std::path::{Path, PathBuf};

/// A fault in a settings file, or a warning about one. It reads as `file:line: message`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SettingsProblem {
    /// The file.
    pub file: PathBuf,
    /// The line, counted from 1, unless the problem is with the whole file.
    pub line: Option<usize>,
    /// What is wrong.
    pub message: String,
}

impl SettingsProblem {
    pub(super) fn new(file: &Path, line: Option<usize>, message: impl fmt::Display) -> Self {
        // Messages quote the file, which may be a stranger's, and end up on a terminal.
        let mut printable = String::new();
        for c in message.to_string().chars() {
            if c.is_control() { printable.extend(c.escape_default()) } else { printable.push(c) }
        }
        Self { file: file.to_owned(), line, message: printable }
    }
}

impl fmt::Display for SettingsProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", self.file.display(), self.message)
    }
}

impl std::error::Error for SettingsProblem {}
