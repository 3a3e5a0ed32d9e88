//! Makes each kind of change, with its checkpoint. Each function returns the checkpoint's mark.

use std::path::Path;

use toolyard_core::SessionState;
use toolyard_core::support::lock;

use super::change::Change;
use super::stored::Stored;
use super::{Checkpoint, Checkpoints};
use crate::error::{Error, ErrorKind, Fault};
use crate::place::Place;
use crate::{Fingerprint, LockedFile};

impl Checkpoints {
    pub(super) fn write(
        &self,
        file: LockedFile,
        content: &[u8],
        session: &SessionState,
        call_id: &str,
    ) -> Result<u64, Error> {
        let path = file.path().to_owned();
        let before = file.content().map(|old| Stored::write(old, &path, session, call_id));
        let change = Change::Wrote {
            before: before.transpose()?,
            after: Fingerprint::of(content),
            created_parents: file.missing_parents(),
        };
        let mark = self.add(&path, change, call_id);
        file.replace(content).inspect_err(|_| self.withdraw(mark))?;
        Ok(mark)
    }

    pub(super) fn remove(
        &self,
        file: LockedFile,
        session: &SessionState,
        call_id: &str,
    ) -> Result<u64, Error> {
        let path = file.path().to_owned();
        let attributes = file.attributes()?;
        let removed = Stored::write(file.content().unwrap_or_default(), &path, session, call_id)?;
        let mark = self.add(&path, Change::Removed { removed, attributes }, call_id);
        file.remove().inspect_err(|_| self.withdraw(mark))?;
        Ok(mark)
    }

    pub(super) fn move_to(&self, file: LockedFile, to: &Path, call_id: &str) -> Result<u64, Error> {
        let from = file.path().to_owned();
        let content = file.fingerprint().ok_or(Fault::from(ErrorKind::NotFound).at(&from))?;
        let created_parents = Place::find(to).map_err(|fault| fault.at(to))?.missing.len();
        let _still_locked = file.move_to(to)?;
        let change = Change::Moved { moved_from: from, content, created_parents };
        Ok(self.add(to, change, call_id))
    }

    pub(super) fn remove_folder(&self, path: &Path, call_id: &str) -> Result<u64, Error> {
        let remove = || Place::find(path)?.remove_folder();
        let removed_folder = remove().map_err(|fault| fault.at(path))?;
        Ok(self.add(path, Change::RemovedFolder { removed_folder }, call_id))
    }

    /// Call it while the file is locked, so that two agents' changes are listed in their order.
    fn add(&self, path: &Path, change: Change, call_id: &str) -> u64 {
        let mut history = lock(&self.0);
        let mark = history.next;
        history.next += 1;
        let checkpoint =
            Checkpoint { mark, call_id: call_id.to_owned(), path: path.to_owned(), change };
        history.changes.push(checkpoint);
        mark
    }

    /// Forgets a change that failed. Its stored content goes too, to make room for taking back
    /// earlier changes, unless the file no longer holds it: after a failed write in place it may be
    /// the only whole copy.
    fn withdraw(&self, mark: u64) {
        let Some(mut checkpoint) = self.unlist(mark) else { return };
        let Some(stored) = checkpoint.change.stored() else { return };
        let is_whole = |file: LockedFile| file.fingerprint() == Some(stored.content);
        if LockedFile::open(&checkpoint.path).is_ok_and(is_whole) {
            stored.discard();
        }
    }
}
