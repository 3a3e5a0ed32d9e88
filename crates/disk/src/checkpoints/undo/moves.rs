//! Takes back a move that a tool made.

use std::io;
use std::path::Path;

use super::Undo;
use super::chain::changed_since;
use crate::checkpoints::Checkpoint;
use crate::checkpoints::change::Change;
use crate::error::{Error, Fault};
use crate::locked::remove_empty_parents;
use crate::{Fingerprint, LockedFile};

impl Undo<'_> {
    pub(super) fn move_back(&mut self, checkpoint: &Checkpoint) {
        let Change::Moved { moved_from: from, content, created_parents } = &checkpoint.change
        else {
            return;
        };
        let to = &checkpoint.path;
        if !self.stuck.contains(to) && !self.stuck.contains(from) {
            match undo_move(from, to, *content) {
                Ok(was_moved) => {
                    remove_empty_parents(to, *created_parents);
                    if was_moved && let Some(forcing) = &mut self.forcing {
                        forcing.record_move(to, from, *content);
                    }
                    self.done.insert(checkpoint.mark);
                    return;
                }
                Err(error) => self.refuse(error),
            }
        }
        // An error names one path, so that of the move's other end would go unmentioned.
        for end in [to, from] {
            let text = format!("the move from {} to {} stays.", from.display(), to.display());
            self.refuse(Fault::from(io::Error::other(text)).at(end));
        }
    }
}

/// False if the file was already back.
fn undo_move(from: &Path, to: &Path, content: Fingerprint) -> Result<bool, Error> {
    // Looked at and let go at once, since it may by now be another name of the moved file.
    let at_old_place = LockedFile::open(from)?.fingerprint();
    let file = LockedFile::open(to)?;
    match (at_old_place, file.fingerprint()) {
        (None, Some(now)) if now == content => file.move_to(from).map(|_| true),
        (Some(now), None) if now == content => Ok(false),
        (Some(_), _) => Err(changed_since(from)),
        (None, _) => Err(changed_since(to)),
    }
}
