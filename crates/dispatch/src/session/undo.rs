//! Taking a session's changes to files back, and showing them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use tokio::task::JoinError;
use toolyard_core::support::spawn_blocking;
use toolyard_core::{SessionState, ToolError};
use toolyard_disk::{Checkpoint, Checkpoints, CommandUndo, FileDiff, Undone};

use super::Session;
use crate::workspace::services::{ChangesAround, Diff, Mark, MarkBefore, Undo};

const MAX_FILES_NAMED: usize = 50;
/// More than a notice can hold.
const MAX_PATHS_LISTED: usize = 5_000;
const FAR_UNDO_LIMIT: Duration = Duration::from_secs(30 * 60);

impl Session {
    /// The present moment among the session's checkpoints, to [undo to](Self::undo_to) or to
    /// [compare](Self::diff). Each call's result also has the [mark](toolyard_core::CallResult::mark)
    /// at which it began.
    pub async fn mark(&self) -> u64 {
        if let Some(workspace) = &self.state().elsewhere {
            return workspace.ask(&Mark).await.unwrap_or_else(|_| self.inner.mark());
        }
        if self.state().extensions.get::<CommandUndo>().is_some() {
            // If this breaks off, what jobs have changed so far comes after the mark.
            let _ = self.with_checkpoints(|checkpoints, _| checkpoints.catch_up()).await;
        }
        self.inner.mark()
    }

    /// The mark at which the last call with this id began, if it changed anything.
    pub async fn mark_before(&self, call_id: &str) -> Option<u64> {
        let call_id = call_id.to_owned();
        if let Some(workspace) = &self.state().elsewhere {
            return workspace.ask(&MarkBefore { call_id }).await.ok()?;
        }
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
        self.undo(mark, false, true).await
    }

    /// As [`undo_to`](Self::undo_to), but it also overwrites what others have changed since. It
    /// first keeps what it overwrites, so that [it can be undone](Undone::forced) itself.
    pub async fn force_undo_to(&self, mark: u64) -> Undone {
        self.undo(mark, true, true).await
    }

    /// What calls changed from one mark up to another, path by path, with secrets masked. It is for
    /// the person: it can show files that rules hide from the model.
    pub async fn diff(&self, from: u64, to: u64) -> Vec<FileDiff> {
        let mut far_diffs = None;
        if let Some(workspace) = &self.state().elsewhere {
            let forms = workspace.ask(&Diff { from, to }).await.unwrap_or_default();
            far_diffs = Some(Vec::from_iter(forms.into_iter().map(FileDiff::from)));
        }
        let session = self.state().clone();
        let compare = move || {
            let here = || session.extensions.get_or_default::<Checkpoints>().diff(from, to);
            let mut diffs = far_diffs.unwrap_or_else(here);
            for diff in &mut diffs {
                session.secrets.mask(&mut diff.text);
            }
            diffs
        };
        spawn_blocking(compare).await.unwrap_or_default()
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

    /// As [`undo_to`](Self::undo_to), but the model is not told.
    #[doc(hidden)] // For `toolyard-agent`, which may take the conversation back too.
    pub async fn undo_silently_to(&self, mark: u64) -> Undone {
        self.undo(mark, false, false).await
    }

    /// Of the changes that have not been undone: how many came before the mark, and the paths of
    /// the others, in order.
    #[doc(hidden)] // For `toolyard-agent`.
    pub async fn changes_around(&self, mark: u64) -> Result<(usize, Vec<PathBuf>), ToolError> {
        if let Some(workspace) = &self.state().elsewhere {
            let (earlier, paths) = workspace.ask(&ChangesAround { mark }).await?;
            let paths = paths.into_iter().take(MAX_PATHS_LISTED);
            return Ok((earlier, paths.map(|path| path.0).collect()));
        }
        let list = move |checkpoints: &Checkpoints, _: &SessionState| {
            let later = checkpoints.list_from(mark);
            let (_, all) = checkpoints.position();
            let paths: BTreeSet<_> = later.iter().flat_map(Checkpoint::paths).collect();
            (all.saturating_sub(later.len()), paths.into_iter().take(MAX_PATHS_LISTED).collect())
        };
        Ok(self.with_checkpoints(list).await?)
    }

    async fn undo(&self, mark: u64, force: bool, tells_model: bool) -> Undone {
        let Some(workspace) = self.state().elsewhere.clone() else {
            return self.undo_here(mark, force, tells_model).await;
        };
        let handle = self.handle();
        let undoing = tokio::spawn(async move {
            match workspace.ask_within(FAR_UNDO_LIMIT, &Undo { mark, force }).await {
                Ok(form) => {
                    let undone = Undone::from(form);
                    if tells_model {
                        handle.tell_model_of_undo(&undone.restored);
                    }
                    undone
                }
                Err(error) => broken_off(error),
            }
        });
        undoing.await.unwrap_or_else(broken_off)
    }

    /// Undoes on this machine. In a worker it is the host that tells the model.
    pub(crate) async fn undo_here(&self, mark: u64, force: bool, tells_model: bool) -> Undone {
        let handle = self.handle();
        let undo_and_tell = move |checkpoints: &Checkpoints, session: &SessionState| {
            // The changes of a call that was killed are taken back with the rest.
            Checkpoints::recover(session);
            let undone = if force {
                checkpoints.force_undo_to(mark, session)
            } else {
                checkpoints.undo_to(mark)
            };
            if tells_model {
                handle.tell_model_of_undo(&undone.restored);
            }
            undone
        };
        self.with_checkpoints(undo_and_tell).await.unwrap_or_else(broken_off)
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

fn broken_off(why: impl std::fmt::Display) -> Undone {
    let mut undone = Undone::default();
    undone.remarks.push(format!("The undo broke off ({why}). Undo again to finish it."));
    undone
}
