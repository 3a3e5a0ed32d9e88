//! What holds the place of a read-only path that does not exist, and how to recognise it.

use std::fs::{self, Metadata};
use std::path::Path;

/// The mode of a placeholder: private and sticky, which no ordinary file or folder needs.
pub(crate) const PLACEHOLDER_MODE: u32 = 0o1700;

/// The placeholder that other programs mind least, since they see it too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Holder {
    Folder,
    /// A file with this text, which means the same as having no file.
    File(&'static str),
    /// Anything in this place would change what git does. The supervisor refuses to create the path instead.
    Nothing,
}

impl Holder {
    pub(crate) fn of(path: &Path) -> Self {
        match path.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
            ".mcp.json" => Self::File("{\"mcpServers\": {}}\n"),
            "settings.json" | "settings.local.json" => Self::File("{}\n"),
            ".gitconfig" | "config.worktree" | ".env" => Self::File(""),
            name if name.starts_with(".env.") || path.ends_with(".git/config") => Self::File(""),
            "commondir" => Self::Nothing,
            _ => Self::Folder,
        }
    }
}

/// Whether it is a placeholder that nobody has put to use.
pub(crate) fn is_unused_placeholder(path: &Path, metadata: &Metadata) -> bool {
    if !is_placeholder(metadata) {
        return false;
    }
    if metadata.is_dir() {
        return !fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some());
    }
    let Holder::File(text) = Holder::of(path) else { return false };
    // It is empty for a moment while it is being made.
    metadata.len() == 0
        || metadata.len() == text.len() as u64
            && fs::read(path).is_ok_and(|it| it == text.as_bytes())
}

/// Whether it has a placeholder's mode.
#[cfg(unix)]
pub fn is_placeholder(metadata: &Metadata) -> bool {
    (metadata.is_dir() || metadata.is_file())
        && std::os::unix::fs::MetadataExt::mode(metadata) & 0o1777 == PLACEHOLDER_MODE
}

/// Only Linux has placeholders.
#[cfg(not(unix))]
pub fn is_placeholder(_: &Metadata) -> bool {
    false
}
