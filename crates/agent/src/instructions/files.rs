//! Where the instructions come from: this machine's disk, or what a remote workspace has sent.

use std::path::{Path, PathBuf};

use super::entry::Entry;

/// The main instructions may take an eighth of the window, and all other folders' as much again.
const PARTS_OF_WINDOW: u64 = 8;
const MAX_TOKENS: u64 = 16_000;
const TOKENS_IF_WINDOW_UNKNOWN: u64 = 8_000;
/// With more imports than one for this many tokens, there would be little room for their texts.
pub(super) const TOKENS_PER_IMPORT: usize = 128;

pub(super) trait Files {
    fn place(&self) -> Place;

    /// The user's files, and the project's from its root down to the working directory. `None` if
    /// they are not known now.
    fn main(&self) -> Option<Vec<Entry>>;

    /// The files of a folder, which is relative to the root. `None` if it is gone, is part of the
    /// main instructions, or is not known now.
    fn folder(&self, folder: &Path) -> Option<Vec<Entry>>;
}

#[derive(Debug, Clone)]
pub(super) struct Place {
    /// The repository's root, or the working directory if that is in no repository.
    pub(super) root: PathBuf,
    pub(super) cwd: PathBuf,
    /// `None` if a remote workspace has not said.
    pub(super) platform: Option<String>,
}

/// The room for the main instructions, in tokens.
pub(super) fn room_in(window: Option<u64>) -> usize {
    let room = match window {
        Some(tokens) => (tokens / PARTS_OF_WINDOW).min(MAX_TOKENS),
        None => TOKENS_IF_WINDOW_UNKNOWN,
    };
    room as usize
}
