//! Finding a program on a search path.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// Finds the executable called `name` in `search_path`, which has the form of `PATH`.
///
/// Relative entries are skipped, so that a project cannot stand in for a program.
pub fn find_program(name: impl AsRef<OsStr>, search_path: impl AsRef<OsStr>) -> Option<PathBuf> {
    std::env::split_paths(&search_path)
        .filter(|folder| folder.is_absolute())
        .find_map(|folder| executable(folder.join(name.as_ref())))
}

/// Whether `program` is a name to look up rather than a path.
pub(crate) fn is_bare_name(program: &OsStr) -> bool {
    Path::new(program).file_name() == Some(program)
}

#[cfg(unix)]
fn executable(path: PathBuf) -> Option<PathBuf> {
    let may_run = rustix::fs::access(&path, rustix::fs::Access::EXEC_OK).is_ok();
    (may_run && path.is_file()).then_some(path)
}

#[cfg(windows)]
fn executable(path: PathBuf) -> Option<PathBuf> {
    let as_given = path.extension().map(|_| path.clone());
    let extended = ["exe", "com", "cmd", "bat"].map(|ending| path.with_added_extension(ending));
    as_given.into_iter().chain(extended).find(|candidate| candidate.is_file())
}
