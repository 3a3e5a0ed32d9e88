//! Walks folders on disk, in parallel.
//!
//! The `ignore` crate has such a walk too. This one asks the search about a file's name before it
//! asks the ignore files, and queues files by the batch, which halves the time of a Glob.

use std::ffi::OsString;
use std::fs::FileType;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, PoisonError};

use toolyard_core::support::lock;

use crate::ignores::{Rules, is_source, is_version_control};
use crate::threads::{in_parallel, thread_count};
use crate::walk::{Reach, Visitor, Walk};

/// How many files of one folder a thread takes at a time.
const BATCH: usize = 64;

/// A folder to enter, and the rules of the folder that holds it.
pub(crate) type Start = (PathBuf, Rules);

enum Job {
    Folder(Start),
    Files(Vec<(PathBuf, FileType)>),
}

/// Returns how many entries there were.
pub(crate) fn traverse<V: Visitor>(
    walk: &Walk,
    reach: &Reach,
    starts: Vec<Start>,
    visitor: &impl Fn() -> V,
) -> usize {
    if starts.is_empty() {
        return 0;
    }
    let jobs = starts.into_iter().rev().map(Job::Folder).collect();
    let queue = Queue { state: Mutex::new(State { jobs, busy: 0 }), changed: Condvar::new() };
    let walker = || Walker { walk, reach, queue: &queue, visitor: visitor(), entries_met: 0 };
    let mut walkers: Vec<_> = std::iter::repeat_with(walker).take(thread_count()).collect();
    in_parallel(&mut walkers, Walker::run);
    walkers.iter().map(|walker| walker.entries_met).sum()
}

struct Walker<'a, V> {
    walk: &'a Walk,
    reach: &'a Reach,
    queue: &'a Queue,
    visitor: V,
    entries_met: usize,
}

impl<V: Visitor> Walker<'_, V> {
    fn run(&mut self) {
        while let Some((job, _busy)) = self.queue.take() {
            match job {
                _ if self.walk.is_stopped() => {}
                Job::Folder((folder, rules)) => self.enter(&folder, &rules),
                Job::Files(files) => self.visit(&files),
            }
        }
    }

    fn enter(&mut self, folder: &Path, outer_rules: &Rules) {
        if !self.visitor.enters(folder) {
            return;
        }
        let entries = self.list(folder);
        self.entries_met += entries.len();
        let sources: Vec<_> =
            entries.iter().map(|(name, _)| name).filter(|it| is_source(it)).collect();
        let rules = outer_rules.enter(folder, |name| sources.iter().any(|it| *it == name));

        let mut folders = Vec::new();
        let mut files = Vec::new();
        let mut path = PathBuf::new();
        for (name, kind) in entries {
            if is_version_control(&name) && !self.reach.names(&name) {
                continue;
            }
            folder.clone_into(&mut path);
            path.push(&name);
            if kind.is_dir() {
                let is_ignored = rules.ignore(&path, true);
                if self.reach.admits(&self.walk.root, &path, is_ignored) {
                    folders
                        .push((path.clone(), if is_ignored { Rules::OFF } else { rules.clone() }));
                }
            } else if self.visitor.passes(&path) && !rules.ignore(&path, false) {
                files.push((path.clone(), kind));
            }
        }

        // The last job is taken first. In the order of paths, a page of lines fills soonest.
        folders.sort_unstable_by(|(one, _), (other, _)| other.as_os_str().cmp(one.as_os_str()));
        let mut jobs: Vec<_> = folders.into_iter().map(Job::Folder).collect();
        while files.len() > BATCH {
            jobs.push(Job::Files(files.split_off(files.len() - BATCH)));
        }
        self.queue.add(jobs);
        self.visit(&files);
    }

    fn list(&self, folder: &Path) -> Vec<(OsString, FileType)> {
        let mut entries = Vec::new();
        let listed = folder.read_dir().and_then(|listing| {
            for entry in listing {
                let entry = entry?;
                match entry.file_type() {
                    Ok(kind) => entries.push((entry.file_name(), kind)),
                    Err(error) => self.walk.problems.record(folder, &error),
                }
            }
            Ok(())
        });
        if let Err(error) = listed {
            self.walk.problems.record(folder, &error);
        }
        entries
    }

    fn visit(&mut self, files: &[(PathBuf, FileType)]) {
        for (path, kind) in files {
            if self.walk.is_stopped() {
                return;
            } else if kind.is_file() {
                self.visitor.file(path);
            } else if kind.is_symlink() {
                self.visitor.link(path);
            }
        }
    }
}

struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    jobs: Vec<Job>,
    /// How many threads have a job, and so may add more.
    busy: usize,
}

/// Counts a thread as busy until it is dropped, so that not even a panic leaves the others waiting.
struct Busy<'a>(&'a Queue);

impl Queue {
    /// `None` when all the work is done.
    fn take(&self) -> Option<(Job, Busy<'_>)> {
        let must_wait = |state: &mut State| state.jobs.is_empty() && state.busy > 0;
        let woken = self.changed.wait_while(lock(&self.state), must_wait);
        let mut state = woken.unwrap_or_else(PoisonError::into_inner);
        let job = state.jobs.pop()?;
        state.busy += 1;
        Some((job, Busy(self)))
    }

    fn add(&self, jobs: Vec<Job>) {
        let mut state = lock(&self.state);
        // Waking takes a system call, and nobody waits while there are jobs.
        if state.jobs.is_empty() && !jobs.is_empty() {
            self.changed.notify_all();
        }
        state.jobs.extend(jobs);
    }
}

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.busy -= 1;
        if state.busy == 0 {
            self.0.changed.notify_all();
        }
    }
}
