//! The last stage: whatever happened becomes one masked, bounded result.

use std::sync::atomic::Ordering::Relaxed;

use toolyard_core::host::Output;
use toolyard_core::support::lock;
use toolyard_core::{Block, CallResult, FailureKind, ModelInfo, ResultLimit, Secrets, ToolError};

use super::call::{Call, failed};
use super::execute::Ran;
use super::store::Bounded;
use super::{Ended, Exit, approval};
use crate::turn::suspension::SavedCall;

pub(super) async fn finish(call: &Call, ran: Result<Ran, Exit>) -> Ended {
    let session = &call.turn.session;
    let mut limit = session.runtime.limits.result_chars;
    let (mut duration, mut waiting) = (Default::default(), None);
    let mut output = match ran {
        Ok(ran) => {
            match ran.review.view.tool.result_limit() {
                ResultLimit::Chars(chars) => limit = chars,
                ResultLimit::SelfBounded if ran.output.is_ok() => limit = usize::MAX,
                _ => {}
            }
            duration = ran.duration;
            ran.output
        }
        Err(Exit::Refused(error)) => Err(error),
        Err(Exit::Deferred(question)) => {
            let error = approval::unanswered(&question.request, "The answer was put off");
            waiting = Some(SavedCall::Pending { call: call.request.clone(), question });
            Err(error)
        }
        Err(Exit::HeldBack) => {
            waiting = Some(SavedCall::NotStarted { call: call.request.clone() });
            let message = "This call did not run, because an earlier one is waiting for approval.";
            Err(ToolError::new(FailureKind::Cancelled, message))
        }
    };
    mask(&mut output, &session.state.secrets);
    let mut result = match output {
        Ok(output) => succeeded(call, output).await,
        Err(error) if error.message().trim().is_empty() => {
            let message = "The call failed without saying why. Try another way.";
            failed(&call.request, ToolError::new(error.kind(), message))
        }
        Err(error) => failed(&call.request, error),
    };
    result.duration = duration;
    let mut result = Bounded::from(result);
    result.limit(limit, &session.state).await;
    call.turn.report_finished(&call.request, &result.result);
    let notices = std::mem::take(&mut *lock(&call.notices));
    Ended { result, notices, waiting: waiting.map(Box::new) }
}

async fn succeeded(call: &Call, mut output: Output) -> CallResult {
    let session = &call.turn.session;
    lock(&call.notices).append(&mut output.follow_ups);
    for change in output.changes {
        let applied = match call.runs_alone.load(Relaxed) {
            true => Box::pin(session.apply(&change)).await.map_err(|error| error.to_string()),
            false => Err("a call that runs beside others cannot change the session".to_owned()),
        };
        if let Err(why) = applied {
            let refusal = format!("{}'s change {change:?} was refused: {why}.", call.request.name);
            lock(&call.notices).push(refusal.clone());
            call.warn(refusal);
        }
    }
    let mut result = CallResult::for_call(&call.request);
    result.content = acceptable(output.blocks, &session.state.model_info);
    (result.data, result.rendered, result.meta) = (output.data, output.rendered, output.meta);
    result
}

/// Leaves out what the model's API would reject: blank text, and media that it does not take.
fn acceptable(mut blocks: Vec<Block>, model: &ModelInfo) -> Vec<Block> {
    blocks.retain(|block| block.as_text().is_none_or(|text| !text.trim().is_empty()));
    for block in &mut blocks {
        let kind = block.kind();
        if (kind == "image" && !model.images) || (kind == "document" && !model.pdfs) {
            *block = Block::text(format!("[One {kind} is left out: this model cannot view it.]"));
        }
    }
    if blocks.is_empty() {
        blocks.push(Block::text("(no output)"));
    }
    blocks
}

pub(super) fn mask(output: &mut Result<Output, ToolError>, secrets: &Secrets) {
    match output {
        Ok(output) => {
            for block in &mut output.blocks {
                let is_media = block.as_media().is_some();
                match block {
                    Block::Text { text, .. } => secrets.mask(text),
                    Block::Other(value) if !is_media => secrets.mask_json(value),
                    _ => {}
                }
            }
            secrets.mask_json(&mut output.data);
            output.rendered.iter_mut().for_each(|text| secrets.mask(text));
            let meta = output.meta.iter_mut().flat_map(|meta| meta.values_mut());
            meta.for_each(|value| secrets.mask_json(value));
        }
        Err(error) => {
            let mut message = error.message().to_owned();
            secrets.mask(&mut message);
            // The source is likely to hold the same secret, so it goes too.
            if message != error.message() {
                *error = ToolError::new(error.kind(), message);
            }
        }
    }
}
