//! The parallel walk that both tools share.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ignore::{DirEntry, WalkState};
use toolyard_core::support::lock;
use toolyard_core::{Cancellation, Context, FailureKind, ToolError};

use crate::SearchOutput;
use crate::ignores::{Ignores, has_endless_ignore_file, is_version_control};
use crate::root::Root;
use crate::tally::Problems;

/// What the host has chosen for a tool.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) ignore_files: bool,
    pub(crate) time_limit: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self { ignore_files: true, time_limit: Duration::from_secs(60) }
    }
}

impl Settings {
    /// The runtime's own limit comes later, so that what was found in time is still shown.
    pub(crate) fn timeout(self) -> Duration {
        self.time_limit.saturating_add(Duration::from_secs(5))
    }

    /// Runs `search` off the async threads. It stops if the returned future is dropped.
    pub(crate) async fn run(
        self,
        cx: &Context,
        given: PathBuf,
        search: impl FnOnce(Walk) -> Result<SearchOutput, ToolError> + Send + 'static,
    ) -> Result<SearchOutput, ToolError> {
        let cancellation = cx.cancellation().child();
        let _guard = cancellation.cancel_on_drop();
        cx.blocking(move |cx| {
            let root = Root::approved(cx, &given)?;
            search(Walk {
                ignores: Ignores::choose(self.ignore_files, &root, cx.home()),
                root: Arc::new(root),
                problems: Problems::default(),
                cancellation,
                started: Instant::now(),
                time_limit: self.time_limit,
                timed_out: AtomicBool::new(false),
            })
        })
        .await
    }
}

/// How far a pattern can reach.
#[derive(Clone, Default)]
pub(crate) struct Reach {
    /// The most path components beneath the root.
    pub(crate) depth: Option<usize>,
    /// Folders of these names are entered even if they are ignored.
    pub(crate) named: Vec<String>,
}

/// What one thread does with the entries that it meets.
pub(crate) trait Visitor: Send {
    /// Whether anything in the folder could matter.
    fn enters(&mut self, _folder: &Path) -> bool {
        true
    }

    /// Takes a regular file, which the policy has not been asked about yet.
    fn file(&mut self, path: &Path);

    /// Takes a symbolic link. The walk follows none.
    fn link(&mut self, _path: &Path) {}
}

/// One search of one root.
pub(crate) struct Walk {
    pub(crate) root: Arc<Root>,
    pub(crate) problems: Problems,
    ignores: Ignores,
    cancellation: Cancellation,
    started: Instant,
    time_limit: Duration,
    timed_out: AtomicBool,
}

impl Walk {
    pub(crate) fn is_stopped(&self) -> bool {
        if self.started.elapsed() >= self.time_limit {
            self.timed_out.store(true, Ordering::Relaxed);
            return true;
        }
        self.cancellation.is_cancelled()
    }

    /// Visits everything beneath the root, with one visitor for each thread.
    pub(crate) fn visit<V: Visitor>(&self, reach: Reach, visitor: impl Fn() -> V) {
        let gate = Arc::new(Gate { root: self.root.clone(), reach, detours: Mutex::default() });
        self.pass(std::slice::from_ref(&self.root.path), self.ignores, &gate, &visitor);
        let detours = std::mem::take(&mut *lock(&gate.detours));
        self.pass(&Vec::from_iter(detours), Ignores::Off, &gate, &visitor);
    }

    fn pass<V: Visitor>(
        &self,
        starts: &[PathBuf],
        ignores: Ignores,
        gate: &Arc<Gate>,
        visitor: &impl Fn() -> V,
    ) {
        let [first, others @ ..] = starts else { return };
        let mut walker = ignores.walker(first, &self.root.cwd);
        for start in others {
            walker.add(start);
        }
        let filter = gate.clone();
        walker.filter_entry(move |entry| filter.admits(entry, ignores));
        walker.build_parallel().run(|| {
            let mut visitor = visitor();
            Box::new(move |entry| {
                if self.is_stopped() {
                    return WalkState::Quit;
                }
                let Ok(entry) = entry.map_err(|error| self.record(&self.root.path, &error)) else {
                    return WalkState::Continue;
                };
                match entry.file_type() {
                    Some(kind) if kind.is_file() => visitor.file(entry.path()),
                    Some(kind) if kind.is_symlink() => visitor.link(entry.path()),
                    Some(kind) if !kind.is_dir() => {}
                    _ if !visitor.enters(entry.path()) => return WalkState::Skip,
                    _ if ignores != Ignores::Off => gate.expect_named_in(entry.path()),
                    _ => {}
                }
                WalkState::Continue
            })
        });
    }

    /// A faulty line in an ignore file hides nothing, so only failures to read count.
    fn record(&self, path: &Path, error: &ignore::Error) {
        match error {
            ignore::Error::WithPath { path, err } => self.record(path, err),
            ignore::Error::WithDepth { err, .. } => self.record(path, err),
            ignore::Error::Io(error) => self.problems.record(path, error),
            _ => {}
        }
    }

    /// Adds the notes on what was missed. `nothing` explains an empty result of a complete search.
    pub(crate) fn conclude(
        &self,
        mut found: SearchOutput,
        nothing: impl FnOnce() -> String,
    ) -> Result<SearchOutput, ToolError> {
        if self.cancellation.is_cancelled() {
            return Err(ToolError::cancelled());
        }
        if self.timed_out.load(Ordering::Relaxed) {
            let note = format!(
                "The search timed out after {:?}, so it is incomplete. Narrow it to a smaller \
                 `path`.",
                self.time_limit
            );
            if found.hits.is_empty() {
                return Err(ToolError::new(FailureKind::TimedOut, note));
            }
            found.notes.push(note);
        }
        let incomplete = self.problems.note(&self.root);
        if found.hits.is_empty() && found.notes.is_empty() {
            found.notes.push(match incomplete {
                Some(_) => "Nothing turned up in the part that could be read.".to_owned(),
                None => nothing(),
            });
        }
        found.notes.extend(incomplete);
        found.notes.extend(self.root.unasked_note());
        Ok(found)
    }

    /// A sentence for an empty result, if ignore files were in force.
    pub(crate) fn ignore_hint(&self) -> &'static str {
        match self.ignores {
            Ignores::Off => "",
            _ => " Ignored files are left out unless `path` names them or their folder.",
        }
    }
}

/// Decides which folders are opened.
struct Gate {
    root: Arc<Root>,
    reach: Reach,
    /// Folders that the first pass has not entered and the second, without ignore files, must.
    detours: Mutex<BTreeSet<PathBuf>>,
}

impl Gate {
    fn admits(&self, entry: &DirEntry, ignores: Ignores) -> bool {
        let named = || self.reach.named.iter().any(|name| entry.file_name() == name.as_str());
        if is_version_control(entry.file_name()) && !named() {
            return false;
        }
        if !entry.file_type().is_some_and(|kind| kind.is_dir()) {
            return true;
        }
        if !self.may_enter(entry.path()) {
            return false;
        }
        if ignores != Ignores::Off && has_endless_ignore_file(entry.path()) {
            lock(&self.detours).insert(entry.path().to_owned());
            return false;
        }
        lock(&self.detours).remove(entry.path());
        true
    }

    fn may_enter(&self, folder: &Path) -> bool {
        let within = |depth| self.root.relative(folder).components().count() < depth;
        self.reach.depth.is_none_or(within) && !self.root.hides(folder, true)
    }

    /// Notes the named folders in `parent`. Those that are not ignored are then struck off again.
    fn expect_named_in(&self, parent: &Path) {
        for folder in self.reach.named.iter().map(|name| parent.join(name)) {
            // Asking by name would also find another letter case, where that is ignored.
            let is_real = || folder.canonicalize().is_ok_and(|real| real == folder);
            if folder.is_dir() && is_real() && self.may_enter(&folder) {
                lock(&self.detours).insert(folder);
            }
        }
    }
}
