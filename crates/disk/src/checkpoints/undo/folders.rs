//! The folders that are needed for what an undo leaves or brings back.
//!
//! A person may have put a file in a folder that a call made. If a later call has removed the file,
//! it comes back, and so the folder has to stay.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use toolyard_journal::{Kind, Stamp};

use super::plan::Plan;
use crate::checkpoints::node::Node;

#[derive(Default)]
pub(super) struct Folders<'a> {
    needed: HashSet<&'a Path>,
    /// Those that are needed, but where there will be a file or a link even so.
    taken: HashSet<&'a Path>,
}

impl<'a> Folders<'a> {
    /// Notes what the plans need, and which of the needs that they already knew they do not meet.
    pub(super) fn learn(&mut self, plans: &[Plan<'a>]) {
        let targets: HashMap<_, _> =
            plans.iter().map(|plan| (plan.chain.path, &plan.target.node)).collect();
        self.taken.extend(self.needed.iter().filter(|folder| match targets.get(*folder) {
            Some(node) => **node != Node::Absent && !node.is_folder(),
            None => Stamp::at(folder).is_some_and(|stamp| stamp.kind != Kind::Folder),
        }));
        let moved: HashSet<_> =
            plans.iter().filter_map(|it| it.target.move_from.as_deref()).collect();
        for Plan { chain, target, .. } in plans.iter().filter(|it| it.target.node != Node::Absent) {
            if chain.now.node == Node::Absent {
                self.needed.extend(chain.path.ancestors().skip(1));
            } else if !target.node.is_folder() && keeps_an_entry(chain.path, &targets, &moved) {
                self.needed.insert(chain.path);
            }
        }
    }

    /// It grows with whatever is learnt.
    pub(super) fn count(&self) -> usize {
        self.needed.len() + self.taken.len()
    }

    pub(super) fn is_needed(&self, path: &Path) -> bool {
        self.needed.contains(path)
    }

    /// What keeps anything from being made at this path.
    pub(super) fn taken_above<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        path.ancestors().skip(1).find(|folder| self.taken.contains(folder))
    }
}

/// Whether this is a folder that the undo will not empty. Other plans must know that beforehand,
/// since what is to take its place will then not come back.
fn keeps_an_entry(path: &Path, targets: &HashMap<&Path, &Node>, moved: &HashSet<&Path>) -> bool {
    if moved.contains(path) || Stamp::at(path).is_none_or(|stamp| stamp.kind != Kind::Folder) {
        return false;
    }
    path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).any(|entry| {
        targets.get(&*entry).is_none_or(|node| **node != Node::Absent)
            || keeps_an_entry(&entry, targets, moved)
    })
}
