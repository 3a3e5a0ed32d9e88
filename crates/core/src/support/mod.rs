//! Small helpers that toolyard's own crates share. They are not promised.

pub mod any_path;
mod blocking;
pub mod delta;
pub mod diff;
pub mod json;
pub mod lines;
mod output_file;
mod text;

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use crate::path::normalize;
pub use blocking::{Blocking, spawn_blocking};
pub use output_file::OutputFile;
pub use text::{
    clip, clip_bytes, clip_to_line, clip_with_mark, ends_lines_with_cr, estimate_tokens,
    fair_share, first_chars, head_and_tail, last_chars,
};

/// Locks a mutex even if a thread panicked while holding it. A tool's panic is caught, and must
/// not take the session with it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// 32 hexadecimal digits that nobody can predict. For a shorter id, take up to 12 from the front:
/// the thirteenth is always a 4.
pub fn random_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// The folder of a home that holds tokens. Tools and confined commands are kept away from it.
pub const CREDENTIALS: &str = ".toolyard/credentials";

/// Creates a folder and its missing parents, on Unix for their owner alone.
pub fn create_private_folder(path: &Path) -> std::io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Opens a file to read and write. On Unix, it and any folders that have to be created are for their
/// owner alone.
pub fn open_private_file(path: &Path) -> std::io::Result<std::fs::File> {
    if let Some(folder) = path.parent() {
        create_private_folder(folder)?;
    }
    let mut options = std::fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true).create(true).truncate(false).open(path)
}

/// The folder of a checkout that holds toolyard's worktrees.
pub const WORKTREES: &str = ".toolyard/worktrees";

/// Whether this is the top of one of toolyard's worktrees.
pub fn is_worktree(folder: &Path) -> bool {
    folder.parent().is_some_and(|parent| parent.ends_with(WORKTREES))
}
