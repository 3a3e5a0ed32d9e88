//! Follows the changes to one path back from what is there now.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::doubts::Doubts;
use super::folders::Folders;
use crate::checkpoints::Checkpoint;
use crate::checkpoints::change::Change;
use crate::checkpoints::node::{Found, Identity, Node};
use crate::checkpoints::stored::Stored;
use crate::error::{Error, ErrorKind, Fault};

pub(super) const NOT_EMPTY: Fault =
    Fault::Worded(ErrorKind::Changed, "was not removed, because it is not empty.");

/// What one checkpoint did to one path.
pub(super) struct Link<'a> {
    pub(super) checkpoint: &'a Checkpoint,
    pub(super) was: Node,
    pub(super) became: Node,
    /// The content that `was` has, if that can be used.
    pub(super) kept: Option<&'a Stored>,
    /// The path is only a folder that was made for the checkpoint's file.
    pub(super) is_parent: bool,
}

/// A path's changes, oldest first, and what is there now.
pub(super) struct Chain<'a> {
    pub(super) path: &'a Path,
    pub(super) links: Vec<Link<'a>>,
    pub(super) now: Found,
    /// It is a folder that the undo has given a wider mode than `now` has.
    pub(super) was_opened: bool,
}

/// What the rest of the undo means for a chain.
pub(super) struct Circumstances<'a> {
    pub(super) forced_from: u64,
    pub(super) doubts: Doubts<'a>,
    pub(super) folders: Folders<'a>,
    /// Things without a copy that lie at another path now, from where they can be moved back.
    pub(super) movable: HashMap<Identity, &'a Path>,
}

/// The state that a path is to get.
#[derive(Clone)]
pub(super) struct Target<'a> {
    pub(super) node: Node,
    pub(super) kept: Option<&'a Stored>,
    pub(super) move_from: Option<PathBuf>,
    /// The links from this index on are undone by it.
    pub(super) first_undone: usize,
}

impl Link<'_> {
    /// Whether it is a command's change, and not a tool's.
    pub(super) fn is_observed(&self) -> bool {
        matches!(self.checkpoint.change, Change::Observed(_))
    }
}

impl<'a> Chain<'a> {
    /// The oldest state that may and can be restored, and the reason if that is not the first.
    pub(super) fn walk_back(&self, circumstances: &Circumstances) -> (Target<'a>, Option<Error>) {
        let mut state = self.as_it_is();
        let mut best = state.clone();
        let mut best_folder = self.now.node.is_folder().then(|| state.clone());
        let mut is_on_disk = true;
        let mut forced_from = circumstances.forced_from;
        let mut obstacle = None;
        while let Some(index) = state.first_undone.checked_sub(1) {
            let link = &self.links[index];
            let is_in_state = |node: &Node| match is_on_disk {
                true => self.now.agrees_with(node),
                false => state.node.agrees_with(node),
            };
            let is_forced = link.checkpoint.mark >= forced_from;
            if is_forced || is_in_state(&link.became) {
                if !is_forced && let Some(doubt) = circumstances.doubts.about(link, self) {
                    let words =
                        format!("was left as it is: {doubt}. Force the undo to take it back.");
                    obstacle = Some(Fault::Explained(ErrorKind::Doubtful, words).at(self.path));
                    break;
                }
                state = state_before(link, index, state);
                is_on_disk = false;
                // What a forced undo has passed over is no obstacle for one that goes further.
                forced_from = forced_from.min(link.checkpoint.origin.forced_to.unwrap_or(u64::MAX));
            } else if let Some(index) =
                self.links[..=index].iter().rposition(|it| is_in_state(&it.was))
            {
                // A person has put it back, or an undo that was killed.
                state.first_undone = index;
            } else {
                obstacle = Some(changed_since(self.path));
                break;
            }
            if let Some(target) = self.obtain(&state, is_on_disk, circumstances) {
                if target.node.is_folder() {
                    best_folder = Some(target.clone());
                }
                best = target;
            }
        }
        if best.first_undone > state.first_undone {
            obstacle = Some(self.why_not_kept(best.first_undone - 1));
        }
        if !best.node.is_folder()
            && circumstances.folders.is_needed(self.path)
            && let Some(folder) = best_folder
        {
            (best, obstacle) = (folder, Some(NOT_EMPTY.at(self.path)));
        }
        if best.node != Node::Absent
            && let Some(taken) = circumstances.folders.taken_above(self.path)
        {
            let words = format!("was not restored, because {} is no folder now.", taken.display());
            let error = Fault::Explained(ErrorKind::Changed, words).at(self.path);
            return (self.as_it_is(), Some(error));
        }
        (best, obstacle)
    }

    /// The target that undoes nothing.
    pub(super) fn as_it_is(&self) -> Target<'a> {
        let node = self.now.node.clone();
        Target { node, kept: None, move_from: None, first_undone: self.links.len() }
    }

    /// `None` if this state cannot be made.
    fn obtain(
        &self,
        state: &Target<'a>,
        is_on_disk: bool,
        circumstances: &Circumstances,
    ) -> Option<Target<'a>> {
        let mut target = state.clone();
        match &state.node {
            _ if is_on_disk => {}
            Node::File { content, .. } if self.now.node.content() != Some(*content) => {
                state.kept?;
            }
            Node::Unkept { identity, .. } if self.now.identity() != Some(*identity) => {
                target.move_from = Some(circumstances.movable.get(identity)?.to_path_buf());
            }
            _ => {}
        }
        Some(target)
    }

    fn why_not_kept(&self, index: usize) -> Error {
        let link = &self.links[index];
        if let Some(Err(error)) = link.checkpoint.change.stored().map(|it| it.read(self.path)) {
            return error;
        }
        if link.was.is_folder() {
            let words =
                "was not restored, because no copy is kept of a large ignored folder or of .git.";
            return Fault::Worded(ErrorKind::NotKept, words).at(self.path);
        }
        Fault::from(ErrorKind::NotKept).at(self.path)
    }
}

fn state_before<'a>(link: &Link<'a>, index: usize, later: Target<'a>) -> Target<'a> {
    let mut node = link.was.clone();
    if let Node::File { attributes: attributes @ None, .. } = &mut node
        && let Node::File { attributes: unchanged, .. } = &later.node
    {
        attributes.clone_from(unchanged);
    }
    // A change of mode alone keeps no content, but a later change may have.
    let later_kept = later.kept.filter(|kept| node.content() == Some(kept.content));
    Target { node, kept: link.kept.or(later_kept), move_from: None, first_undone: index }
}

pub(super) fn changed_since(path: &Path) -> Error {
    let words = "was not restored, because someone else has changed it since.";
    Fault::Worded(ErrorKind::Changed, words).at(path)
}
