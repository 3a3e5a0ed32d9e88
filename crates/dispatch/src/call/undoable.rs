//! Says before a call runs whether it could be undone.

use std::path::PathBuf;

use toolyard_core::{Access, Checkpointing, Extent, ToolError, Undoable};
use toolyard_disk::CommandUndo;

use super::checked::CheckedCall;
use super::watch::{LOOK_LIMIT, changed_paths};

const NOT_WATCHED: &str = "Only what the file tools change can be undone in this session.";
const MAY_DO_MORE: &str = "What it changes in the working directories can be undone, but not what it \
                           does elsewhere, in .git or in large ignored folders.";

/// Whether the call may change more than the paths that it has declared.
fn may_do_more(access: &Access) -> bool {
    match access {
        Access::Read(_) | Access::Write(_) | Access::Remove(_) => false,
        Access::Run(run) => !run.read_only && !run.edits_operands_only,
        _ => true,
    }
}

pub(crate) async fn forecast(checked: &CheckedCall) -> Result<Undoable, ToolError> {
    let prepared = &checked.prepared;
    let only_reads = |access: &Access| matches!(access, Access::Read(_));
    let is_named = |access: &Access| matches!(access, Access::Named(_));
    let is_host = |access: &Access| matches!(access, Access::Host(_));
    if prepared.read_only && prepared.accesses.iter().any(is_named) {
        return Ok(Undoable::partly("It may lead to other calls, which are judged by themselves."));
    }
    if prepared.read_only || prepared.accesses.iter().all(only_reads) {
        return Ok(Undoable::Fully);
    }
    match prepared.checkpointing() {
        Checkpointing::ByTool => return Ok(Undoable::Fully),
        Checkpointing::Never => {
            return Ok(Undoable::no(
                "Undo does not remove what it starts, or bring back a worktree.",
            ));
        }
        Checkpointing::Watched => {}
    }
    if prepared.accesses.iter().all(|access| is_named(access) || is_host(access)) {
        return Ok(Undoable::no("Undo takes back only changes to files."));
    }
    let call = checked.call();
    let Some(commands) = call.session().state.extensions.get::<CommandUndo>() else {
        return Ok(Undoable::no(NOT_WATCHED));
    };
    if prepared.destructive && prepared.accesses.contains(&Access::Unknown) {
        return Ok(Undoable::no("Its tool says that it destroys something, and not where."));
    }

    let looking = checked.blocking(move |checked| {
        let session = checked.call().session();
        let known =
            changed_paths(&checked.prepared).filter(|(_, it)| it.extent() != Extent::Unknown);
        let paths: Vec<PathBuf> = known.map(|(_, path)| path.resolved().to_owned()).collect();
        let directories: Vec<PathBuf> = session.directories().iter().map(Into::into).collect();
        commands.unkept_at(&paths, &directories, &session.state)
    });
    let Ok(unkept) = tokio::time::timeout(LOOK_LIMIT, looking).await else {
        return Ok(Undoable::no("The working directories could not be read in time."));
    };
    if let Some(path) = unkept?.first() {
        return Ok(Undoable::no(call.masked(format!("No copy is kept of {}.", path.display()))));
    }
    let has_unknown_path = changed_paths(prepared).any(|(_, it)| it.extent() == Extent::Unknown);
    if has_unknown_path || prepared.accesses.iter().any(may_do_more) {
        return Ok(Undoable::partly(MAY_DO_MORE));
    }
    Ok(Undoable::Fully)
}
