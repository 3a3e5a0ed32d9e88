//! The folder that holds the worktrees, and the hidden files in it that keep them sound.
//!
//! - `.NAME.unfinished` exists from before a worktree's first step until after its last.
//! - `.lock` is locked by each process that is making a worktree. So a process that has the lock
//!   to itself knows that whatever is unfinished has been abandoned.
//! - `.removed-ID` is a removed worktree or a scratch folder, which anybody may delete.
//!
//! No worktree's name starts with a dot. Everything here blocks on the file system.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use toolyard_core::support::random_id;
use toolyard_disk::LockedFile;

use crate::worktree::Worktree;

pub(super) const REMOVED: &str = ".removed-";
pub(super) const LOCK_POLL: Duration = Duration::from_millis(20);

/// Who else may hold the lock meanwhile.
#[derive(Clone, Copy)]
pub(super) enum Sharing {
    /// Those who make worktrees with new names, which cannot collide.
    OtherMakers,
    Nobody,
}

/// The system's lock on a folder, or on the `.lock` that stands for one.
pub(super) struct FolderLock(File);

impl FolderLock {
    /// `None` if the lock is taken.
    pub(super) fn try_on(file: File, sharing: Sharing) -> Option<Self> {
        let attempt = match sharing {
            Sharing::OtherMakers => file.try_lock_shared(),
            Sharing::Nobody => file.try_lock(),
        };
        match attempt {
            Err(TryLockError::WouldBlock) => None,
            // Worktrees must still work on a file system that has no locks.
            Ok(()) | Err(TryLockError::Error(_)) => Some(Self(file)),
        }
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        // A child that was forked meanwhile shares the descriptor, and would keep the lock.
        let _ = self.0.unlock();
    }
}

/// Deletes what interrupted removals have left.
pub(super) fn sweep(folder: &Path) -> io::Result<()> {
    for entry in folder.read_dir()?.flatten() {
        if entry.file_name().to_string_lossy().starts_with(REMOVED) {
            // Whoever removed the worktree was told if its files cannot be deleted.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    Ok(())
}

/// Makes the folder, and hides it from git.
pub(super) fn prepare(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let ignore = folder.join(".gitignore");
    let is_written = || ignore.symlink_metadata().is_ok_and(|found| found.len() > 0);
    if !is_written()
        && let Err(error) = LockedFile::open(&ignore).and_then(|file| file.replace(b"*\n"))
        // Somebody else may have been quicker.
        && !is_written()
    {
        return Err(error.into());
    }
    create_empty(&folder.join(".lock"))
}

/// `None` if the lock is taken.
pub(super) fn try_lock(folder: &Path, sharing: Sharing) -> io::Result<Option<FolderLock>> {
    Ok(FolderLock::try_on(toolyard_disk::open_regular(&folder.join(".lock"))?, sharing))
}

pub(super) fn mark_unfinished(worktree: &Worktree) -> io::Result<()> {
    create_empty(&marker(worktree))
}

pub(super) fn is_marked_unfinished(worktree: &Worktree) -> bool {
    exists(&marker(worktree))
}

pub(super) fn unmark(worktree: &Worktree) -> io::Result<()> {
    match fs::remove_file(marker(worktree)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// Takes a worktree's folder away in one step, so that nobody finds it half deleted. Returns where
/// it now waits to be deleted, or `None` if it was gone already.
pub(super) fn take_away(worktree: &Worktree) -> io::Result<Option<PathBuf>> {
    let removed = worktree.path.with_file_name(format!("{REMOVED}{:.12}", random_id()));
    match fs::rename(&worktree.path, &removed) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        renamed => renamed.map(|()| Some(removed)),
    }
}

/// Keeps a worktree's files under another name, as a plain folder, and returns that.
pub(super) fn set_aside(worktree: &Worktree) -> io::Result<PathBuf> {
    let kept = worktree.path.with_added_extension(format!("kept-{:.6}", random_id()));
    fs::rename(&worktree.path, &kept)?;
    // Through this file, git would take the folder for the worktree that replaces it.
    let _ = fs::remove_file(kept.join(".git"));
    Ok(kept)
}

/// Whether anything has this name, be it a broken link.
pub(super) fn exists(path: &Path) -> bool {
    !path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound)
}

pub(super) fn is_filled(folder: &Path) -> bool {
    folder.read_dir().is_ok_and(|mut entries| entries.next().is_some())
}

fn marker(worktree: &Worktree) -> PathBuf {
    let name = worktree.path.file_name().unwrap_or_default();
    worktree.path.with_file_name(format!(".{}.unfinished", name.display()))
}

/// It follows no link.
fn create_empty(path: &Path) -> io::Result<()> {
    match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        created => created.map(drop),
    }
}
