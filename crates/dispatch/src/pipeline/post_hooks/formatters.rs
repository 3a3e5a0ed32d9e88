//! What a hook does to the files of its call, as a formatter does, is part of that call's change.

use std::sync::Arc;

use toolyard_core::support::diff::Bounded;
use toolyard_core::support::lock;
use toolyard_core::{Cancellation, Checkpointing, SessionState};
use toolyard_disk::{BeforeHooks, Lineage, Rewritten};
use toolyard_hooks::{HookCall, Occasion};

use crate::call::checked::CheckedCall;
use crate::call::watch::changed_paths;
use crate::pipeline::execute::Ran;

/// After so many bytes of diffs, further files are only named.
const MAX_DIFF_BYTES: usize = 12_000;
const MAX_FILES_NAMED: usize = 20;

/// A call's files as its tool has left them.
pub(super) struct Written {
    /// `None` once it has been settled.
    files: Option<BeforeHooks>,
    lineage: Lineage,
    session: Arc<SessionState>,
}

impl Written {
    /// Blocks on the file system.
    fn settle(mut self) -> Vec<Rewritten> {
        let files = self.files.take();
        files.map(|files| files.settle(&self.lineage, &self.session, true)).unwrap_or_default()
    }
}

/// If the call is dropped, what its hooks have changed until then still needs its checkpoints.
impl Drop for Written {
    fn drop(&mut self) {
        if let Some(files) = self.files.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let (lineage, session) = (self.lineage.clone(), self.session.clone());
            runtime.spawn_blocking(move || files.settle(&lineage, &session, false));
        }
    }
}

/// `None` unless a file tool has succeeded, and there is a hook for it.
pub(super) async fn read_files(ran: &Ran, event: &HookCall) -> Option<Written> {
    let checked = &ran.checked;
    if ran.output.is_err()
        || checked.call().session().far.is_some()
        || checked.prepared.checkpointing() != Checkpointing::ByTool
        || !checked.call().session().all_hooks().has_any_for(event, Occasion::Success, false)
    {
        return None;
    }
    let read = |checked: &CheckedCall| {
        let paths = changed_paths(&checked.prepared).map(|(_, path)| path.resolved().to_owned());
        let session = checked.call().session().state.clone();
        let files = Some(BeforeHooks::read(paths.collect(), &session));
        Written { files, lineage: checked.call().lineage(), session }
    };
    checked.blocking(read).await.ok()
}

/// Gives the hooks' changes checkpoints, and tells the model of them.
pub(super) async fn take_in_changes(
    checked: &CheckedCall,
    before: Option<Written>,
    may_show: bool,
) {
    let Some(before) = before else { return };
    let settle = move |checked: &CheckedCall| {
        let rewritten = before.settle();
        let policy = checked.context().policy();
        let mut remarks = Vec::new();
        let mut bytes = 0;
        for file in rewritten.iter().take(MAX_FILES_NAMED) {
            let may_show = may_show && bytes < MAX_DIFF_BYTES && !policy.hides(&file.path, false);
            let remark = describe(file, may_show, checked);
            bytes += remark.len();
            remarks.push(remark);
        }
        if rewritten.len() > MAX_FILES_NAMED {
            remarks.push(format!("It changed {} more files.", rewritten.len() - MAX_FILES_NAMED));
        }
        remarks
    };
    let remarks = checked.blocking(settle).await.unwrap_or_default();
    lock(&checked.call().remarks).extend(remarks);
}

fn describe(file: &Rewritten, may_show: bool, checked: &CheckedCall) -> String {
    let path = file.path.display();
    let Some(new) = &file.new else { return format!("A hook then removed {path}.") };
    // Masked first, since the diff cuts long lines, and half of a secret would not be found. Only
    // Read knows how to show a file that is not plain UTF-8.
    let text = |bytes: &[u8]| {
        let text = str::from_utf8(bytes).ok().filter(|text| may_show && !text.contains('\0'))?;
        Some(checked.call().masked(text))
    };
    let Some((old, new)) = text(&file.old).zip(text(new)) else {
        return format!("A hook then changed {path}. Read it to see how.");
    };
    let diff = Bounded::between(&old, &new, &Cancellation::new());
    if diff.text.is_empty() {
        return format!("A hook then changed the line endings of {path}.");
    }
    format!("A hook then changed {path}:\n{}", diff.text)
}
