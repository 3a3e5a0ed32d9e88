//! Where settings files live. Everything here blocks.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::SettingsProblem;

pub(super) const SHARED_FILE: &str = "settings.json";
pub(super) const LOCAL_FILE: &str = "settings.local.json";
/// The folders that hold the files of a project or a home directory, the one that wins first.
pub(super) const FOLDERS: [&str; 2] = [".toolyard", ".claude"];

/// The two files of this name in a project or home directory, the one that wins first.
pub(super) fn files_in(directory: &Path, name: &str) -> [PathBuf; 2] {
    FOLDERS.map(|folder| directory.join(folder).join(name))
}

pub(super) fn moved_user_file() -> Option<PathBuf> {
    let folder = Path::new(&std::env::var_os("CLAUDE_CONFIG_DIR")?).canonicalize().ok()?;
    Some(folder.join(SHARED_FILE))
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

/// The files of `managed-settings.d` beside a managed file. The last by name wins, so it is first.
fn drop_ins(managed_file: &Path) -> Result<Vec<PathBuf>, SettingsProblem> {
    let folder = managed_file.with_file_name("managed-settings.d");
    let unreadable =
        |error| SettingsProblem::new(&folder, None, format!("it cannot be read: {error}"));
    let entries = match fs::read_dir(&folder) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(Vec::new());
        }
        entries => entries.map_err(unreadable)?,
    };
    let mut files = Vec::new();
    for entry in entries {
        let entry = entry.map_err(unreadable)?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if name.ends_with(".json") && !name.starts_with('.') {
            files.push(entry.path());
        }
    }
    files.sort_by(|a, b| b.cmp(a));
    Ok(files)
}

/// The managed files, each after its drop-ins.
pub(super) fn with_drop_ins(managed: &[PathBuf]) -> Result<Vec<PathBuf>, SettingsProblem> {
    let mut files = Vec::new();
    for file in managed {
        files.extend(drop_ins(file)?);
        files.push(file.clone());
    }
    Ok(files)
}

/// The `managed-mcp.json` beside one of the managed files.
#[cfg(feature = "mcp")]
pub(super) fn managed_servers(managed: &[PathBuf]) -> Option<PathBuf> {
    let mut files = managed.iter().map(|it| it.with_file_name("managed-mcp.json"));
    files.find(|file| file.symlink_metadata().is_ok())
}

pub(super) fn real_home(home: Option<&Path>) -> Option<PathBuf> {
    let home = home.filter(|home| !home.as_os_str().is_empty())?;
    Some(home.canonicalize().unwrap_or_else(|_| home.to_owned()))
}
