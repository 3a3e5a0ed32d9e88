//! Removing temporary state folders, also those of killed processes. All of it blocks.

use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{IN_USE, StateDir, TEMPORARY_ID_DIGITS, TEMPORARY_PREFIX};

/// A folder may hold the only old content of files that a kill left half changed.
const UNFINISHED_ARE_KEPT: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// Removes the abandoned state folders that are directly in `parent`.
pub(super) fn sweep(parent: &Path) {
    for folder in temporary_folders(parent) {
        if let Some(_lock) = lock_if_abandoned(&folder)
            && !has_unfinished_change(&folder)
        {
            // What cannot be removed now is tried again by the next sweep.
            let _ = remove_all(&folder);
        }
    }
}

/// This user's temporary state folders that are directly in `parent`.
pub(super) fn temporary_folders(parent: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for entry in parent.read_dir().into_iter().flatten().flatten() {
        if has_temporary_name(&entry.path()) && is_own_folder(&entry.path()) {
            folders.push(entry.path());
        }
    }
    folders
}

/// A link is not taken for a folder.
pub(super) fn is_own_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir() && is_this_users(&found))
}

pub(super) fn has_unfinished_change(folder: &Path) -> bool {
    let mut records = folder.join(StateDir::UNFINISHED).read_dir().into_iter().flatten().flatten();
    records.any(|record| {
        let written = record.metadata().and_then(|found| found.modified());
        written.is_ok_and(|time| time.elapsed().unwrap_or_default() < UNFINISHED_ARE_KEPT)
    })
}

pub(super) fn has_temporary_name(folder: &Path) -> bool {
    let id = folder.file_name().and_then(|name| name.to_str()?.strip_prefix(TEMPORARY_PREFIX));
    id.is_some_and(|id| {
        id.len() == TEMPORARY_ID_DIGITS && id.bytes().all(|it| it.is_ascii_hexdigit())
    })
}

#[cfg(unix)]
fn is_this_users(folder: &Metadata) -> bool {
    use std::os::fd::OwnedFd;
    use std::os::unix::fs::MetadataExt;

    // The standard library cannot say who the user is. But a new pipe belongs to them, and unlike
    // a new file it can be made on a full disk.
    let pipe = io::pipe().and_then(|(reader, _)| File::from(OwnedFd::from(reader)).metadata());
    pipe.is_ok_and(|ours| ours.uid() == folder.uid())
}

/// On Windows each user has a temporary directory of their own.
#[cfg(not(unix))]
fn is_this_users(_: &Metadata) -> bool {
    true
}

/// The system frees a process's locks when it ends, however that happens.
fn lock_if_abandoned(folder: &Path) -> Option<File> {
    let in_use = folder.join(IN_USE);
    let was_locked = in_use.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
    if !was_locked {
        return None;
    }
    File::open(in_use).ok().filter(|file| file.try_lock().is_ok())
}

pub(super) fn remove_all(folder: &Path) -> io::Result<()> {
    if remove_marker_last(folder).is_err() {
        // A command may have left read-only folders, from which nothing can be removed.
        open_up(folder);
        remove_marker_last(folder)?;
    }
    Ok(())
}

/// If the process ends meanwhile, the next sweep still knows the folder by [`IN_USE`].
fn remove_marker_last(folder: &Path) -> io::Result<()> {
    if !folder.is_symlink() {
        for entry in folder.read_dir()? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                std::fs::remove_dir_all(entry.path())?;
            }
        }
    }
    std::fs::remove_dir_all(folder)
}

fn open_up(folder: &Path) {
    let mut waiting = vec![folder.to_owned()];
    while let Some(folder) = waiting.pop() {
        // What cannot be opened shows as an error of the removal.
        #[cfg(unix)]
        let _ =
            std::fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o700));
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                waiting.push(entry.path());
            }
        }
    }
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::fs;
    use std::time::SystemTime;

    use super::*;

    /// A folder as a killed process leaves it.
    fn left_behind(parent: &Path, name: &str) -> PathBuf {
        let folder = parent.join(name);
        fs::create_dir_all(folder.join("jobs")).unwrap();
        fs::write(folder.join(IN_USE), [0]).unwrap();
        folder
    }

    fn temporary_name(digit: char) -> String {
        format!("toolyard-{}", digit.to_string().repeat(20))
    }

    #[test]
    fn only_temporary_folders_whose_owner_is_gone_are_swept() {
        let scratch = tempfile::tempdir().unwrap();
        let parent = scratch.path();
        let copy = left_behind(parent, "toolyard-backup");
        let abandoned = left_behind(parent, &temporary_name('1'));
        std::os::unix::fs::symlink(&copy, abandoned.join("link")).unwrap();
        let link = parent.join(temporary_name('2'));
        std::os::unix::fs::symlink(&copy, &link).unwrap();
        let in_use = left_behind(parent, &temporary_name('3'));
        let owner = File::open(in_use.join(IN_USE)).unwrap();
        owner.lock().unwrap();
        let not_locked_yet = left_behind(parent, &temporary_name('4'));
        fs::write(not_locked_yet.join(IN_USE), "").unwrap();
        let chosen = left_behind(parent, &temporary_name('5'));
        drop(crate::StateDir::at(&chosen));

        sweep(parent);
        assert!(!abandoned.exists());
        for kept in [copy, link, in_use, not_locked_yet, chosen] {
            assert!(kept.join("jobs").exists(), "{kept:?}");
        }
    }

    #[test]
    fn a_folder_with_an_unfinished_change_is_kept_for_a_week() {
        let parent = tempfile::tempdir().unwrap();
        let folder = left_behind(parent.path(), &temporary_name('1'));
        fs::create_dir(folder.join(StateDir::UNFINISHED)).unwrap();
        let record = File::create(folder.join(StateDir::UNFINISHED).join("record")).unwrap();
        sweep(parent.path());
        assert!(folder.exists());

        record.set_modified(SystemTime::now() - UNFINISHED_ARE_KEPT).unwrap();
        sweep(parent.path());
        assert!(!folder.exists());
    }

    #[test]
    #[ignore = "needs root"]
    fn another_users_folder_is_not_swept() {
        let parent = tempfile::tempdir().unwrap();
        let theirs = left_behind(parent.path(), &temporary_name('1'));
        std::os::unix::fs::chown(&theirs, Some(12345), None).unwrap();
        sweep(parent.path());
        assert!(theirs.join("jobs").exists());
    }
}
