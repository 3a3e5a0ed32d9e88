//! Takes changes back.
//!
//! An undo does not replay changes one by one. [`survey`] finds what is at each path now, [`chain`]
//! follows the path's changes back to the oldest state that it may restore, [`plan`] settles what
//! paths need from each other, and [`apply`] then writes each path once. So a kill leaves a file as
//! the undo found it or as it should be.

mod apply;
mod chain;
mod doubts;
mod folders;
mod forced;
mod moves;
mod plan;
mod put;
mod survey;
mod worktrees;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use toolyard_core::SessionState;
use toolyard_core::support::lock;

use self::forced::Forcing;
use super::change::Change;
use super::history::Hold;
use super::{Checkpoint, Checkpoints};
use crate::error::{Error, ErrorKind, Fault};

/// What an undo did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Undone {
    /// The paths that are back as they were, or gone if they were created. A move counts as
    /// both of its paths.
    pub restored: Vec<PathBuf>,
    /// The paths that could not be taken all the way back, usually because someone else has changed
    /// them. Nobody else's change was lost, and their remaining checkpoints are kept.
    pub refused: Vec<Error>,
    /// Sentences for the person on what undo never touches, such as that git's `HEAD` has moved.
    pub remarks: Vec<String>,
    /// Set if the undo was forced.
    pub forced: Option<ForcedUndo>,
}

/// Where a forced undo stands in the list of changes. It is listed as a call would be.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ForcedUndo {
    /// An undo to this mark brings back all that it overwrote.
    pub mark: u64,
    /// The id that its checkpoints have.
    pub call_id: String,
}

/// An undo that is under way.
struct Undo<'a> {
    /// The changes from this mark on are undone even over what others have changed.
    forced_from: u64,
    forcing: Option<Forcing<'a>>,
    doubtful_jobs: BTreeSet<String>,
    /// If older changes are lost: the oldest that is left, whose call may lack some, and their path.
    cut_off: Option<(&'a Checkpoint, &'a Path)>,
    /// For a path at which a thing without a copy lay, the one that it has been moved back to.
    homes: HashMap<PathBuf, PathBuf>,
    /// The marks of the changes that have been taken back or reported.
    done: HashSet<u64>,
    /// Once a change to a path cannot be undone, the earlier ones to that path must stay too.
    stuck: HashSet<PathBuf>,
    refused: Vec<Error>,
}

impl Undo<'_> {
    fn refuse(&mut self, error: Error) {
        if self.stuck.insert(error.path().to_owned()) {
            self.refused.push(error);
        }
    }
}

impl Checkpoints {
    /// Undoes the chosen changes among those from `mark` on. With `forcing`, the undo is forced.
    pub(super) fn undo_chosen(
        &self,
        mark: u64,
        is_chosen: impl Fn(&Checkpoint) -> bool,
        forcing: Option<&SessionState>,
    ) -> Undone {
        let hold = Hold::from(&self.history, mark);
        let mut history = lock(&self.history);
        let loaded = history.load_from(mark);
        let chosen = history.changes.iter().filter(|it| it.mark >= mark && is_chosen(it));
        let mut chosen: Vec<_> = chosen.cloned().collect();
        let doubtful_jobs = history.doubtful_jobs.clone();
        drop(history);
        worktrees::pass_over_removed(&mut chosen);

        let _claim = self.claim(chosen.iter().flat_map(Checkpoint::paths));
        let mut undo = Undo {
            forced_from: if forcing.is_some() { mark } else { u64::MAX },
            forcing: forcing.map(|session| Forcing::begin(self, mark, session)),
            doubtful_jobs,
            cut_off: chosen.first().zip(loaded.as_ref().err().map(Error::path)),
            homes: HashMap::new(),
            done: HashSet::new(),
            stuck: HashSet::new(),
            refused: Vec::new(),
        };
        // A tool's move keeps no content, so it is undone in its turn, when the file is as it left it.
        let is_move = |checkpoint: &Checkpoint| matches!(checkpoint.change, Change::Moved { .. });
        for run in chosen.chunk_by(|one, next| !is_move(one) && !is_move(next)).rev() {
            match run {
                [only] if is_move(only) => undo.move_back(only),
                _ => undo.take_back(run),
            }
        }

        let forced = undo.forcing.take().map(Forcing::finish);
        let mut undone = Undone { forced, ..Undone::default() };
        report(&chosen, &mut undo, &mut undone);
        let done = undo.done;
        undone.refused.extend(loaded.err());
        drop(hold);
        match forcing {
            // The changes stay listed, for the case that the forced undo is taken back.
            Some(session) => lock(&self.history).make_way(&session.state_dir),
            None => self.drop_changes(&done),
        }
        undone
    }

    fn drop_changes(&self, marks: &HashSet<u64>) {
        let Some(&first) = marks.iter().min() else { return };
        let mut history = lock(&self.history);
        // A call may have moved some of them to a page by now.
        let _ = history.load_from(first);
        let dropped: Vec<_> =
            history.changes.extract_if(.., |it| marks.contains(&it.mark)).collect();
        drop(history);
        for mut checkpoint in dropped {
            if let Some(stored) = checkpoint.change.stored_mut() {
                stored.discard();
            }
        }
    }
}

fn report(chosen: &[Checkpoint], undo: &mut Undo, undone: &mut Undone) {
    for checkpoint in chosen {
        match &checkpoint.change {
            Change::Remark { remark } => {
                if !undone.remarks.contains(remark) {
                    undone.remarks.push(remark.clone());
                }
            }
            Change::Uncovered { uncovered } => {
                let path = undo.homes.get(&checkpoint.path).unwrap_or(&checkpoint.path);
                // If the folder has been removed since, that is all there is to say.
                if path.exists() {
                    undo.refuse(Fault::Explained(ErrorKind::NotKept, uncovered.clone()).at(path));
                }
            }
            _ if undo.done.contains(&checkpoint.mark) => {
                undone.restored.extend(checkpoint.paths().into_iter().rev());
                continue;
            }
            _ => continue,
        }
        undo.done.insert(checkpoint.mark);
    }
    // A path is listed once, in the place of its oldest change, and only if it is not stuck.
    let mut left_out = std::mem::take(&mut undo.stuck);
    undone.restored.retain(|path| left_out.insert(path.clone()));
    undone.restored.reverse();
    undone.refused = std::mem::take(&mut undo.refused);
}
