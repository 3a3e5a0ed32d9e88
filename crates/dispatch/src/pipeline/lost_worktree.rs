//! Stops writes in a worktree whose folder has gone.
//!
//! A write would bring the folder back as a plain one. Git in there would then work on the checkout
//! around it, while the model takes that for its own.

use std::io::ErrorKind;

use toolyard_core::support::is_worktree;
use toolyard_core::{Access, ToolError};

use crate::call::checked::CheckedCall;

pub(super) async fn check(checked: &CheckedCall) -> Result<(), ToolError> {
    let writes = checked.prepared.accesses.iter().any(|access| matches!(access, Access::Write(_)));
    if !writes || checked.call().session().far.is_some() {
        return Ok(());
    }
    let directories = checked.call().session().directories();
    let Some(top) = directories.cwd.ancestors().find(|folder| is_worktree(folder)) else {
        return Ok(());
    };
    let is_in_it = |access: &Access| match access {
        // The folder itself may still be removed.
        Access::Write(path) => path.resolved().parent().is_some_and(|it| it.starts_with(top)),
        _ => false,
    };
    if !checked.prepared.accesses.iter().any(is_in_it) {
        return Ok(());
    }
    let top = top.to_owned();
    let look = move |_: &CheckedCall| match top.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Err(ToolError::failed(format!(
            "The call was not run, because the folder of your worktree, {}, has gone. Leave the \
             worktree and enter it again. If you cannot, stop and report this.",
            top.display()
        ))),
        _ => Ok(()),
    };
    Box::pin(checked.blocking(look)).await?
}
