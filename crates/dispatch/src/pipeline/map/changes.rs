//! Tells the host and the model what a call has changed.

use std::path::{Path, PathBuf};

use tokio::task::spawn_blocking;
use toolyard_core::support::{clip_to_line, lock};
use toolyard_core::{Block, CallResult};
use toolyard_disk::{Checkpoints, FilesRead};

use crate::call::state::Call;

const MAX_FILES_NAMED: usize = 8;

pub(super) async fn add_to(result: &mut CallResult, call: &Call) {
    let extensions = &call.session().state.extensions;
    let checkpoints = extensions.get_or_default::<Checkpoints>();
    let lineage = call.lineage();
    let changes = match checkpoints.recent_changes_of(&lineage) {
        Some(changes) => changes,
        None => spawn_blocking(move || checkpoints.changes_of(&lineage)).await.unwrap_or_default(),
    };
    result.changed = changes.paths;

    let mut remarks = std::mem::take(&mut *lock(&call.remarks));
    // The model does not get a nested call's result, and the caller's will name the same files.
    if call.turn.caller.is_some() {
        return call.add_notices(remarks.into_iter().map(|remark| call.masked(remark)));
    }
    if let Some(files_read) = extensions.get::<FilesRead>() {
        let mut known = changes.side_effects;
        known.retain(|path| files_read.knows(path));
        if !known.is_empty() {
            let outdated = spawn_blocking(move || {
                known.retain(|path| files_read.is_outdated(path));
                known
            });
            let outdated = outdated.await.unwrap_or_default();
            remarks.extend(line_about(&outdated, &call.session().directories().cwd));
        }
    }
    remarks.extend(changes.remarks);
    if !remarks.is_empty() {
        result.content.push(Block::text(call.masked(remarks.join("\n"))));
    }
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
