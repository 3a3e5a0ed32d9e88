//! Changes in a worktree that has been removed since.

use std::collections::HashSet;
use std::path::PathBuf;

use toolyard_core::support::is_worktree;

use crate::checkpoints::Checkpoint;
use crate::checkpoints::change::Change;

/// Turns each such change into a remark. Undoing it would bring the folder back as a plain one, with
/// a few of its files. A worktree whose removal is itself among the changes comes back whole.
pub(super) fn pass_over_removed(changes: &mut [Checkpoint]) {
    let removed_here = changes.iter().filter(|it| is_worktree(&it.path));
    let removed_here: HashSet<PathBuf> = removed_here.map(|it| it.path.clone()).collect();
    for checkpoint in changes {
        if let Some(worktree) = checkpoint.path.ancestors().skip(1).find(|it| is_worktree(it))
            && !removed_here.contains(worktree)
            && !worktree.exists()
        {
            let remark = format!(
                "The changes in the worktree {} were not taken back, since it has been removed.",
                worktree.display()
            );
            checkpoint.change = Change::Remark { remark };
        }
    }
}
