//! Carries plans out, in an order in which nothing is in another's way.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::forced::Forcing;
use super::plan::Plan;
use super::put;
use crate::checkpoints::node::{Found, Node};
use crate::error::{Error, ErrorKind, Fault};

/// A plan, and how far it has got.
struct Task<'plan, 'a> {
    plan: &'plan mut Plan<'a>,
    /// What is at the path by now.
    now: Found,
    has_failed: bool,
    /// Its checkpoint in a forced undo.
    mark: Option<u64>,
}

impl Task<'_, '_> {
    fn attempt(&mut self, work: impl FnOnce(&Plan, &Found) -> Result<(), Error>) -> bool {
        if !self.has_failed
            && let Err(error) = work(self.plan, &self.now)
        {
            self.plan.fail(error);
            self.has_failed = true;
        }
        !self.has_failed
    }

    /// Takes away what is there.
    fn clear(&mut self) {
        if self.attempt(put::remove) {
            self.now = Found::NOTHING;
        }
    }
}

/// A plan that fails is [given up](Plan::fail). The plans must be sorted by path.
pub(super) fn all(plans: &mut [Plan], mut forcing: Option<&mut Forcing>) {
    let mut tasks = Vec::new();
    for plan in plans.iter_mut().filter(|plan| plan.changes_anything()) {
        let now = plan.chain.now.clone();
        let mut task = Task { plan, now, has_failed: false, mark: None };
        if let Some(forcing) = &mut forcing {
            let mut mark = None;
            task.attempt(|plan, _| forcing.record(plan).map(|recorded| mark = Some(recorded)));
            task.mark = mark;
        }
        tasks.push(task);
    }

    for task in tasks.iter_mut().filter(|task| task.now.node.is_folder()) {
        task.attempt(put::open_folder);
    }
    for task in &mut tasks {
        let takes_its_place = matches!(task.plan.target.node, Node::File { .. } | Node::Link(_));
        if is_in_the_way(task) && !task.now.node.is_folder() && !takes_its_place {
            task.clear();
        }
    }
    make_folders(&mut tasks);
    move_back(&mut tasks);
    for task in tasks.iter_mut().rev() {
        if is_in_the_way(task) && task.now.node.is_folder() {
            task.clear();
        }
    }
    // Now those whose place was taken by something that has just been moved away.
    make_folders(&mut tasks);
    // A write through a hard link comes after the other names have been replaced.
    for through_link in [false, true] {
        for task in tasks.iter_mut().filter(|task| writes_through_link(task) == through_link) {
            if matches!(task.plan.target.node, Node::File { .. } | Node::Link(_)) {
                task.attempt(put::file_or_link);
            }
        }
    }
    // Last, because a folder's own mode may forbid what was done in it.
    for task in tasks.iter_mut().rev() {
        if matches!(task.plan.target.node, Node::Folder(_) | Node::Unkept { .. }) {
            task.attempt(put::attributes);
        }
    }

    if let Some(forcing) = forcing {
        for task in tasks.iter().filter(|task| task.has_failed) {
            forcing.withdraw(task.mark, task.plan);
        }
    }
}

/// Whether what the undo found at the path is still there, and has to go.
fn is_in_the_way(task: &Task) -> bool {
    task.now.stamp.is_some() && task.plan.replaces_content() && !task.plan.is_moved_away
}

fn writes_through_link(task: &Task) -> bool {
    task.now.stamp.is_some_and(|stamp| stamp.has_other_names)
        && task.plan.target.node.content().is_some()
        && !task.plan.splits_hard_link()
}

fn make_folders(tasks: &mut [Task]) {
    for task in tasks {
        if matches!(task.plan.target.node, Node::Folder(_))
            && task.now.node == Node::Absent
            && task.attempt(put::folder)
        {
            task.now.node = Node::Folder(None);
        }
    }
}

/// Moves what has no copy back to its place.
fn move_back(tasks: &mut [Task]) {
    let mut moved: HashSet<PathBuf> = HashSet::new();
    for task in tasks.iter_mut() {
        let Some(from) = task.plan.target.move_from.clone() else { continue };
        if task.attempt(|plan, _| put::rename(&from, plan)) {
            moved.insert(from);
        }
    }
    for task in tasks.iter_mut().filter(|task| task.plan.is_moved_away) {
        let path: &Path = task.plan.chain.path;
        if moved.contains(path) {
            task.now = Found::NOTHING;
        } else {
            let words = "was left as it is: it has no copy, and could not be moved back.";
            task.attempt(|_, _| Err(Fault::Worded(ErrorKind::NotKept, words).at(path)));
        }
    }
}
