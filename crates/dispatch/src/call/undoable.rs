//! Says before a call runs whether it could be undone.

use std::path::PathBuf;
use std::sync::Arc;

use toolyard_core::{Access, Checkpointing, Extent, PathAccess, Prepared, ToolError, Undoable};
use toolyard_disk::CommandUndo;

use super::checked::CheckedCall;
use super::watch::{LOOK_LIMIT, changed_by, changed_paths, may_change_files};

const NOT_WATCHED: &str = "Only what the file tools change can be undone in this session.";
const MAY_DO_MORE: &str = "What it changes in the working directories can be undone, but not what it \
                           does elsewhere, in .git or in large ignored folders.";

pub(crate) async fn forecast(checked: &CheckedCall) -> Result<Undoable, ToolError> {
    let prepared = &checked.prepared;
    if let Some(far) = checked.far_call() {
        let mut undoable = far.for_approval().await?.undoable;
        if let Undoable::Partly { reason, .. } | Undoable::No { reason, .. } = &mut undoable {
            checked.call().session().state.secrets.mask(reason);
        }
        return Ok(undoable);
    }
    if prepared.read_only {
        if prepared.accesses.iter().any(|access| matches!(access, Access::Named(_))) {
            return Ok(Undoable::partly(
                "It may lead to other calls, which are judged by themselves.",
            ));
        }
        return Ok(Undoable::Fully);
    }
    if checked.call().session().far.is_some() {
        return Ok(Undoable::no("Undo takes back only changes to the workspace's files."));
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
    if !prepared.accesses.iter().any(may_change_files) {
        return Ok(Undoable::no("Undo takes back only changes to files."));
    }
    let Some(commands) = checked.call().session().state.extensions.get::<CommandUndo>() else {
        return Ok(Undoable::no(NOT_WATCHED));
    };

    // The first look lists the working directories, which a prompt should not wait for in vain.
    if known_paths(prepared).next().is_some() {
        let looking = checked.blocking(move |checked| judge_paths(checked, &commands));
        let Ok(judged) = tokio::time::timeout(LOOK_LIMIT, looking).await else {
            return Ok(Undoable::no("The working directories could not be read in time."));
        };
        if let Some(undoable) = judged? {
            return Ok(undoable);
        }
    }
    if changed_paths(prepared).any(|(_, path)| path.extent() == Extent::Unknown)
        || prepared.accesses.iter().any(may_do_more)
        || writes_through_its_own_work(prepared)
    {
        return Ok(Undoable::partly(MAY_DO_MORE));
    }
    Ok(Undoable::Fully)
}

fn known_paths(prepared: &Prepared) -> impl Iterator<Item = (&Access, &PathAccess)> {
    changed_paths(prepared).filter(|(_, path)| path.extent() != Extent::Unknown)
}

/// `None` if all the declared paths are kept. Blocks on the file system.
fn judge_paths(checked: &CheckedCall, commands: &Arc<CommandUndo>) -> Option<Undoable> {
    let call = checked.call();
    let session = call.session();
    let directories: Vec<PathBuf> = session.directories().iter().map(Into::into).collect();
    // A write to a new path, or into a folder as by `mv a src`, may well destroy nothing.
    let (mut destroyed, mut written) = (Vec::new(), Vec::new());
    for (access, path) in known_paths(&checked.prepared) {
        let path = path.resolved();
        let destroys = matches!(access, Access::Remove(_)) || path.is_file();
        if destroys { &mut destroyed } else { &mut written }.push(path.to_owned());
    }
    let reason = |paths: &[PathBuf], words: &str| {
        let unkept = commands.first_unkept(paths, &directories, &session.state)?;
        Some(call.masked(format!("{words} {}.", unkept.display())))
    };
    let beyond_undo = reason(&destroyed, "No copy is kept of").map(Undoable::no);
    beyond_undo.or_else(|| reason(&written, "Undo leaves what it does to").map(Undoable::partly))
}

/// Whether the call may change more than the paths that it has declared.
fn may_do_more(access: &Access) -> bool {
    match access {
        Access::Read(_) | Access::Write(_) | Access::Remove(_) => false,
        Access::Run(run) => !run.read_only && !run.edits_operands_only,
        _ => true,
    }
}

/// Paths are resolved before the line runs. If one command copies or moves a tree and another then
/// changes something in it, as in `mv link new && rm new/a`, a link may lead the second anywhere.
fn writes_through_its_own_work(prepared: &Prepared) -> bool {
    let steps =
        Vec::from_iter(prepared.accesses.iter().map(|step| Vec::from_iter(changed_by(step))));
    steps.iter().enumerate().any(|(number, step)| {
        let mut trees = step.iter().filter(|(access, path)| {
            matches!(access, Access::Write(_)) && path.extent() == Extent::Tree
        });
        trees.any(|(_, tree)| {
            let mut later = steps[number + 1..].iter().flatten();
            later.any(|(_, path)| path.resolved().starts_with(tree.resolved()))
        })
    })
}
