//! The list of changes. Its newest part is in memory, and the rest in [`Page`]s, so that a long job
//! takes no more memory, and no longer to save, than a short one.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::json;
use toolyard_core::StateDir;
use toolyard_core::support::any_path;
use toolyard_core::support::lock;

use super::Checkpoint;
use super::author::Author;
use super::change::Change;
use super::page::Page;
use crate::error::{Error, ErrorKind, Fault};
use crate::saved;

const PAGE_LENGTH: usize = 100;
/// So many stay in memory, since most undos go back only a little.
const MIN_IN_MEMORY: usize = 50;
pub(super) const MAX_CHANGES: usize = 100_000;

/// From oldest to newest, the changes are `forgotten`, in `pages`, and in `changes`.
#[derive(Debug, Default, Deserialize)]
pub(super) struct History {
    #[serde(default)]
    forgotten: Option<Forgotten>,
    #[serde(default)]
    pub(super) pages: Vec<Page>,
    pub(super) changes: Vec<Checkpoint>,
    pub(super) next: NextMark,
    /// The jobs that have changes from long after their call, and have not ended by themselves.
    #[serde(default)]
    pub(super) doubtful_jobs: BTreeSet<String>,
    /// The mark of each [`Hold`].
    #[serde(skip)]
    holds: Vec<u64>,
    /// The old content of files that a failed write has left half written.
    #[serde(skip)]
    pub(super) only_copies: Vec<PathBuf>,
}

/// The mark that the next change will get. Clones share it, so that every call can read it without
/// the history's lock, which is sometimes held during work on the disk.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "u64")]
pub(super) struct NextMark(Arc<AtomicU64>);

impl NextMark {
    pub(super) fn get(&self) -> u64 {
        self.0.load(SeqCst)
    }

    pub(super) fn take(&self) -> u64 {
        self.0.fetch_add(1, SeqCst)
    }
}

impl From<u64> for NextMark {
    fn from(mark: u64) -> Self {
        Self(Arc::new(mark.into()))
    }
}

/// What is left of the changes that went beyond [`MAX_CHANGES`].
#[derive(Debug, Serialize, Deserialize)]
struct Forgotten {
    count: usize,
    last_mark: u64,
    #[serde(with = "any_path")]
    last_path: PathBuf,
}

/// While it lives, the changes from its mark on stay in memory and keep their content. An undo
/// needs that, and so does a call that may have to take its own steps back.
pub(super) struct Hold<'a> {
    history: &'a Mutex<History>,
    pub(super) mark: u64,
}

impl<'a> Hold<'a> {
    pub(super) fn from(history: &'a Mutex<History>, mark: u64) -> Self {
        lock(history).holds.push(mark);
        Self { history, mark }
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        let holds = &mut lock(self.history).holds;
        if let Some(index) = holds.iter().position(|mark| *mark == self.mark) {
            holds.swap_remove(index);
        }
    }
}

impl History {
    pub(super) fn state(&self) -> saved::State<'_, u64, Checkpoint> {
        let mut version = self.changes.iter().map(|it| it.change.version()).max().unwrap_or(1);
        let mut fields = json!({ "next": self.next.get() });
        if !self.pages.is_empty() || self.forgotten.is_some() {
            version = 2;
            fields["pages"] = json!(self.pages);
            fields["forgotten"] = json!(self.forgotten);
        }
        if !self.doubtful_jobs.is_empty() {
            fields["doubtful_jobs"] = json!(self.doubtful_jobs);
        }
        saved::State {
            version,
            fields,
            list_name: "changes",
            items: self.changes.iter().map(|change| (&change.mark, change)).collect(),
            save_item: |_, change| serde_json::to_value(change),
        }
    }

    pub(super) fn add(&mut self, path: PathBuf, change: Change, author: &Author) -> Checkpoint {
        let Author { call_id, origin } = author.clone();
        let checkpoint = Checkpoint { mark: self.next.take(), call_id, path, origin, change };
        self.changes.push(checkpoint.clone());
        checkpoint
    }

    /// Takes out a change that is held.
    pub(super) fn remove(&mut self, mark: u64) -> Option<Checkpoint> {
        let index = self.changes.iter().rposition(|change| change.mark == mark)?;
        Some(self.changes.remove(index))
    }

    /// Counts the forgotten changes too.
    pub(super) fn count(&self) -> usize {
        let forgotten = self.forgotten.as_ref().map_or(0, |forgotten| forgotten.count);
        // The counts may come from a remote workspace, which is not trusted.
        forgotten.saturating_add(self.listed())
    }

    fn listed(&self) -> usize {
        self.pages.iter().map(|page| page.count).fold(self.changes.len(), usize::saturating_add)
    }

    pub(super) fn first_held(&self) -> u64 {
        self.holds.iter().copied().min().unwrap_or(u64::MAX)
    }

    /// Reads each page only when it is reached, and skips one that cannot be read. It borrows
    /// nothing, so that the reading holds up no one else.
    pub(super) fn newest_first(&self) -> impl Iterator<Item = Checkpoint> + use<> {
        let pages = self.pages.clone().into_iter().rev();
        let older = pages.flat_map(|page| page.read().unwrap_or_default().into_iter().rev());
        self.changes.clone().into_iter().rev().chain(older)
    }

    /// The changes from `mark` on, if none of them is in a page.
    pub(super) fn in_memory_from(&self, mark: u64) -> Option<&[Checkpoint]> {
        let first = self.changes.partition_point(|change| change.mark < mark);
        self.pages.last().is_none_or(|page| page.last_mark < mark).then(|| &self.changes[first..])
    }

    /// Brings the changes from `mark` on into memory.
    ///
    /// # Errors
    /// If some of them are lost. All that are newer than those are in memory even so.
    pub(super) fn load_from(&mut self, mark: u64) -> Result<(), Error> {
        let mut loaded = vec![std::mem::take(&mut self.changes)];
        let mut outcome = Ok(());
        while let Some(page) = self.pages.last().filter(|page| page.last_mark >= mark) {
            match page.read() {
                Ok(changes) => loaded.push(changes),
                Err(error) => {
                    outcome = Err(error);
                    break;
                }
            }
            // Its file stays, because an earlier snapshot may name it.
            self.pages.pop();
        }
        self.changes = loaded.into_iter().rev().flatten().collect();
        outcome?;

        match &self.forgotten {
            Some(forgotten) if forgotten.last_mark >= mark => {
                let words = "was not taken all the way back, nor was any file that changed before \
                             it: only the newest 100,000 changes are kept.";
                Err(Fault::Worded(ErrorKind::Expired, words).at(&forgotten.last_path))
            }
            _ => Ok(()),
        }
    }

    /// Moves the older changes from memory to pages. If a page cannot be written, they stay.
    pub(super) fn write_pages(&mut self, state_dir: &StateDir) {
        let first_held = self.first_held();
        let not_held = self.changes.partition_point(|change| change.mark < first_held);
        let movable = not_held.min(self.changes.len().saturating_sub(MIN_IN_MEMORY));
        let mut moved = 0;
        for changes in self.changes[..movable].chunks_exact(PAGE_LENGTH) {
            let Ok(page) = Page::write(changes, state_dir) else { break };
            self.pages.push(page);
            moved += PAGE_LENGTH;
        }
        self.changes.drain(..moved);
    }

    /// Forgets the oldest pages, as long as `count` changes remain, and all of the last call's.
    pub(super) fn keep_newest(&mut self, count: usize) {
        let last = self.changes.last().filter(|last| last.origin.job.is_none());
        // A job is no exception, since it may go on changing files all day.
        let last_call = last.and_then(|last| last.origin.beginning_of(&last.call_id));
        let first_kept = self.first_held().min(last_call.unwrap_or(u64::MAX));
        while let Some(oldest) = self.pages.first()
            && self.listed() - oldest.count >= count
            && oldest.last_mark < first_kept
        {
            let earlier = self.forgotten.as_ref().map_or(0, |forgotten| forgotten.count);
            let page = self.pages.remove(0);
            self.forgotten = Some(Forgotten {
                count: earlier + page.count,
                last_mark: page.last_mark,
                last_path: page.remove(),
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use toolyard_core::{BoxError, Extension, SessionState};

    use super::super::author::Lineage;
    use super::super::stored::FOLDER;
    use super::*;
    use crate::{Checkpoints, LockedFile};

    #[test]
    fn no_part_of_the_last_call_is_forgotten() {
        let (session, mut history) = (SessionState::default(), History::default());
        for (call_id, count) in [("first", 300), ("second", 200)] {
            let author = Author::of(&Lineage::default().leading_to(call_id, history.next.get()));
            for _ in 0..count {
                history.add("path".into(), Change::Remark { remark: String::new() }, &author);
            }
            history.write_pages(&session.state_dir);
            history.keep_newest(100);
            assert_eq!(history.listed(), count);
        }
    }

    #[test]
    fn an_undo_that_reaches_forgotten_changes_says_so() -> Result<(), BoxError> {
        let (folder, session) = (tempfile::tempdir()?, SessionState::default());
        let (path, checkpoints) = (folder.path().canonicalize()?.join("a"), Checkpoints::default());
        for number in 0..260 {
            let content = number.to_string();
            checkpoints.replace(LockedFile::open(&path)?, content.as_bytes(), &session, "call")?;
        }
        lock(&checkpoints.history).keep_newest(150);
        let checkpoints = Checkpoints::restore(&checkpoints.save())?;
        assert_eq!((checkpoints.list().len(), checkpoints.position()), (160, (260, 260)));
        let one_page = 1;
        assert_eq!(fs::read_dir(session.state_dir.path().join(FOLDER))?.count(), 160 + one_page);

        assert!(checkpoints.undo_to(100).refused.is_empty());
        let refused = checkpoints.undo_to(99).refused;
        assert_eq!((refused[0].kind(), refused[0].path()), (ErrorKind::Expired, &*path));
        assert_eq!(fs::read_to_string(&path)?, "99");
        Ok(())
    }
}
