mod change;
mod record;
mod stored;
pub(crate) mod transaction;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolyard_core::support::delta::{Delta, LastSeen};
use toolyard_core::support::lock;
use toolyard_core::{BoxError, ChildKind, Extension, Inherit, SessionState};

use self::change::Change;
use crate::LockedFile;
use crate::error::Error;
use crate::saved;

const NEWEST_VERSION: u64 = 2;
const MAX_STORED_BYTES: u64 = 1 << 30;

/// A session's changes to files, in order, with what is needed to undo them.
///
/// Sub-agents share their parent's. Old content is kept in the session's state folder and charged to
/// its budget, so a restored session can undo only if that folder was kept. Beyond 1 GiB, the oldest
/// content is dropped.
///
/// ```
/// use toolyard_core::SessionState;
/// use toolyard_disk::{Checkpoints, LockedFile};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().canonicalize()?.join("a.txt");
/// # let session = SessionState::default();
/// std::fs::write(&path, "old")?;
///
/// let checkpoints = session.extensions.get_or_default::<Checkpoints>();
/// let before = checkpoints.mark();
/// checkpoints.replace(LockedFile::open(&path)?, b"new", &session, "call-1")?;
///
/// assert_eq!(checkpoints.undo_to(before).restored, [path.clone()]);
/// assert_eq!(std::fs::read_to_string(&path)?, "old");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Default)]
pub struct Checkpoints(Mutex<History>);

#[derive(Debug, Default, Deserialize)]
struct History {
    changes: Vec<Checkpoint>,
    next: u64,
}

impl History {
    fn state(&self) -> saved::State<'_, u64, Checkpoint> {
        saved::State {
            version: self.changes.iter().map(|it| it.change.version()).max().unwrap_or(1),
            fields: json!({ "next": self.next }),
            list_name: "changes",
            items: self.changes.iter().map(|change| (&change.mark, change)).collect(),
            save_item: |_, change| serde_json::to_value(change),
        }
    }
}

/// One change to one file: a write, a move or a removal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Its place in the order of changes, for [`Checkpoints::undo_to`].
    pub mark: u64,
    /// The call that made it.
    pub call_id: String,
    /// The file's real path; after a move, the new one.
    pub path: PathBuf,
    #[serde(flatten)]
    change: Change,
}

/// What an undo did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Undone {
    /// The files that are back as they were, or gone if they were created. A move counts as
    /// both of its paths.
    pub restored: Vec<PathBuf>,
    /// The files that could not be taken all the way back, usually because someone else has changed
    /// them. Nobody else's change was lost, and their remaining checkpoints are kept.
    pub refused: Vec<Error>,
}

impl Checkpoints {
    /// Stores the file's content, then [replaces](LockedFile::replace) it. If the content cannot be
    /// stored, the file is left alone. Blocks on the file system.
    pub fn replace(
        &self,
        file: LockedFile,
        content: &[u8],
        session: &SessionState,
        call_id: &str,
    ) -> Result<(), Error> {
        self.write(file, content, session, call_id)?;
        self.keep_newest(MAX_STORED_BYTES);
        Ok(())
    }

    /// The changes stay listed, so that an undo that reaches them says what it cannot restore.
    fn keep_newest(&self, bytes: u64) {
        let mut history = lock(&self.0);
        let mut total = 0;
        for stored in history.changes.iter_mut().rev().filter_map(|it| it.change.stored()) {
            let Some(size) = stored.size else { break };
            total += size;
            if total > bytes {
                stored.discard();
            }
        }
    }

    /// The changes that can be undone, oldest first.
    pub fn list(&self) -> Vec<Checkpoint> {
        lock(&self.0).changes.clone()
    }

    /// The present moment, to [come back to](Self::undo_to).
    pub fn mark(&self) -> u64 {
        lock(&self.0).next
    }

    /// The [`mark`](Self::mark) and the number of changes.
    #[doc(hidden)] // For `toolyard-agent`, which keeps only these for a rewind.
    pub fn position(&self) -> (u64, usize) {
        let history = lock(&self.0);
        (history.next, history.changes.len())
    }

    /// The same two figures in what `save` returned.
    #[doc(hidden)] // For `toolyard-agent`.
    pub fn saved_position(saved: &Value) -> Option<(u64, usize)> {
        let state = &saved["state"];
        Some((state["next"].as_u64()?, state["changes"].as_array()?.len()))
    }

    /// The moment before the last call with this id changed a file, by itself or through its nested
    /// calls; `None` if it changed none.
    pub fn mark_before(&self, call_id: &str) -> Option<u64> {
        let history = lock(&self.0);
        let is_its_change = |change: &&Checkpoint| is_within(&change.call_id, call_id);
        let from_last = history.changes.iter().rev().skip_while(|change| !is_its_change(change));
        from_last.take_while(is_its_change).last().map(|change| change.mark)
    }

    /// Undoes every change from `mark` on, newest first. Blocks on the file system.
    pub fn undo_to(&self, mark: u64) -> Undone {
        self.undo_where(|other| other >= mark)
    }

    fn undo_where(&self, is_chosen: impl Fn(u64) -> bool) -> Undone {
        let mut undone = Undone::default();
        // Once a change to a path cannot be undone, the earlier ones to that path must stay too.
        let mut stuck = HashSet::new();
        for mut checkpoint in self.list().into_iter().rev().filter(|it| is_chosen(it.mark)) {
            let paths = checkpoint.paths();
            undone.restored.retain(|path| !paths.contains(path));
            if paths.iter().any(|path| stuck.contains(path)) {
                stuck.extend(paths);
                continue;
            }
            if let Err(error) = checkpoint.change.undo(&checkpoint.path) {
                undone.refused.push(error);
                stuck.extend(paths);
                continue;
            }
            self.unlist(checkpoint.mark);
            if let Some(stored) = checkpoint.change.stored() {
                stored.discard();
            }
            undone.restored.extend(paths);
        }
        undone
    }

    fn unlist(&self, mark: u64) -> Option<Checkpoint> {
        let changes = &mut lock(&self.0).changes;
        let index = changes.iter().rposition(|change| change.mark == mark)?;
        Some(changes.remove(index))
    }
}

/// Whether `id` is `call_id` or one of its nested calls, which add a dot and a number at each level.
fn is_within(id: &str, call_id: &str) -> bool {
    let Some(rest) = id.strip_prefix(call_id) else { return false };
    let Some(levels) = rest.strip_prefix('.') else { return rest.is_empty() };
    levels.split('.').all(|level| level.parse::<u32>().is_ok())
}

impl Checkpoint {
    fn paths(&self) -> Vec<PathBuf> {
        match &self.change {
            Change::Moved { moved_from, .. } => vec![self.path.clone(), moved_from.clone()],
            _ => vec![self.path.clone()],
        }
    }
}

impl Extension for Checkpoints {
    const SAVED_AS: Option<&'static str> = Some("toolyard.checkpoints");

    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }

    fn save(&self) -> Value {
        lock(&self.0).state().save()
    }

    fn save_change(&self, seen: &mut LastSeen) -> Option<Delta> {
        lock(&self.0).state().save_change(seen)
    }

    fn restore(state: &Value) -> Result<Self, BoxError> {
        Ok(Self(Mutex::new(saved::restore(NEWEST_VERSION, state)?)))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::stored::FOLDER;
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn the_oldest_content_is_dropped_and_an_undo_that_needs_it_says_so() -> Result<(), BoxError> {
        let (folder, session) = (tempfile::tempdir()?, SessionState::default());
        let (path, checkpoints) = (folder.path().canonicalize()?.join("a"), Checkpoints::default());
        for content in ["one", "two", "six", "ten"] {
            checkpoints.replace(LockedFile::open(&path)?, content.as_bytes(), &session, content)?;
            checkpoints.keep_newest(6);
        }
        assert_eq!(fs::read_dir(session.state_dir.path().join(FOLDER))?.count(), 2);
        let refused: Vec<_> = checkpoints.undo_to(0).refused.iter().map(Error::kind).collect();
        assert_eq!((refused, fs::read(&path)?), (vec![ErrorKind::Expired], b"two".into()));
        Ok(())
    }
}
