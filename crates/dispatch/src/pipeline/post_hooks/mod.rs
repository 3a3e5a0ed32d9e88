//! Stage 6: hooks see a call's output or error, and may replace it.

mod formatters;
mod whole;

use std::time::Duration;

use serde_json::Value;
use toolyard_core::support::lock;
use toolyard_core::{Block, Forgotten, ToolError};
use toolyard_hooks::{HookCall, HookOutcome, Occasion};

use super::execute::Ran;
use crate::call::for_hooks::{hook_call, pass_on_remarks};
use crate::call::mask::mask;
use crate::call::state::Call;
use crate::call::watch;

/// How long post-hooks may go on once their call is cancelled.
const GRACE: Duration = Duration::from_secs(2);

pub(super) async fn run(ran: &mut Ran) {
    if !ran.checked.call().session().all_hooks().is_empty() {
        Box::pin(run_hooks(ran)).await;
    }
}

async fn run_hooks(ran: &mut Ran) {
    let call = ran.checked.call().clone();
    mask(&mut ran.output, &call.session().state.secrets);
    let event = hook_call(&ran.checked);
    let hooks = async {
        let before = formatters::read_files(ran, &event).await;
        let outcome = outcome_of_hooks(ran, &event).await;
        // A hook that replaces the output may be hiding something that a diff would show.
        let may_show = outcome.as_ref().is_some_and(|outcome| outcome.output.is_none());
        formatters::take_in_changes(&ran.checked, before, may_show).await;
        outcome
    };
    let occasion = if ran.output.is_ok() { Occasion::Success } else { Occasion::Failure };
    match watch::during_hooks(&ran.checked, &event, occasion, hooks).await {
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

/// `None` if the call was cancelled, and the hooks did not finish soon after.
async fn outcome_of_hooks(ran: &Ran, event: &HookCall) -> Option<HookOutcome> {
    let call = ran.checked.call();
    let hooks = call.session().all_hooks();
    let whole = whole::output(call, &ran.output).await;
    let running = async {
        match whole.as_ref().unwrap_or(&ran.output) {
            Ok(done) => hooks.post_tool_use(event, &done.data, &done.blocks, ran.duration).await,
            Err(error) => hooks.post_tool_use_failure(event, &error.clone().into_failure()).await,
        }
    };
    let out_of_time = async {
        call.cancellation.cancelled().await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        biased;
        outcome = running => Some(outcome),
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
        if let Ok(Err(error)) = tokio::task::spawn_blocking(|| std::fs::remove_file(path)).await {
            let shown = file.path.display();
            call.warn(format!("{shown} holds output that a hook replaced: {error}"));
        }
    }
}
