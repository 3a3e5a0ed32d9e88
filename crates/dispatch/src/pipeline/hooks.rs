//! The stages before the decision and after the tool.

use std::time::Duration;

use toolyard_core::support::lock;
use toolyard_core::{Block, Forgotten, Opinion, ToolError, Verdict};
use toolyard_hooks::HookOutcome;
use toolyard_permissions::Layer;

use super::call::Call;
use super::execute::Ran;
use super::permit::{self, Earlier};
use super::validate::{Checked, Place, validate};
use super::{Exit, map, whole};
use crate::Stop;

/// How long post-hooks may go on once their call is cancelled.
const GRACE: Duration = Duration::from_secs(2);

/// Runs the pre-hooks. If they rewrite the input, `checked` is worked out again.
pub(super) async fn before(
    place: &mut Place,
    checked: &mut Checked,
    earlier: &mut Option<Earlier>,
) -> Result<HookOutcome, Exit> {
    let call = checked.review.call().clone();
    let hooks = &call.turn.session.hooks;
    if hooks.is_empty() {
        return Ok(HookOutcome::default());
    }
    let mut outcome = Box::pin(hooks.pre_tool_use(&checked.review.for_hooks())).await;
    pass_on(&call, &mut outcome);
    if let Some(input) = outcome.input.take() {
        let original = checked.review.decide(&Opinion::none()).await?;
        if original.layer == Layer::DenyRules {
            return Err(permit::refuse(&checked.review, &original).await.into());
        }
        let rewritten = Box::pin(validate(&call, place, &checked.entry, &input)).await;
        *checked = rewritten.map_err(blame_the_hook)?;
        earlier.take_if(|earlier| matches!(earlier, Earlier::Rewritten(_)));
        // A sub-agent's own hook must not take a call past its ancestors' hooks.
        if hooks.len() > call.turn.session.root().hooks.len() {
            let again = Box::pin(hooks.pre_tool_use(&checked.review.for_hooks())).await;
            if again.opinion.verdict > outcome.opinion.verdict.max(Some(Verdict::Allow)) {
                outcome.opinion = again.opinion;
            }
            outcome.defer |= again.defer;
        }
    }
    Ok(outcome)
}

fn blame_the_hook(exit: Exit) -> Exit {
    let Exit::Refused(error) = exit else { return exit };
    let message = format!("After a hook changed this call's input: {error}");
    Exit::Refused(ToolError::new(error.kind(), message))
}

/// Runs the post-hooks, which may replace the output.
pub(super) async fn after(ran: &mut Ran) {
    let call = ran.review.call().clone();
    let hooks = &call.turn.session.hooks;
    if hooks.is_empty() {
        return;
    }
    map::mask(&mut ran.output, &call.turn.session.state.secrets);
    let event = ran.review.for_hooks();
    let whole = Box::pin(whole::output(ran)).await;
    let running = Box::pin(async {
        match whole.as_ref().unwrap_or(&ran.output) {
            Ok(done) => hooks.post_tool_use(&event, &done.data, &done.blocks, ran.duration).await,
            Err(error) => hooks.post_tool_use_failure(&event, &error.clone().into_failure()).await,
        }
    });
    let outcome = tokio::select! {
        biased;
        outcome = running => Some(outcome),
        () = async { call.cancellation.cancelled().await; tokio::time::sleep(GRACE).await } => None,
    };
    let replacement = match outcome {
        Some(mut outcome) => {
            pass_on(&call, &mut outcome);
            outcome.output.map(|output| (output.data, output.blocks))
        }
        // A hook that was cut off may have been about to redact.
        None => {
            let text = "The call ran, but was cancelled before its output had been checked.";
            Some((text.into(), vec![Block::text(text)]))
        }
    };
    let Some((data, blocks)) = replacement else { return };
    match &mut ran.output {
        Ok(done) => (done.data, done.blocks, done.rendered) = (data, blocks, None),
        Err(error) => *error = ToolError::new(error.kind(), Block::join_text(&blocks)),
    }
    discard_original(&call).await;
}

/// Removes what is left of an output that the model will not see.
async fn discard_original(call: &Call) {
    call.turn.session.state.extensions.forget(&Forgotten::Calls(vec![call.request.id.clone()]));
    let files = std::mem::take(&mut *lock(&call.files));
    for file in files {
        let shown = file.display().to_string();
        if let Ok(Err(error)) = tokio::task::spawn_blocking(|| std::fs::remove_file(file)).await {
            call.warn(format!("{shown} holds output that a hook replaced: {error}"));
        }
    }
}

/// Hands on what hooks said beside their decision.
pub(super) fn pass_on(call: &Call, outcome: &mut HookOutcome) {
    lock(&call.notices).append(&mut outcome.context);
    outcome.messages.drain(..).for_each(|message| call.warn(message));
    if let Some(reason) = outcome.stop.take() {
        call.turn.halt(Stop::Interrupted { reason });
    }
}
