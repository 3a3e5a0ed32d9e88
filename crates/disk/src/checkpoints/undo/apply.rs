//! Carries plans out, in an order in which nothing is in another's way.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use super::forced::Forcing;
use super::plan::{Plan, only_copy};
use super::put;
use crate::Fingerprint;
use crate::checkpoints::node::{Found, Node};
use crate::error::{Error, ErrorKind, Fault};

/// A plan, and how far it has got.
struct Task<'plan, 'a> {
    plan: &'plan mut Plan<'a>,
    /// What is at the path by now.
    now: Found,
    has_failed: bool,
    /// Its file is back ahead of the others.
    is_done: bool,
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
    for plan in plans.iter_mut().filter(|plan| plan.changes_anything() || plan.chain.was_opened) {
        let now = plan.chain.now.clone();
        let mut task = Task { plan, now, has_failed: false, is_done: false, mark: None };
        if let Some(forcing) = forcing.as_mut().filter(|_| task.plan.changes_anything()) {
            let mut mark = None;
            task.attempt(|plan, _| forcing.record(plan).map(|recorded| mark = Some(recorded)));
            task.mark = mark;
        }
        tasks.push(task);
    }

    let wanted: HashSet<_> = tasks.iter().filter_map(wants).collect();
    clear_files(&mut tasks, |task| offers(task).is_none_or(|content| !wanted.contains(&content)));
    make_folders(&mut tasks);
    rename_back(&mut tasks);
    clear_files(&mut tasks, |_| true);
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
            if matches!(task.plan.target.node, Node::File { .. } | Node::Link(_)) && !task.is_done {
                task.attempt(put::file_or_link);
            }
        }
    }
    // Last, because a folder's own mode may forbid what was done in it.
    for task in tasks.iter_mut().rev() {
        if task.has_failed && task.plan.chain.was_opened {
            // Its plan is now to stay as it was found, and the first failure is the one to report.
            let _ = put::attributes(task.plan, &task.now);
        } else if matches!(task.plan.target.node, Node::Folder(_) | Node::Unkept { .. }) {
            task.attempt(put::attributes);
        }
    }
    put::sync_folders(tasks.iter().map(|task| task.plan.chain.path));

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

/// Removes the chosen files and links, except those that another will be renamed over.
fn clear_files(tasks: &mut [Task], is_chosen: impl Fn(&Task) -> bool) {
    for task in tasks {
        let takes_its_place = matches!(task.plan.target.node, Node::File { .. } | Node::Link(_));
        if is_in_the_way(task) && !task.now.node.is_folder() && !takes_its_place && is_chosen(task)
        {
            task.clear();
        }
    }
}

/// The content that a path is to get, where there is nothing now.
fn wants(task: &Task) -> Option<Fingerprint> {
    task.plan.target.node.content().filter(|_| task.now.node == Node::Absent)
}

/// The content of a file that a command made, and that is only to be removed.
fn offers(task: &Task) -> Option<Fingerprint> {
    let is_spare = task.plan.target.node == Node::Absent
        && is_in_the_way(task)
        && !put::is_tools_work(task.plan)
        && task.now.stamp.is_some_and(|stamp| !stamp.has_other_names);
    task.now.node.content().filter(|_| is_spare)
}

/// Takes a command's moves back as moves. That needs no room, and neither a kill nor a failure can
/// then leave a file at neither of its paths.
fn rename_back(tasks: &mut [Task]) {
    let mut offered: HashMap<Fingerprint, VecDeque<usize>> = HashMap::new();
    for (index, task) in tasks.iter().enumerate() {
        if let Some(content) = offers(task) {
            offered.entry(content).or_default().push_back(index);
        }
    }
    for index in 0..tasks.len() {
        let Some(sources) = wants(&tasks[index]).and_then(|it| offered.get_mut(&it)) else {
            continue;
        };
        let is_free = Found::at(tasks[index].plan.chain.path).is_ok_and(|it| it.stamp.is_none());
        if is_free
            && let Some(source) = sources.pop_front()
            && let Ok([source, home]) = tasks.get_disjoint_mut([source, index])
        {
            rename_or_copy(source, home);
        }
    }
}

fn rename_or_copy(source: &mut Task, home: &mut Task) {
    let from = source.plan.chain.path;
    if source.now.agrees_with(&home.plan.target.node)
        && put::rename(from, source.now.identity(), home.plan).is_ok()
    {
        source.now = Found::NOTHING;
    } else if !home.attempt(put::file_or_link) {
        source.attempt(|_, _| Err(only_copy(from, home.plan.chain.path)));
    }
    home.is_done = true;
}

fn writes_through_link(task: &Task) -> bool {
    task.now.stamp.is_some_and(|stamp| stamp.has_other_names)
        && task.plan.target.node.content().is_some()
        && !task.plan.splits_hard_link()
}

fn make_folders(tasks: &mut [Task]) {
    for task in tasks {
        if matches!(task.plan.target.node, Node::Folder(_)) && task.now.node == Node::Absent {
            task.attempt(put::folder);
        }
    }
}

/// Moves what has no copy back to its place.
fn move_back(tasks: &mut [Task]) {
    let mut moved: HashSet<PathBuf> = HashSet::new();
    for task in tasks.iter_mut() {
        let Some(from) = task.plan.target.move_from.clone() else { continue };
        if task.attempt(|plan, _| put::rename(&from, plan.target.node.identity(), plan)) {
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
