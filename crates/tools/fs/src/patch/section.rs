//! The parts of a patch.

/// What a patch does to one file. `Path` is first the text that names a file, and later where it is.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Section<Path> {
    Add { path: Path, text: String },
    Delete { path: Path },
    Update { path: Path, move_to: Option<Path>, hunks: Vec<Hunk> },
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Hunk {
    /// Lines of the file above the hunk, each within the one before it.
    pub(super) headers: Vec<String>,
    pub(super) lines: Vec<Line>,
    pub(super) at_end: bool,
    /// Whether the file should end with a line break afterwards. `None` leaves that as it is.
    pub(super) final_newline: Option<bool>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Line {
    Kept(String),
    Removed(String),
    Added(String),
}

impl Line {
    /// Its text, if the file has it before the change.
    pub(super) fn before(&self) -> Option<&str> {
        match self {
            Self::Kept(text) | Self::Removed(text) => Some(text),
            Self::Added(_) => None,
        }
    }

    /// Its text, if the file has it afterwards.
    pub(super) fn after(&self) -> Option<&str> {
        match self {
            Self::Kept(text) | Self::Added(text) => Some(text),
            Self::Removed(_) => None,
        }
    }
}
