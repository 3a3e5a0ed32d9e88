//! Taking a session's changes to files back, and showing them.

use std::path::PathBuf;

use tokio::task::{JoinError, spawn_blocking};
use toolyard_core::SessionState;
use toolyard_disk::{Checkpoints, CommandUndo, FileDiff, Undone};

use super::Session;

const MAX_FILES_NAMED: usize = 50;

impl Session {
    /// The present moment among the session's checkpoints, to [undo to](Self::undo_to) or to
    /// [compare](Self::diff). Each call's result also has the [mark](toolyard_core::CallResult::mark)
    /// at which it began.
    pub async fn mark(&self) -> u64 {
        if self.state().extensions.get::<CommandUndo>().is_some() {
            // If this breaks off, what jobs have changed so far comes after the mark.
            let _ = self.with_checkpoints(|checkpoints, _| checkpoints.catch_up()).await;
        }
        self.inner.mark()
    }

    /// The mark at which the last call with this id began, if it changed anything.
    pub async fn mark_before(&self, call_id: &str) -> Option<u64> {
        let call_id = call_id.to_owned();
        let find = move |checkpoints: &Checkpoints, _: &SessionState| {
            checkpoints.catch_up();
            checkpoints.mark_before(&call_id)
        };
        self.with_checkpoints(find).await.ok()?
    }

    /// Takes back what the calls from this mark on have changed, those of sub-agents too. A path that
    /// someone else has changed since is refused. The model is told which files were restored.
    ///
    /// The undo is finished even if its future is dropped.
    pub async fn undo_to(&self, mark: u64) -> Undone {
        self.undo(move |checkpoints, _| checkpoints.undo_to(mark)).await
    }

    /// As [`undo_to`](Self::undo_to), but it also overwrites what others have changed since. It
    /// first keeps what it overwrites, so that [it can be undone](Undone::forced) itself.
    pub async fn force_undo_to(&self, mark: u64) -> Undone {
        self.undo(move |checkpoints, session| checkpoints.force_undo_to(mark, session)).await
    }

    /// What calls changed from one mark up to another, path by path, with secrets masked. It is for
    /// the person: it can show files that rules hide from the model.
    pub async fn diff(&self, from: u64, to: u64) -> Vec<FileDiff> {
        let compare = move |checkpoints: &Checkpoints, session: &SessionState| {
            let mut diffs = checkpoints.diff(from, to);
            for diff in &mut diffs {
                session.secrets.mask(&mut diff.text);
            }
            diffs
        };
        self.with_checkpoints(compare).await.unwrap_or_default()
    }

    /// Puts a notice about restored files in the inbox.
    #[doc(hidden)] // For `toolyard-agent`.
    pub fn tell_model_of_undo(&self, restored: &[PathBuf]) {
        if restored.is_empty() {
            return;
        }
        let mut sorted = restored.to_vec();
        sorted.sort();
        let mut notice = "The user has taken back the changes to these files:".to_owned();
        for path in sorted.iter().take(MAX_FILES_NAMED) {
            notice += &format!("\n{}", path.display());
        }
        if sorted.len() > MAX_FILES_NAMED {
            notice += &format!("\nand {} more", sorted.len() - MAX_FILES_NAMED);
        }
        self.state().inbox.push(notice);
    }

    async fn undo(
        &self,
        undo: impl FnOnce(&Checkpoints, &SessionState) -> Undone + Send + 'static,
    ) -> Undone {
        let handle = self.handle();
        let undo_and_tell = move |checkpoints: &Checkpoints, session: &SessionState| {
            // The changes of a call that was killed are taken back with the rest.
            Checkpoints::recover(session);
            let undone = undo(checkpoints, session);
            handle.tell_model_of_undo(&undone.restored);
            undone
        };
        self.with_checkpoints(undo_and_tell).await.unwrap_or_else(|crash| {
            let mut undone = Undone::default();
            undone.remarks.push(format!("The undo broke off ({crash}). Undo again to finish it."));
            undone
        })
    }

    async fn with_checkpoints<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Checkpoints, &SessionState) -> T + Send + 'static,
    ) -> Result<T, JoinError> {
        let session = self.state().clone();
        let checkpoints = session.extensions.get_or_default::<Checkpoints>();
        spawn_blocking(move || work(&checkpoints, &session)).await
    }
}
