//! Finding the repository that a folder is in.

use std::path::{Path, PathBuf};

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

/// The folders above the project, up to the root of its repository. The nearest is first.
#[doc(hidden)] // For settings files.
pub fn folders_above(project: &Path, home: Option<&Path>) -> Vec<PathBuf> {
    let Some(root) = repository_root(project, home) else { return Vec::new() };
    let above = project.ancestors().skip(1).take_while(|folder| folder.starts_with(root));
    above.map(Path::to_owned).collect()
}

/// If the project is in a linked worktree, the main checkout. A person's local settings are only
/// there, since git does not track them.
#[doc(hidden)] // For settings files.
pub fn main_checkout(project: &Path, home: Option<&Path>) -> Option<PathBuf> {
    let root = repository_root(project, home)?;
    let link = crate::open_regular(&root.join(".git")).ok()?;
    let link = std::io::read_to_string(std::io::Read::take(link, 8_192)).ok()?;
    let own_folder = root.join(link.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
    let worktrees = own_folder.parent().filter(|folder| folder.ends_with(".git/worktrees"))?;
    let main = worktrees.parent()?.parent()?;
    (home != Some(main)).then(|| main.to_owned())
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
