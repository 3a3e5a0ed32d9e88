//! Decides which trees get an index, and finds the one for a search.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use toolyard_core::support::lock;
use toolyard_journal::{Watches, shows_every_write};

use super::builder::{Limits, Shared};
use super::need::Need;
use super::select::{Selection, Selector};
use super::subject::Subject;
use super::{Index, IndexStatus};
use crate::tally::Counter;
use crate::walk::{Visitor, Walk, Wanted};

/// Each takes a thread, and one of the 128 queues of events that a user has by default.
const MAX_TREES: usize = 8;
const MAX_REMEMBERED_SCANS: usize = 64;

#[derive(Default)]
pub(super) struct Trees {
    /// The one that was used last is at the end.
    trees: Mutex<Vec<Arc<Shared>>>,
    /// The roots of the latest scans of large trees.
    scanned: Mutex<VecDeque<PathBuf>>,
    bytes: Arc<AtomicUsize>,
    watches: OnceLock<Watches>,
    searches: Counter,
}

impl Trees {
    pub(super) fn status(&self) -> IndexStatus {
        let trees = self.live();
        IndexStatus {
            trees: trees.len(),
            is_building: trees.iter().any(|tree| tree.is_building()),
            bytes: self.bytes.load(Ordering::Relaxed),
            searches: self.searches.get(),
        }
    }

    fn live(&self) -> MutexGuard<'_, Vec<Arc<Shared>>> {
        let mut trees = lock(&self.trees);
        trees.retain(|tree| !tree.is_ended());
        trees
    }
}

impl Drop for Trees {
    fn drop(&mut self) {
        self.live().iter().for_each(|tree| tree.end());
    }
}

impl Index {
    /// Does in memory what it can of a walk; `None` if the walk has to be made on disk.
    pub(crate) fn select<V: Visitor>(
        &self,
        walk: &Walk,
        wanted: &Wanted<'_>,
        visitor: impl FnOnce() -> V,
    ) -> Option<Selection> {
        let shared = nearest(&mut self.trees.live(), &Subject::of(walk))?;
        let need = match wanted.text {
            Some(text) => Some(Need::of(&text.parse()?)),
            None => None,
        };
        let visitor = &mut visitor();
        let selection = shared.with_fresh(&walk.root.path, need.is_some(), |tree| {
            let sieve = need.as_ref().map(|need| tree.signatures.sieve(need));
            let selection = Selection::default();
            Selector { tree, walk, wanted, sieve, visitor, selection }.run()
        })?;
        if selection.has_unread {
            shared.read_for(&walk.root);
        }
        self.trees.searches.add_one();
        Some(selection)
    }

    /// Notes that a tree was walked on disk, and starts on it if it is large and was walked before.
    pub(crate) fn note_scan(&self, walk: &Walk, wanted: &Wanted<'_>, entries: usize) {
        if entries < self.settings.min_files {
            return;
        }
        let subject = Subject::of(walk);
        if !self.was_scanned_before(&subject) || !shows_every_write(&subject.root) {
            return;
        }
        // Files are read only for Grep.
        let reader = wanted.text.map(|_| walk.root.clone());
        let mut trees = self.trees.live();
        if let Some(tree) = nearest(&mut trees, &subject)
            && !tree.is_useless_for(&subject.root)
        {
            reader.inspect(|reader| tree.read_for(reader));
            return;
        }
        // A look round the home folder must not cost a project its index.
        if subject.root.starts_with(&walk.root.cwd) {
            trees.extract_if(.., |tree| subject.covers(&tree.subject)).for_each(|tree| tree.end());
        }
        if trees.len() >= MAX_TREES {
            trees.remove(0).end();
        }
        trees.extend(Shared::start(subject, self.limits(), reader));
    }

    fn was_scanned_before(&self, subject: &Subject) -> bool {
        let mut scanned = lock(&self.trees.scanned);
        let was_scanned = scanned.iter().any(|root| subject.root.starts_with(root));
        scanned.truncate(MAX_REMEMBERED_SCANS - 1);
        scanned.push_front(subject.root.clone());
        was_scanned
    }

    fn limits(&self) -> Limits {
        // Undo takes up to a quarter, and the user's editor needs watches too.
        let count = || self.settings.max_watches.unwrap_or_else(|| Watches::users_limit() / 8);
        Limits {
            budget: self.settings.budget,
            used: self.trees.bytes.clone(),
            watches: self.trees.watches.get_or_init(|| Watches::new(count())).clone(),
            idle_time: self.settings.idle_time,
        }
    }
}

/// The innermost of the trees that cover a subject. It is moved to the end, as the one used last.
fn nearest(trees: &mut [Arc<Shared>], subject: &Subject) -> Option<Arc<Shared>> {
    let covering = trees.iter().enumerate().filter(|(_, tree)| tree.subject.covers(subject));
    let (at, _) = covering.max_by_key(|(_, tree)| tree.subject.root.components().count())?;
    trees[at..].rotate_left(1);
    trees.last().cloned()
}
