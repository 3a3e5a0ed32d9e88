//! The last resort on a full disk: old content that other sessions have left in a state folder which
//! the host has named.

use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use super::interrupted::records_in;
use super::page;
use super::stored::FOLDER;

/// Frees `wanted` bytes, oldest content first. If it cannot, it drops nothing. `own_records` is how
/// many of the records of unfinished changes are the caller's.
pub(super) fn make_room(
    state_dir: &Path,
    wanted: u64,
    spared: &HashSet<PathBuf>,
    own_records: usize,
) -> bool {
    let mut files = Vec::new();
    for entry in state_dir.join(FOLDER).read_dir().into_iter().flatten().flatten() {
        if let Ok(found) = entry.metadata()
            && let Ok(written) = found.modified()
            && found.is_file()
            && !spared.contains(&entry.path())
            && !entry.file_name().to_string_lossy().starts_with(page::NAME_PREFIX)
        {
            files.push((written, found.len(), entry.path()));
        }
    }
    // A running call may need its content to take its steps back. It makes its record before it
    // stores any, so this comes after the listing.
    let running = records_in(state_dir).iter().filter(|record| is_locked(record)).count();
    if running > own_records || files.iter().map(|(_, size, _)| size).sum::<u64>() < wanted {
        return false;
    }

    files.sort();
    let mut freed = 0;
    for (_, size, path) in files {
        // Emptied and not removed: its session still has the name, so no other file may get it.
        if freed < wanted && File::options().write(true).truncate(true).open(path).is_ok() {
            freed += size;
        }
    }
    freed >= wanted
}

fn is_locked(record: &Path) -> bool {
    File::open(record).is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
}
