//! How much of the disk old content may take, and which of it gives way.

use std::path::Path;

use toolyard_core::{Budget, StateDir};

use super::Checkpoint;
use super::history::{History, MAX_CHANGES};
use super::stored::{BLOCK, Stored};
use crate::Fingerprint;

const MAX_STORED_BYTES: u64 = 1 << 30;

pub(super) fn taken_by(changes: &[Checkpoint]) -> u64 {
    changes.iter().map(|checkpoint| checkpoint.change.room()).sum()
}

/// Drops content, oldest first, until `wanted` bytes are free. Returns how many are. The changes
/// stay listed, so that an undo that reaches them says what it cannot restore.
pub(super) fn free(changes: &mut [Checkpoint], wanted: u64) -> u64 {
    let mut freed = 0;
    for checkpoint in changes {
        let room = checkpoint.change.room();
        if freed < wanted
            && room > 0
            && let Some(stored) = checkpoint.change.stored_mut()
        {
            stored.discard();
            freed += room;
        }
    }
    freed
}

/// How many bytes a file of this length lacks, if its disk and the state folder's are both that
/// full, as they are when they are one disk.
pub(super) fn lacking_for(file: &Path, length: usize, state_dir: &Path) -> Option<u64> {
    let lacking = |free| (length as u64 + BLOCK).checked_sub(free).filter(|bytes| *bytes > 0);
    let in_state_dir = lacking(free_bytes(state_dir)?)?;
    let beside_file = lacking(file.ancestors().find_map(free_bytes)?)?;
    Some(in_state_dir.min(beside_file))
}

/// Stores the old content that one call or one undo has replaced, as long as there is room. What it
/// has stored fits in the bounds, so only older content has to give way.
pub(super) struct Keeper<'a> {
    state_dir: &'a StateDir,
    budget: &'a Budget,
    room: u64,
}

impl<'a> Keeper<'a> {
    pub(super) fn new(state_dir: &'a StateDir, budget: &'a Budget) -> Self {
        let free = state_dir.path().ancestors().find_map(free_bytes).unwrap_or(u64::MAX);
        Self { state_dir, budget, room: MAX_STORED_BYTES.min(free / 2) }
    }

    pub(super) fn keep(
        &mut self,
        content: Vec<u8>,
        fingerprint: Fingerprint,
        path: &Path,
        call_id: &str,
    ) -> Option<Stored> {
        let size = content.len() as u64;
        self.room = self.room.checked_sub((size / BLOCK + 1) * BLOCK)?;
        self.budget.charge_stored_bytes(size).ok()?;
        Stored::write_scrambled(content, fingerprint, path, self.state_dir, call_id).ok()
    }
}

impl History {
    /// Lets older changes give way to those that were just added.
    pub(super) fn make_way(&mut self, state_dir: &StateDir) {
        self.keep_content_in_bounds(state_dir.path());
        self.write_pages(state_dir);
        self.keep_newest(MAX_CHANGES);
    }

    /// Leaves the disk as much free room as the old content takes. The files that are being edited
    /// and the output of jobs may have to fit on the same disk.
    fn keep_content_in_bounds(&mut self, state_dir: &Path) {
        let taken = self.pages.iter().map(|page| page.room).sum::<u64>() + taken_by(&self.changes);
        let fair_share = free_bytes(state_dir).map_or(u64::MAX, |free| free.midpoint(taken));
        self.free(taken.saturating_sub(fair_share.min(MAX_STORED_BYTES)));
    }

    /// Frees `wanted` bytes for a file that did not fit. If it cannot, it drops nothing.
    pub(super) fn make_room(&mut self, wanted: u64) -> bool {
        let (pages, changes) = self.not_held();
        let in_pages: u64 = self.pages[..pages].iter().map(|page| page.room).sum();
        let is_possible = in_pages + taken_by(&self.changes[..changes]) >= wanted;
        if is_possible {
            self.free(wanted);
        }
        is_possible
    }

    fn free(&mut self, mut wanted: u64) {
        let (pages, changes) = self.not_held();
        for page in &mut self.pages[..pages] {
            if wanted > 0 && page.room > 0 {
                wanted = wanted.saturating_sub(page.free(wanted));
            }
        }
        free(&mut self.changes[..changes], wanted);
    }

    /// How many of the pages, and how many of the changes in memory, may lose their content.
    fn not_held(&self) -> (usize, usize) {
        let first_held = self.first_held();
        let pages = self.pages.partition_point(|page| page.last_mark < first_held);
        (pages, self.changes.partition_point(|change| change.mark < first_held))
    }
}

/// The room on the disk that has this folder, if the system says.
#[cfg(unix)]
pub fn free_bytes(folder: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(folder).ok()?;
    // A file system that does not know its size gives zero for every figure.
    (disk.f_blocks > 0).then(|| disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// Here old content gives way only once a write has failed.
#[cfg(not(unix))]
pub fn free_bytes(_: &Path) -> Option<u64> {
    None
}

#[cfg(test)]
mod tests {
    use std::fs;

    use toolyard_core::support::lock;
    use toolyard_core::{BoxError, Extension, SessionState};

    use super::super::stored::{BLOCK, FOLDER};
    use crate::{Checkpoints, Error, ErrorKind, LockedFile};

    #[test]
    fn the_oldest_content_is_dropped_and_an_undo_that_needs_it_says_so() -> Result<(), BoxError> {
        let (folder, session) = (tempfile::tempdir()?, SessionState::default());
        let (path, checkpoints) = (folder.path().canonicalize()?.join("a"), Checkpoints::default());
        for number in 0..=250 {
            let content = number.to_string();
            checkpoints.replace(LockedFile::open(&path)?, content.as_bytes(), &session, "call")?;
        }
        let files = || fs::read_dir(session.state_dir.path().join(FOLDER)).map(Iterator::count);
        let pages = 2;
        assert!(!lock(&checkpoints.history).make_room(251 * BLOCK));
        assert_eq!(files()?, 250 + pages);
        assert!(lock(&checkpoints.history).make_room(120 * BLOCK));
        assert!(lock(&checkpoints.history).make_room(1));
        assert_eq!(files()?, 129 + pages);

        let undone = Checkpoints::restore(&checkpoints.save())?.undo_to(1);
        let refused: Vec<_> = undone.refused.iter().map(Error::kind).collect();
        assert_eq!((refused, fs::read(&path)?), (vec![ErrorKind::Expired], b"121".into()));
        Ok(())
    }
}
