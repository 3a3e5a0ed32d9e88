//! The parallel walk that both tools share.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ignore::WalkState;
use toolyard_core::{Cancellation, Context, FailureKind, ToolError};

use crate::gate::{Gate, Reach};
use crate::grep::Pattern;
use crate::ignores::Ignores;
use crate::index::{Candidate, Index, Selection};
use crate::page::Page;
use crate::root::Root;
use crate::tally::{Counter, Problems};
use crate::{SearchOutput, candidates};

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
                index: cx.session().extensions.get(),
                files_met: Counter::default(),
                cancellation,
                started: Instant::now(),
                time_limit: self.time_limit,
                timed_out: AtomicBool::new(false),
            })
        })
        .await
    }
}

/// What a walk is for.
pub(crate) struct Wanted<'a> {
    pub(crate) reach: Reach,
    pub(crate) page: &'a Page,
    pub(crate) is_newest_first: bool,
    /// What a file must hold. `None` if only its name matters.
    pub(crate) text: Option<&'a Pattern>,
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

    /// With an index, this and the next two do the work of [`file`](Self::file). This one says, from
    /// its name and the policy, whether a file counts.
    fn selects(&mut self, path: &Path) -> bool;

    /// Takes a selected file that cannot hold the text.
    fn passes_over(&mut self, _is_binary: bool) {}

    /// Takes any other selected file, if it could be on the page.
    fn candidate(&mut self, file: &Candidate);
}

/// One search of one root.
pub(crate) struct Walk {
    pub(crate) root: Arc<Root>,
    pub(crate) problems: Problems,
    pub(crate) ignores: Ignores,
    index: Option<Arc<Index>>,
    /// Counts only as far as it takes to tell whether the tree is worth an index.
    files_met: Counter,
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
    pub(crate) fn visit<V: Visitor>(&self, wanted: &Wanted<'_>, visitor: impl Fn() -> V) {
        let gate = Arc::new(Gate::new(self.root.clone(), wanted.reach.clone()));
        let index = self.index.as_deref();
        if let Some(selection) = index.and_then(|it| it.select(self, &gate, wanted, &visitor)) {
            let Selection { files, links, folders, .. } = selection;
            candidates::visit(self, wanted.page, &files, &visitor);
            let mut own = visitor();
            links.iter().take_while(|_| !self.is_stopped()).for_each(|link| own.link(link));
            self.pass(&folders, self.ignores, &gate, &visitor);
        } else {
            self.pass(std::slice::from_ref(&self.root.path), self.ignores, &gate, &visitor);
            if let Some(index) = index.filter(|_| !self.seems_small()) {
                index.note_scan(self, wanted);
            }
        }
        self.pass(&gate.take_detours(), Ignores::Off, &gate, &visitor);
    }

    fn seems_small(&self) -> bool {
        self.index.as_ref().is_some_and(|it| self.files_met.get() < it.files_of_a_large_tree())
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
                    Some(kind) if kind.is_file() => {
                        if self.seems_small() {
                            self.files_met.add_one();
                        }
                        visitor.file(entry.path());
                    }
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
