//! Finding the repository that a folder is in.

use std::path::Path;

/// The root of the checkout that holds `start`, if there is one. It blocks.
pub fn repository_root<'a>(start: &'a Path, home: Option<&Path>) -> Option<&'a Path> {
    for folder in start.ancestors() {
        // Many people keep their home in git. If that counted, a download somewhere beneath it
        // would be part of one project with their keys.
        if home == Some(folder) || is_shared(folder) {
            break;
        }
        // In a worktree or a submodule, `.git` is a file.
        if folder.join(".git").exists() || folder.join(".jj").exists() {
            return Some(folder);
        }
    }
    None
}

/// Whether this is a folder like `/tmp`, where any user could plant a repository.
#[cfg(unix)]
fn is_shared(folder: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    const STICKY_AND_WRITABLE_BY_ALL: u32 = 0o1002;
    let Ok(metadata) = folder.metadata() else { return false };
    metadata.permissions().mode() & STICKY_AND_WRITABLE_BY_ALL == STICKY_AND_WRITABLE_BY_ALL
}

#[cfg(not(unix))]
fn is_shared(_: &Path) -> bool {
    false
}
