//! Stage 6: hooks see a call's output or error, and may replace it.

mod far;
mod formatters;
pub(crate) mod in_worker;
mod whole;

use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use toolyard_core::support::{lock, spawn_blocking};
use toolyard_core::{Block, Forgotten, ToolError};
use toolyard_hooks::{HookCall, HookKinds, HookOutcome, Occasion};

use self::far::Hold;
pub(super) use self::far::expect_hooks;
use super::execute::Ran;
use crate::call::for_hooks::{hook_call, pass_on_remarks};
use crate::call::mask::mask;
use crate::call::state::Call;
use crate::call::watch;
use crate::workspace::hooks::StoredOutput;

/// How long post-hooks may go on once their call is cancelled.
const GRACE: Duration = Duration::from_secs(2);

/// `hold` is set if the call has run in a remote workspace.
pub(super) async fn run(ran: &mut Ran, hold: Option<Box<Hold>>) {
    if ran.checked.call().session().has_hooks() {
        // The first hook may have been added while the call ran.
        let hold = hold.or_else(|| expect_hooks(&ran.checked));
        Box::pin(run_hooks(ran, hold)).await;
    }
}

async fn run_hooks(ran: &mut Ran, mut hold: Option<Box<Hold>>) {
    let call = ran.checked.call().clone();
    mask(&mut ran.output, &call.session().state.secrets);
    let event = hook_call(&ran.checked);
    let occasion = if ran.output.is_ok() { Occasion::Success } else { Occasion::Failure };
    let stored = match &mut hold {
        Some(hold) => hold.receive(&call),
        None => whole::read(&call).await,
    };
    let is_watched_already = hold.as_ref().is_some_and(|hold| hold.is_held());
    let hooks = async {
        let mut written = None;
        if call.session().all_hooks().has_any_for(&event, occasion, HookKinds::All) {
            written = formatters::read_files(ran).await;
        }
        let outcome = unless_cancelled(&call, outcome_of_hooks(ran, &event, stored)).await;
        // A hook that replaces the output may be hiding something that a diff would show.
        let stands = outcome.as_ref().is_some_and(|outcome| outcome.output.is_none());
        if let Some(written) = written {
            let remarks = written.settle(stands).await;
            lock(&call.remarks).extend(remarks);
        }
        if let Some(hold) = hold {
            hold.settle(&call, stands).await;
        }
        outcome
    };
    let outcome = if is_watched_already {
        hooks.await
    } else {
        watch::during_hooks(&ran.checked, &event, occasion, hooks).await
    };
    match outcome {
        Some(mut outcome) => {
            pass_on_remarks(&call, &mut outcome);
            if let Some(new) = outcome.output {
                replace_output(ran, new.data, new.blocks).await;
            }
        }
        // A hook that was cut off may have been about to redact, so nothing is shown.
        None => {
            let text = "The call ran, but was cancelled before its output had been checked.";
            replace_output(ran, text.into(), vec![Block::text(text)]).await;
        }
    }
}

async fn outcome_of_hooks(
    ran: &Ran,
    event: &HookCall,
    stored: Option<StoredOutput>,
) -> HookOutcome {
    let call = ran.checked.call();
    let hooks = call.session().all_hooks();
    let whole = stored.and_then(|stored| whole::output(call, &ran.output, stored));
    match whole.as_ref().unwrap_or(&ran.output) {
        Ok(done) => hooks.post_tool_use(event, &done.data, &done.blocks, ran.duration).await,
        Err(error) => hooks.post_tool_use_failure(event, &error.clone().into_failure()).await,
    }
}

/// `None` if the call was cancelled, and the work did not finish soon after.
async fn unless_cancelled<T>(call: &Call, work: impl Future<Output = T>) -> Option<T> {
    let out_of_time = async {
        call.cancellation.cancelled().await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        biased;
        done = work => Some(done),
        () = out_of_time => None,
    }
}

async fn replace_output(ran: &mut Ran, data: Value, blocks: Vec<Block>) {
    match &mut ran.output {
        Ok(done) => {
            done.data = data;
            done.blocks = blocks;
            done.rendered = None;
        }
        Err(error) => *error = ToolError::new(error.kind(), Block::join_text(&blocks)),
    }
    discard_original(ran.checked.call()).await;
}

/// Removes what is left of an output that the model will not see.
async fn discard_original(call: &Call) {
    call.session().state.extensions.forget(&Forgotten::Calls(vec![call.request.id.clone()]));
    let files = std::mem::take(&mut *lock(&call.files));
    for file in files {
        let path = file.path.clone();
        if let Ok(Err(error)) = spawn_blocking(|| std::fs::remove_file(path)).await {
            call.warn(not_removed(&file.path, &error));
        }
    }
}

fn not_removed(file: &Path, error: &std::io::Error) -> String {
    format!("{} holds output that a hook replaced: {error}", file.display())
}
