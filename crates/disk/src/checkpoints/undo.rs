//! Takes changes back, newest first.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;

use toolyard_core::support::lock;

use super::Checkpoints;
use super::history::Hold;
use crate::error::{Error, Fault};

/// What an undo did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Undone {
    /// The files that are back as they were, or gone if they were created. A move counts as
    /// both of its paths.
    pub restored: Vec<PathBuf>,
    /// The files that could not be taken all the way back, usually because someone else has changed
    /// them. Nobody else's change was lost, and their remaining checkpoints are kept.
    pub refused: Vec<Error>,
}

impl Checkpoints {
    /// Undoes the chosen changes among those from `mark` on.
    pub(super) fn undo_from(&self, mark: u64, is_chosen: impl Fn(u64) -> bool) -> Undone {
        let _hold = Hold::from(&self.history, mark);
        let mut history = lock(&self.history);
        let loaded = history.load_from(mark);
        let chosen = history.changes.iter().filter(|it| it.mark >= mark && is_chosen(it.mark));
        let chosen: Vec<_> = chosen.cloned().collect();
        drop(history);

        let mut undone = Undone::default();
        // Once a change to a path cannot be undone, the earlier ones to that path must stay too.
        let mut stuck = HashSet::new();
        for mut checkpoint in chosen.into_iter().rev() {
            let paths = checkpoint.paths();
            let mut stays = paths.iter().any(|path| stuck.contains(path));
            if !stays && let Err(error) = checkpoint.change.undo(&checkpoint.path) {
                stuck.insert(error.path().to_owned());
                undone.refused.push(error);
                stays = true;
            }
            if stays {
                // An error names one path, so that of a move's other end would go unmentioned.
                if let [to, from] = &paths[..]
                    && let Some(unnamed) = paths.iter().find(|path| !stuck.contains(*path))
                {
                    let text =
                        format!("the move from {} to {} stays.", from.display(), to.display());
                    undone.refused.push(Fault::from(io::Error::other(text)).at(unnamed));
                }
                stuck.extend(paths);
                continue;
            }
            lock(&self.history).remove(checkpoint.mark);
            if let Some(stored) = checkpoint.change.stored_mut() {
                stored.discard();
            }
            undone.restored.extend(paths);
        }
        undone.refused.extend(loaded.err());

        // A path is listed once, where its oldest change was undone, and only if it is not stuck.
        let mut left_out = stuck;
        undone.restored.reverse();
        undone.restored.retain(|path| left_out.insert(path.clone()));
        undone.restored.reverse();
        undone
    }
}
