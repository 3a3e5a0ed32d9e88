//! Where settings files live.

use std::path::{Path, PathBuf};

pub(super) const SHARED_FILE: &str = "settings.json";
pub(super) const LOCAL_FILE: &str = "settings.local.json";

/// The two files of this name in a project or home directory, the one that wins first.
pub(super) fn files_in(directory: &Path, name: &str) -> [PathBuf; 2] {
    [".toolyard", ".claude"].map(|folder| directory.join(folder).join(name))
}

/// The files in which an administrator sets policy, the one that wins first.
pub(super) fn managed_files() -> Vec<PathBuf> {
    let folders = if cfg!(target_os = "macos") {
        ["/Library/Application Support/toolyard", "/Library/Application Support/ClaudeCode"]
    } else if cfg!(windows) {
        [r"C:\Program Files\toolyard", r"C:\Program Files\ClaudeCode"]
    } else {
        ["/etc/toolyard", "/etc/claude-code"]
    };
    folders.map(|folder| Path::new(folder).join("managed-settings.json")).into()
}
