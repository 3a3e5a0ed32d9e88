//! Stage 7: whatever happened becomes one masked, bounded result.

pub(crate) mod bound;
pub(crate) mod changes;

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use toolyard_core::host::Output;
use toolyard_core::support::lock;
use toolyard_core::{
    Block, CallResult, ContextChange, FailureKind, ModelInfo, ResultLimit, ToolError,
};

use self::bound::Finished;
use super::execute::Ran;
use crate::call::exit::{Exit, unanswered};
use crate::call::mask::mask;
use crate::call::state::Call;
use crate::outcome::failed;
use crate::suspension::SavedCall;

pub(super) async fn run(call: &Call, ran: Result<Ran, Exit>) -> Finished {
    let session = call.session();
    let mut max_chars = session.runtime.limits.result_chars;
    let mut duration = Duration::ZERO;
    let mut waiting = None;
    let mut output = match ran {
        Ok(ran) => {
            match ran.checked.tool().result_limit() {
                ResultLimit::Chars(chars) => max_chars = chars,
                ResultLimit::SelfBounded if ran.output.is_ok() => max_chars = usize::MAX,
                _ => {}
            }
            duration = ran.duration;
            ran.output
        }
        Err(Exit::Refused(error)) => Err(error),
        Err(Exit::Postponed(question)) => {
            let error = unanswered(&question.request, "The answer was put off");
            waiting = Some(Box::new(SavedCall::Pending { call: call.request.clone(), question }));
            Err(error)
        }
        Err(Exit::HeldBack) => {
            waiting = Some(Box::new(SavedCall::NotStarted { call: call.request.clone() }));
            let message = "This call did not run, because an earlier one is waiting for approval.";
            Err(ToolError::new(FailureKind::Cancelled, message))
        }
    };

    mask(&mut output, &session.state.secrets);
    let mut result = match output {
        Ok(mut output) => {
            pass_on_effects(call, &mut output).await;
            success(call, *output)
        }
        Err(error) => Box::new(failure(call, error)),
    };
    result.duration = duration;
    result.files = lock(&call.files).iter().map(|file| file.path.clone()).collect();
    result.mark = call.began();
    let mut far_changes = None;
    if session.far.is_some()
        && let Some(traces) = lock(&call.far_traces).take()
    {
        result.files.extend(traces.files);
        far_changes = traces.changes;
    }

    let mut finished = Finished::from(result);
    finished.apply_limit(max_chars, &session.state).await;
    if session.mark() != finished.result.mark {
        Box::pin(changes::add_to(&mut finished.result, call, far_changes)).await;
    }
    call.turn.report_finished(&call.request, &finished.result);
    finished.notices = std::mem::take(&mut *lock(&call.notices));
    finished.waiting = waiting;
    finished
}

/// Acts on the tool's follow-ups, and on its changes to the session.
async fn pass_on_effects(call: &Call, output: &mut Output) {
    if !output.follow_ups.is_empty() {
        call.add_notices(output.follow_ups.drain(..));
    }
    for change in &output.changes {
        if let Err(why) = apply(call, change).await {
            let refusal = format!("{}'s change {change:?} was refused: {why}.", call.request.name);
            call.add_notices([refusal.clone()]);
            call.warn(refusal);
        }
    }
}

fn success(call: &Call, output: Output) -> Box<CallResult> {
    let mut result = Box::new(CallResult::for_call(&call.request));
    result.content = acceptable(output.blocks, &call.session().state.model_info);
    result.data = output.data;
    result.rendered = output.rendered;
    result.meta = output.meta;
    result
}

fn failure(call: &Call, mut error: ToolError) -> CallResult {
    let kind = error.kind();
    let attachments = error.attachments().take();
    if error.message().trim().is_empty() {
        error = ToolError::new(kind, "The call failed without saying why. Try another way.");
    }
    let mut result = failed(&call.request, error);
    if let Some(attachments) = attachments {
        result.content.extend(attachments.media);
        result.content = acceptable(result.content, &call.session().state.model_info);
        result.data = attachments.data;
        result.meta = attachments.meta;
    }
    if kind == FailureKind::Cancelled {
        result.cancelled_by = call.turn.signals.cancelled_by().map(str::to_owned);
    }
    result
}

/// Makes a change to the session that the tool has asked for.
async fn apply(call: &Call, change: &ContextChange) -> Result<(), String> {
    if !call.runs_alone.load(Relaxed) {
        return Err("a call that runs beside others cannot change the session".to_owned());
    }
    Box::pin(call.session().apply(change)).await.map_err(|error| error.to_string())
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
