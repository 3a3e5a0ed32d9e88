//! Tells the host and the model what a call has changed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use toolyard_core::support::{clip_bytes, clip_to_line, lock, spawn_blocking};
use toolyard_core::{Block, CallResult};
use toolyard_disk::{Checkpoints, FilesRead, Lineage};

use crate::call::state::Call;
use crate::state::session::SessionInner;
use crate::workspace::Changes;
use crate::workspace::services::ChangesOf;

const MAX_FILES_NAMED: usize = 8;
/// Remarks are added after the result has been bounded, and a worker may send any.
const MAX_REMARKS: usize = 50;
const MAX_REMARK_BYTES: usize = 4_000;
/// The result is ready, and does not wait long for this.
const ASKING_LIMIT: Duration = Duration::from_secs(15);

/// `from_worker` is what came with the output of a call in a remote workspace.
pub(super) async fn add_to(result: &mut CallResult, call: &Call, from_worker: Option<Changes>) {
    let session = call.session();
    let lineage = call.lineage();
    let changes = match (&session.state.elsewhere, from_worker) {
        (None, _) => gather(session, lineage).await,
        (Some(_), Some(changes)) if changes.until == session.mark() => changes,
        // Its hooks or its sub-agents have changed more.
        (Some(workspace), known) => {
            let question = ChangesOf { lineage };
            let asked = call.cancellation.run(workspace.ask_within(ASKING_LIMIT, &question)).await;
            asked.and_then(Result::ok).or(known).unwrap_or_default()
        }
    };
    result.changed = changes.paths;

    let mut remarks = std::mem::take(&mut *lock(&call.remarks));
    // The model does not get a nested call's result, and the caller's will name the same files.
    if call.turn.caller.is_some() {
        return call.add_notices(remarks.into_iter().map(|remark| call.masked(remark)));
    }
    remarks.extend(
        changes.remarks.iter().take(MAX_REMARKS).map(|it| clip_bytes(it, MAX_REMARK_BYTES)),
    );
    if !remarks.is_empty() {
        result.content.push(Block::text(call.masked(remarks.join("\n"))));
    }
}

/// What a call has changed on this machine.
pub(crate) async fn gather(session: &SessionInner, lineage: Lineage) -> Changes {
    let extensions = &session.state.extensions;
    let checkpoints = extensions.get_or_default::<Checkpoints>();
    let until = checkpoints.mark();
    let changes = match checkpoints.recent_changes_of(&lineage) {
        Some(changes) => changes,
        None => spawn_blocking(move || checkpoints.changes_of(&lineage)).await.unwrap_or_default(),
    };

    let mut remarks = Vec::new();
    if let Some(files_read) = extensions.get::<FilesRead>() {
        let mut known = changes.side_effects;
        known.retain(|path| files_read.knows(path));
        if !known.is_empty() {
            let outdated = spawn_blocking(move || {
                known.retain(|path| files_read.is_outdated(path));
                known
            });
            let outdated = outdated.await.unwrap_or_default();
            remarks.extend(line_about(&outdated, &session.directories().cwd));
        }
    }
    remarks.extend(changes.remarks);
    Changes { until, paths: changes.paths, remarks }
}

fn line_about(files: &[PathBuf], cwd: &Path) -> Option<String> {
    files.first()?;
    let name = |path: &PathBuf| {
        clip_to_line(&path.strip_prefix(cwd).unwrap_or(path).to_string_lossy(), 200)
    };
    let mut names = Vec::from_iter(files.iter().take(MAX_FILES_NAMED).map(name)).join(", ");
    if files.len() > MAX_FILES_NAMED {
        names += &format!(" and {} more", files.len() - MAX_FILES_NAMED);
    }
    Some(format!("[Changed since you read it, so read again before editing: {names}]"))
}
