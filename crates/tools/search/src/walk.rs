//! What both tools share of a search: its limits, its walk with or without an index, and its notes.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use toolyard_core::{Cancellation, Context, FailureKind, ToolError};

use crate::grep::Pattern;
use crate::ignores::{Ignores, RuleCache, Rules, on_disk};
use crate::index::{Candidate, Index, Selection};
use crate::page::Page;
use crate::root::Root;
use crate::tally::Problems;
use crate::traverse::traverse;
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

impl Reach {
    pub(crate) fn names(&self, name: &OsStr) -> bool {
        self.named.iter().any(|named| name == named.as_str())
    }

    /// Whether a folder is entered. In one that is ignored, no ignore file then counts.
    pub(crate) fn admits(&self, root: &Root, folder: &Path, is_ignored: bool) -> bool {
        let within = |depth| root.relative(folder).components().count() < depth;
        (!is_ignored || folder.file_name().is_some_and(|name| self.names(name)))
            && self.depth.is_none_or(within)
            && !root.hides(folder, true)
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

    /// Whether a file or link could matter, by its path alone.
    fn passes(&mut self, path: &Path) -> bool;

    /// Takes a regular file that passes, which the policy has not been asked about yet.
    fn file(&mut self, path: &Path);

    /// Takes a symbolic link that passes. The walk follows none.
    fn link(&mut self, _path: &Path) {}

    /// With an index, this and the next two do the work of [`file`](Self::file). This one says
    /// whether the policy lets a file count.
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
        let mut rules = RuleCache::new(self.ignores, &self.root.cwd);
        let index = self.index.as_deref();
        let Some(selection) = index.and_then(|index| index.select(self, wanted, &visitor)) else {
            let start = (self.root.path.clone(), rules.around(&self.root.path, &on_disk));
            let entries = traverse(self, &wanted.reach, vec![start], &visitor);
            if let Some(index) = index {
                index.note_scan(self, wanted, entries);
            }
            return;
        };
        let Selection { files, links, folders, ignored_folders, .. } = selection;
        candidates::visit(self, wanted.page, &files, &visitor);
        let mut own = visitor();
        links.iter().take_while(|_| !self.is_stopped()).for_each(|link| own.link(link));
        let mut starts: Vec<_> = ignored_folders.into_iter().map(|it| (it, Rules::OFF)).collect();
        for folder in folders {
            let rules = rules.around(&folder, &on_disk);
            starts.push((folder, rules));
        }
        traverse(self, &wanted.reach, starts, &visitor);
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
