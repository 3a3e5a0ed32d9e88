//! Makes one call's changes, each with its checkpoint.

use std::fmt::Display;
use std::io;
use std::path::Path;

use toolyard_core::SessionState;
use toolyard_core::support::lock;

use super::author::Author;
use super::change::Change;
use super::commands::Claim;
use super::history::Hold;
use super::stored::{NotWritten, Stored};
use super::unfinished::{Planned, UnderWay};
use super::{Checkpoint, Checkpoints, Undone, other_sessions, room};
use crate::error::{Error, ErrorKind, Fault};
use crate::place::Place;
use crate::{Fingerprint, LockedFile};

pub(super) struct Recorder<'a> {
    checkpoints: &'a Checkpoints,
    session: &'a SessionState,
    author: Author,
    /// So that the changes are not also taken for those of a command that is running.
    _claim: Option<Claim>,
    hold: Hold<'a>,
    /// Those of the changes that it has made.
    marks: Vec<u64>,
    under_way: Option<UnderWay>,
    /// Set if a write in place has failed, and so has the writing back of the old content.
    pub(super) half_written: Option<Error>,
}

impl<'a> Recorder<'a> {
    /// Fails, once, if a call that was killed has left these files half changed.
    pub(super) fn begin(
        checkpoints: &'a Checkpoints,
        plan: Vec<Planned>,
        session: &'a SessionState,
        call_id: &'a str,
    ) -> Result<Self, Error> {
        checkpoints.refuse_after_interruption(&plan, session)?;
        let claim = checkpoints.claim(plan.iter().map(|planned| planned.path.clone()));
        let hold = Hold::from(&checkpoints.history, checkpoints.mark());
        let mut recorder = Self {
            checkpoints,
            session,
            author: checkpoints.author(session, call_id),
            _claim: claim,
            hold,
            marks: Vec::new(),
            under_way: None,
            half_written: None,
        };
        // A single new file appears whole or not at all.
        if !matches!(plan[..], [] | [Planned { before: None, .. }]) {
            let note = || Ok(UnderWay::begin(&plan, &session.state_dir, call_id)?);
            recorder.under_way = Some(recorder.with_room(&plan[0].path, note)?);
        }
        Ok(recorder)
    }

    /// Keeps the changes, and lets older ones give way to them.
    pub(super) fn finish(mut self) {
        self.under_way = None;
        lock(&self.checkpoints.history).make_way(&self.session.state_dir);
    }

    pub(super) fn take_back(self) -> Undone {
        let is_own = |checkpoint: &Checkpoint| self.marks.contains(&checkpoint.mark);
        let mut undone = self.checkpoints.undo_chosen(self.hold.mark, is_own, None);
        undone.refused.extend(self.half_written);
        undone
    }

    /// `after` is the fingerprint of `content`.
    pub(super) fn write(
        &mut self,
        file: LockedFile,
        content: &[u8],
        after: Fingerprint,
    ) -> Result<(), Error> {
        let path = file.path().to_owned();
        let change = Change::Wrote {
            before: self.store(&file)?,
            after,
            created_parents: file.missing_parents(),
        };
        self.add(&path, change);
        if let Some(bytes) = room::lacking_for(&path, content.len(), self.session.state_dir.path())
        {
            // If that is not enough, the write says that the disk is full.
            self.make_room(bytes);
        }
        let written =
            self.checkpoints.watching_other_names(&path, &self.author, || file.replace(content));
        written.inspect_err(|error| self.withdraw_last(error))
    }

    pub(super) fn remove(&mut self, file: LockedFile) -> Result<(), Error> {
        let path = file.path().to_owned();
        let attributes = file.attributes()?;
        let removed = self.store(&file)?.ok_or(Fault::from(ErrorKind::NotFound).at(&path))?;
        self.add(&path, Change::Removed { removed, attributes });
        file.remove().inspect_err(|error| self.withdraw_last(error))
    }

    pub(super) fn move_to(&mut self, file: LockedFile, to: &Path) -> Result<(), Error> {
        let from = file.path().to_owned();
        let content = file.fingerprint().ok_or(Fault::from(ErrorKind::NotFound).at(&from))?;
        let created_parents = Place::find(to).map_err(|fault| fault.at(to))?.missing.len();
        self.add(to, Change::Moved { moved_from: from, content, created_parents });
        file.move_to(to).map(drop).inspect_err(|error| self.withdraw_last(error))
    }

    pub(super) fn remove_folder(&mut self, path: &Path) -> Result<(), Error> {
        let remove = || Place::find(path)?.remove_folder();
        let removed_folder = remove().map_err(|fault| fault.at(path))?;
        self.add(path, Change::RemovedFolder { removed_folder });
        Ok(())
    }

    /// `None` if the file does not exist.
    fn store(&self, file: &LockedFile) -> Result<Option<Stored>, Error> {
        let Some((content, fingerprint)) = file.content().zip(file.fingerprint()) else {
            return Ok(None);
        };
        let path = file.path();
        let charge = self.session.budget.charge_stored_bytes(content.len() as u64);
        charge.map_err(|limit| no_checkpoint(&limit, path))?;
        let write = || {
            Stored::write(content, fingerprint, path, &self.session.state_dir, &self.author.call_id)
        };
        self.with_room(path, write).map(Some)
    }

    /// Writes to the state folder for a change to `path`. If it is full, the oldest content gives way.
    fn with_room<T>(
        &self,
        path: &Path,
        write: impl Fn() -> Result<T, NotWritten>,
    ) -> Result<T, Error> {
        use io::ErrorKind::{QuotaExceeded, StorageFull};
        loop {
            let NotWritten { cause, missing } = match write() {
                Ok(written) => return Ok(written),
                Err(failure) => failure,
            };
            let is_full = matches!(cause.kind(), StorageFull | QuotaExceeded);
            if !is_full || !self.make_room(missing) {
                let folder = self.session.state_dir.path().display();
                return Err(no_checkpoint(&format!("{folder}: {cause}"), path));
            }
        }
    }

    fn make_room(&self, wanted: u64) -> bool {
        let mut history = lock(&self.checkpoints.history);
        if history.make_room(wanted) {
            return true;
        }
        let stored = history.changes.iter().filter_map(|it| Some(&it.change.stored()?.file));
        let spared = stored.chain(&history.only_copies).cloned().collect();
        drop(history);
        let own_records = usize::from(self.under_way.is_some());
        other_sessions::make_room(self.session.state_dir.path(), wanted, &spared, own_records)
    }

    /// Call it while the file is locked, so that two agents' changes are listed in their order.
    fn add(&mut self, path: &Path, change: Change) {
        let checkpoint = lock(&self.checkpoints.history).add(path.to_owned(), change, &self.author);
        self.marks.push(checkpoint.mark);
        if let Some(under_way) = &mut self.under_way {
            under_way.add(&checkpoint);
        }
    }

    /// Forgets a change that failed. Its stored content goes too, to make room for taking back
    /// earlier changes, unless the file no longer holds it: after a failed write in place it may be
    /// the only whole copy.
    fn withdraw_last(&mut self, failure: &Error) {
        let Some(mark) = self.marks.pop() else { return };
        let Some(mut checkpoint) = lock(&self.checkpoints.history).remove(mark) else { return };
        let Some(stored) = checkpoint.change.stored_mut() else { return };
        if Fingerprint::of_file(&checkpoint.path) == Some(stored.content) {
            stored.discard();
        } else if failure.kind() == ErrorKind::Io {
            let text = format!(
                "it is left half written, and could not be put back ({failure}) Its old content is \
                 in {}, after the first line.",
                stored.file.display()
            );
            lock(&self.checkpoints.history).only_copies.push(stored.file.clone());
            self.half_written = Some(Fault::from(io::Error::other(text)).at(&checkpoint.path));
        }
    }
}

fn no_checkpoint(cause: &dyn Display, path: &Path) -> Error {
    let text =
        format!("not changed, since no checkpoint could be stored ({cause}). Tell the user.");
    Fault::from(io::Error::other(text)).at(path)
}
