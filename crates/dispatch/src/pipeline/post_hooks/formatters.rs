//! What a hook does to the files of its call, as a formatter does, is part of that call's change.

use toolyard_core::support::diff::Bounded;
use toolyard_core::support::lock;
use toolyard_core::{Cancellation, Checkpointing};
use toolyard_disk::{BeforeHooks, Rewritten};
use toolyard_hooks::HookCall;

use crate::call::checked::CheckedCall;
use crate::call::watch::changed_paths;
use crate::pipeline::execute::Ran;

/// After so many bytes of diffs, further files are only named.
const MAX_DIFF_BYTES: usize = 12_000;
const MAX_FILES_NAMED: usize = 20;

/// `None` unless a file tool has succeeded, and there is a hook for it.
pub(super) async fn read_files(ran: &Ran, event: &HookCall) -> Option<BeforeHooks> {
    let checked = &ran.checked;
    if ran.output.is_err()
        || checked.prepared.checkpointing() != Checkpointing::ByTool
        || !checked.call().session().hooks.has_any_for(event, false)
    {
        return None;
    }
    let read = |checked: &CheckedCall| {
        let paths = changed_paths(&checked.prepared).map(|(_, path)| path.resolved().to_owned());
        BeforeHooks::read(paths.collect(), &checked.call().session().state)
    };
    checked.blocking(read).await.ok()
}

/// Gives the hooks' changes checkpoints, and tells the model of them.
pub(super) async fn take_in_changes(
    checked: &CheckedCall,
    before: Option<BeforeHooks>,
    may_show: bool,
) {
    let Some(before) = before else { return };
    let settle = move |checked: &CheckedCall| {
        let call = checked.call();
        let rewritten = before.settle(&call.lineage(), &call.session().state);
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
    if !may_show || file.old.contains(&0) || new.contains(&0) {
        return format!("A hook then changed {path}. Read it to see how.");
    }
    // Masked first, since the diff cuts long lines, and half of a secret would not be found.
    let text = |bytes: &[u8]| checked.call().masked(String::from_utf8_lossy(bytes));
    let diff = Bounded::between(&text(&file.old), &text(new), &Cancellation::new());
    if diff.text.is_empty() {
        return format!("A hook then changed the line endings or the encoding of {path}.");
    }
    format!("A hook then changed {path}:\n{}", diff.text)
}
