use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolyard_core::{BoxError, ChildKind, Extension, Inherit, SessionState};

use crate::error::{Error, ErrorKind, Fault};
use crate::locked::remove_empty_parents;
use crate::saved::{self, VERSION, lock};
use crate::{Fingerprint, LockedFile};

const FOLDER: &str = "checkpoints";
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

/// One change to one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Its place in the order of changes, for [`Checkpoints::undo_to`].
    pub mark: u64,
    /// The call that made it.
    pub call_id: String,
    /// The file's real path.
    pub path: PathBuf,
    /// `None` if the change created the file.
    before: Option<Stored>,
    after: Fingerprint,
    created_parents: usize,
}

/// A file of one line of JSON that names the original, followed by its bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Stored {
    file: PathBuf,
    content: Fingerprint,
    /// `None` once the file has been dropped.
    size: Option<u64>,
}

/// What an undo did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Undone {
    /// The files that are back as they were, or gone if they were created.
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
        let path = file.path().to_owned();
        let before = file.content().map(|old| Stored::write(old, &path, session, call_id));
        let before = before.transpose().map_err(|cause| {
            let text = format!(
                "not changed, since no checkpoint could be stored ({cause}). Tell the user."
            );
            Fault::from(io::Error::other(text)).at(&path)
        })?;
        let (after, created_parents) = (Fingerprint::of(content), file.missing_parents());

        // Listed while the file is locked, so that two agents' changes are listed in their order.
        let mut history = lock(&self.0);
        let mark = history.next;
        history.next += 1;
        history.changes.push(Checkpoint {
            mark,
            call_id: call_id.to_owned(),
            path,
            before,
            after,
            created_parents,
        });
        drop(history);

        file.replace(content).inspect_err(|_| self.unlist(mark))?;
        self.keep_newest(MAX_STORED_BYTES);
        Ok(())
    }

    /// The changes stay listed, so that an undo that reaches them says what it cannot restore.
    fn keep_newest(&self, bytes: u64) {
        let (mut history, mut total) = (lock(&self.0), 0);
        for stored in history.changes.iter_mut().rev().filter_map(|change| change.before.as_mut()) {
            let Some(size) = stored.size else { break };
            total += size;
            if total > bytes {
                stored.size = None;
                let _ = fs::remove_file(&stored.file);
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

    /// The moment before the last call with this id changed a file; `None` if it changed none.
    pub fn mark_before(&self, call_id: &str) -> Option<u64> {
        let history = lock(&self.0);
        let from_last = history.changes.iter().rev().skip_while(|change| change.call_id != call_id);
        from_last.take_while(|change| change.call_id == call_id).last().map(|change| change.mark)
    }

    /// Undoes every change from `mark` on, newest first. Blocks on the file system.
    pub fn undo_to(&self, mark: u64) -> Undone {
        let mut undone = Undone::default();
        for change in self.list().iter().rev().take_while(|change| change.mark >= mark) {
            if undone.refused.iter().any(|error| error.path() == change.path) {
                continue;
            }
            undone.restored.retain(|path| *path != change.path);
            match change.undo() {
                Ok(()) => {
                    self.unlist(change.mark);
                    change.before.iter().for_each(|stored| drop(fs::remove_file(&stored.file)));
                    undone.restored.push(change.path.clone());
                }
                Err(error) => undone.refused.push(error),
            }
        }
        undone
    }

    /// The stored content stays: after a failed write in place it may be the only whole copy.
    fn unlist(&self, mark: u64) {
        lock(&self.0).changes.retain(|change| change.mark != mark);
    }
}

impl Checkpoint {
    fn undo(&self) -> Result<(), Error> {
        let file = LockedFile::open(&self.path)?;
        let now = file.content().map(Fingerprint::of);
        if now == self.before.as_ref().map(|stored| stored.content) {
            return Ok(());
        }
        if now != Some(self.after) {
            let words = "was not restored, because someone else has changed it since.";
            return Err(Fault::Worded(ErrorKind::Changed, words).at(&self.path));
        }
        let Some(stored) = &self.before else {
            file.remove()?;
            remove_empty_parents(&self.path, self.created_parents);
            return Ok(());
        };
        if stored.size.is_none() {
            return Err(Fault::from(ErrorKind::Expired).at(&self.path));
        }
        let content = stored.read().map_err(|cause| {
            let text = format!("its checkpoint {} cannot be used: {cause}", stored.file.display());
            Fault::from(io::Error::other(text)).at(&self.path)
        })?;
        file.replace(&content)
    }
}

impl Stored {
    fn write(
        content: &[u8],
        original: &Path,
        session: &SessionState,
        call_id: &str,
    ) -> Result<Self, BoxError> {
        session.budget.charge_stored_bytes(content.len() as u64)?;
        let (path, mut file) = session.state_dir.create_file(FOLDER, call_id)?;
        let header =
            format!("{}\n", json!({ "version": VERSION, "path": original.to_string_lossy() }));
        file.write_all(header.as_bytes())
            .and_then(|()| file.write_all(content))
            .and_then(|()| file.sync_all())
            .inspect_err(|_| drop(fs::remove_file(&path)))?;
        Ok(Self { file: path, content: Fingerprint::of(content), size: Some(content.len() as u64) })
    }

    fn read(&self) -> Result<Vec<u8>, BoxError> {
        let mut content = fs::read(&self.file)?;
        let header = content.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        saved::check_version(&serde_json::from_slice(&content[..header]).unwrap_or_default())?;
        content.drain(..header);
        if Fingerprint::of(&content) == self.content {
            Ok(content)
        } else {
            Err("it is damaged".into())
        }
    }
}

impl Extension for Checkpoints {
    const SAVED_AS: Option<&'static str> = Some("toolyard.checkpoints");

    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }

    fn save(&self) -> Value {
        let history = lock(&self.0);
        saved::save(json!({ "changes": saved::list(&history.changes), "next": history.next }))
    }

    fn restore(state: &Value) -> Result<Self, BoxError> {
        Ok(Self(Mutex::new(saved::restore(state)?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
