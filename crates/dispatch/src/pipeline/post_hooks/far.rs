//! The host's side of this stage, for a call that runs in a remote workspace.

use std::path::PathBuf;

use tokio::task::JoinHandle;
use toolyard_core::far::Elsewhere;
use toolyard_core::support::{clip_bytes, lock, random_id};
use toolyard_core::{Checkpointing, ToolError};
use toolyard_hooks::{HookKinds, Occasion};

use super::formatters::MAX_FILES_NAMED;
use crate::call::checked::CheckedCall;
use crate::call::far_shell;
use crate::call::for_hooks::hook_call;
use crate::call::state::Call;
use crate::call::watch::changed_paths;
use crate::workspace::hooks::{AfterRun, Settle, Settled, StoredOutput};

/// Remarks are added after the result has been bounded, and a worker may send any.
const MAX_REMARKS_BYTES: usize = 64 << 10;
const MAX_WARNING_BYTES: usize = 4_000;

/// What the worker keeps for a call's hooks. Dropping it lets the worker go on.
pub(crate) struct Hold {
    workspace: Elsewhere,
    id: Option<String>,
}

/// Decides what the worker must do for the hooks after it has run the call.
pub(crate) fn expect_hooks(checked: &CheckedCall) -> Option<Box<Hold>> {
    checked.far_call()?;
    let session = checked.call().session();
    let hooks = Some(session.all_hooks()).filter(|hooks| !hooks.is_empty())?;
    let event = hook_call(checked);
    let may_be_formatted = checked.prepared.checkpointing() == Checkpointing::ByTool
        && changed_paths(&checked.prepared).next().is_some()
        && hooks.has_any_for(&event, Occasion::Success, HookKinds::Commands);
    let wants_stored = [Occasion::Success, Occasion::Failure]
        .into_iter()
        .any(|occasion| hooks.has_any_for(&event, occasion, HookKinds::All));

    let id = may_be_formatted.then(random_id);
    checked.call().after_run.get_or_init(|| AfterRun { hold: id.clone(), wants_stored });
    Some(Box::new(Hold { workspace: session.state.elsewhere.clone()?, id }))
}

impl Hold {
    /// Takes what has come with the call's output.
    pub(super) fn receive(&mut self, call: &Call) -> Option<StoredOutput> {
        let mut traces = lock(&call.far_traces);
        let Some(traces) = traces.as_mut() else {
            // The call was given up or its link was lost, and the worker keeps nothing then.
            self.id = None;
            return None;
        };
        far_shell::note(call.session(), traces.shell_dir.as_deref());
        let for_hooks = traces.for_hooks.take().unwrap_or_default();
        if !for_hooks.is_held {
            self.id = None;
        }
        for_hooks.stored
    }

    /// Whether the worker keeps the call's files, and watches the others, until they are settled.
    pub(super) fn is_held(&self) -> bool {
        self.id.is_some()
    }

    /// Makes what the hooks have changed a part of the call. Unless its output `stands`, the files
    /// with the whole of it are removed.
    pub(super) async fn settle(mut self, call: &Call, stands: bool) {
        let mut to_remove = Vec::new();
        if !stands && let Some(traces) = &mut *lock(&call.far_traces) {
            to_remove = std::mem::take(&mut traces.files);
        }
        let has_any_to_remove = !to_remove.is_empty();
        let Some(asking) = self.start_settling(true, stands, to_remove) else { return };
        let Some(Ok(answer)) = super::unless_cancelled(call, asking).await else { return };
        match answer {
            Ok(settled) => take_in(settled, call),
            Err(error) if has_any_to_remove => call.warn(format!(
                "The workspace may still hold output that a hook replaced. {}",
                clip_bytes(&call.masked(error.message()), MAX_WARNING_BYTES)
            )),
            Err(_) => {}
        }
    }

    /// It is a task of its own, because it must be done whatever becomes of the call.
    fn start_settling(
        &mut self,
        will_be_told: bool,
        may_show: bool,
        to_remove: Vec<PathBuf>,
    ) -> Option<JoinHandle<Result<Settled, ToolError>>> {
        let question = Settle { hold: self.id.take(), will_be_told, may_show, to_remove };
        if question.hold.is_none() && question.to_remove.is_empty() {
            return None;
        }
        let workspace = self.workspace.clone();
        Some(tokio::runtime::Handle::try_current().ok()?.spawn(async move {
            match workspace.ask(&question).await {
                // The files outlive a lost link, and the next worker can remove them.
                Err(_) if !question.to_remove.is_empty() => workspace.ask(&question).await,
                answer => answer,
            }
        }))
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.start_settling(false, false, Vec::new());
    }
}

fn take_in(Settled { mut remarks, changes, warning }: Settled, call: &Call) {
    remarks.truncate(MAX_FILES_NAMED + 1);
    if !remarks.is_empty() {
        let remarks = call.masked(remarks.join("\n"));
        lock(&call.remarks).push(clip_bytes(&remarks, MAX_REMARKS_BYTES));
    }
    if let Some(changes) = changes {
        lock(&call.far_traces).get_or_insert_default().changes = Some(changes);
    }
    if let Some(warning) = warning {
        call.warn(clip_bytes(&call.masked(warning), MAX_WARNING_BYTES));
    }
}
