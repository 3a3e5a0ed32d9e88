pub(crate) mod author;
mod change;
pub(crate) mod commands;
pub(crate) mod diff;
mod history;
pub(crate) mod hooked;
mod interrupted;
mod node;
mod other_sessions;
mod page;
mod record;
mod room;
mod stored;
pub(crate) mod transaction;
mod undo;
mod unfinished;

use std::path::PathBuf;
use std::sync::{Mutex, OnceLock, Weak};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolyard_core::support::any_path;
use toolyard_core::support::delta::{Delta, LastSeen};
use toolyard_core::support::lock;
use toolyard_core::{BoxError, ChildKind, Extension, Inherit, SessionState};

use self::author::{Origin, Running};
use self::change::Change;
use self::commands::CommandUndo;
use self::history::{History, NextMark};
use self::record::Recorder;
pub use self::undo::{ForcedUndo, Undone};
use self::unfinished::Planned;
use crate::error::Error;
use crate::{Fingerprint, LockedFile, saved};

const NEWEST_VERSION: u64 = 2;

/// A session's changes to files, in order, with what is needed to undo them.
///
/// Sub-agents share their parent's. Old content is kept in the session's state folder and charged to
/// its budget, so a restored session can undo only if that folder was kept. The oldest content is
/// dropped beyond 1 GiB, or when it would leave the disk less room than it takes. The newest 100,000
/// changes are listed, and all but the last few of those in the state folder, not in memory.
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
#[derive(Debug)]
pub struct Checkpoints {
    history: Mutex<History>,
    next: NextMark,
    /// The records of unfinished changes in the temporary folders of killed processes.
    left_by_others: OnceLock<Vec<PathBuf>>,
    running: Mutex<Running>,
    /// Set once it has begun to watch the working directories.
    commands: Mutex<Weak<CommandUndo>>,
    /// Held during an undo, so that two do not take the same change back.
    undoing: Mutex<()>,
}

/// One change to one file, link or folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Its place in the order of changes, for [`Checkpoints::undo_to`].
    pub mark: u64,
    /// The call that made it.
    pub call_id: String,
    /// The file's real path; after a move, the new one.
    #[serde(with = "any_path")]
    pub path: PathBuf,
    #[serde(default, skip_serializing_if = "Origin::is_empty")]
    origin: Origin,
    #[serde(flatten)]
    change: Change,
}

impl Default for Checkpoints {
    fn default() -> Self {
        Self::with_history(History::default())
    }
}

impl Checkpoints {
    fn with_history(history: History) -> Self {
        Self {
            next: history.next.clone(),
            history: Mutex::new(history),
            left_by_others: OnceLock::new(),
            running: Mutex::default(),
            commands: Mutex::default(),
            undoing: Mutex::default(),
        }
    }

    /// Stores the file's content, then [replaces](LockedFile::replace) it. If the content cannot be
    /// stored, the file is left alone. Blocks on the file system.
    pub fn replace(
        &self,
        file: LockedFile,
        content: &[u8],
        session: &SessionState,
        call_id: &str,
    ) -> Result<(), Error> {
        self.replace_hashed(file, content, Fingerprint::of(content), session, call_id)
    }

    /// As [`replace`](Self::replace), for a caller that has `after`, the fingerprint of `content`.
    #[doc(hidden)] // For `toolyard-fs`.
    pub fn replace_hashed(
        &self,
        file: LockedFile,
        content: &[u8],
        after: Fingerprint,
        session: &SessionState,
        call_id: &str,
    ) -> Result<(), Error> {
        let planned = Planned {
            path: file.path().to_owned(),
            before: file.fingerprint(),
            after: Some(after),
        };
        let mut recorder = Recorder::begin(self, vec![planned], session, call_id)?;
        recorder
            .write(file, content, after)
            .map_err(|error| recorder.half_written.take().unwrap_or(error))?;
        recorder.finish();
        Ok(())
    }

    /// The changes that can be undone, oldest first. Once there are 150, it reads the older ones
    /// from the state folder, and so blocks on the file system.
    pub fn list(&self) -> Vec<Checkpoint> {
        self.list_from(0)
    }

    /// As [`list`](Self::list), but only the changes from `mark` on.
    #[doc(hidden)] // For `toolyard-agent`.
    pub fn list_from(&self, mark: u64) -> Vec<Checkpoint> {
        let newest_first = lock(&self.history).newest_first();
        let mut changes: Vec<_> = newest_first.take_while(|change| change.mark >= mark).collect();
        changes.reverse();
        changes
    }

    /// The present moment, to [come back to](Self::undo_to).
    pub fn mark(&self) -> u64 {
        self.next.get()
    }

    /// Whether another thread is at work on the list, so that saving it would block.
    #[doc(hidden)] // For `toolyard-remote`.
    pub fn is_busy(&self) -> bool {
        matches!(self.history.try_lock(), Err(std::sync::TryLockError::WouldBlock))
    }

    /// The [`mark`](Self::mark), and the number of changes that have not been undone.
    #[doc(hidden)] // For `toolyard-agent`, which keeps only these for a rewind.
    pub fn position(&self) -> (u64, usize) {
        let history = lock(&self.history);
        (self.next.get(), history.count())
    }

    /// The moment before the last call with this id changed a file, by itself or through its nested
    /// calls, sub-agents and jobs; `None` if it changed none. It may block as [`list`](Self::list) does.
    pub fn mark_before(&self, call_id: &str) -> Option<u64> {
        let newest_first = lock(&self.history).newest_first();
        let is_its_change = |change: &Checkpoint| is_within(&change.call_id, call_id);
        let began = |change: &Checkpoint| change.origin.beginning_of(call_id);
        let is_another_calls =
            |change: &Checkpoint| !is_its_change(change) && began(change).is_none();
        let mut from_last = newest_first.skip_while(is_another_calls).peekable();
        if let Some(mark) = began(from_last.peek()?) {
            return Some(mark);
        }
        // The change was not made through the pipeline, or is from the first release.
        from_last.take_while(is_its_change).last().map(|change| change.mark)
    }

    /// Undoes the changes of every call from `mark` on. Blocks on the file system.
    pub fn undo_to(&self, mark: u64) -> Undone {
        self.undo_calls_from(mark, None)
    }

    /// As [`undo_to`](Self::undo_to), but it also overwrites what others have changed since. It
    /// first keeps what it overwrites, so that [it can be undone](Undone::forced) itself.
    pub fn force_undo_to(&self, mark: u64, session: &SessionState) -> Undone {
        self.undo_calls_from(mark, Some(session))
    }

    fn undo_calls_from(&self, mark: u64, forcing: Option<&SessionState>) -> Undone {
        let _alone = lock(&self.undoing);
        self.catch_up();
        self.undo_chosen(mark, |change| !change.origin.is_job_from_before(mark), forcing)
    }
}

/// Whether `id` is `call_id` or one of its nested calls, which add a dot and a number at each level.
fn is_within(id: &str, call_id: &str) -> bool {
    let Some(rest) = id.strip_prefix(call_id) else { return false };
    let Some(levels) = rest.strip_prefix('.') else { return rest.is_empty() };
    levels.split('.').all(|level| level.parse::<u32>().is_ok())
}

impl Checkpoint {
    /// The paths that it changed.
    #[doc(hidden)] // For `toolyard-agent`.
    pub fn paths(&self) -> Vec<PathBuf> {
        match &self.change {
            Change::Moved { moved_from, .. } => vec![self.path.clone(), moved_from.clone()],
            Change::Remark { .. } => Vec::new(),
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
        lock(&self.history).state().save()
    }

    fn save_change(&self, seen: &mut LastSeen) -> Option<Delta> {
        lock(&self.history).state().save_change(seen)
    }

    fn restore(state: &Value) -> Result<Self, BoxError> {
        saved::restore(NEWEST_VERSION, state).map(Self::with_history)
    }
}
