//! What every kind of hook is told about a call, and what becomes of its remarks.

use std::sync::Arc;

use serde_json::{Value, json};
use toolyard_core::{AnyTool, Equivalent, Prepared};
use toolyard_hooks::{ConversationEvent, HookCall, HookOutcome, Occasion};
use toolyard_permissions::{Rule, Subject, ToolName};

use super::checked::CheckedCall;
use super::state::Call;
use super::watch;
use crate::stop::Stop;

pub(crate) fn hook_call(checked: &CheckedCall) -> HookCall {
    let mut whole = describe(checked, checked.tool(), checked.input(), checked.prepared.clone());
    for Equivalent { tool, input, accesses } in &checked.prepared.equivalents {
        let prepared = Arc::new(Prepared::new(accesses.clone()));
        whole.equivalents.push(describe(checked, tool, input, prepared));
    }
    if checked.call().session().far.is_some() {
        whole.watch = json!(watch::of_call(checked));
        for part in &mut whole.equivalents {
            part.watch.clone_from(&whole.watch);
        }
    }
    whole
}

fn describe(
    checked: &CheckedCall,
    tool: &AnyTool,
    input: &Value,
    prepared: Arc<Prepared>,
) -> HookCall {
    let cx = checked.context_with(prepared.clone());
    // A guard that tests for "Bash" must still recognise a Bash that has been renamed.
    let mut call = HookCall::new(cx, tool.under_original_name(), input.clone());
    let permissions = checked.call().session().permissions();
    call.project_dir.clone_from(&permissions.project_dir);
    call.runs_in_workspace = checked.far_call().is_some();

    let name = ToolName::from(tool);
    let input = input.clone();
    call.matches_rule = Some(Arc::new(move |rule| match rule.parse::<Rule>() {
        Ok(rule) => permissions.matches(&rule, &Subject::new(&name, &input, &prepared)),
        // A guard whose condition cannot be read must still run.
        Err(_) => true,
    }));
    call
}

/// Hands on what hooks said beside their decision: text for the model, messages for the person,
/// and a request to end the turn.
pub(crate) fn pass_on_remarks(call: &Call, outcome: &mut HookOutcome) {
    call.add_notices(outcome.context.drain(..));
    for message in outcome.messages.drain(..) {
        call.warn(message);
    }
    if let Some(reason) = outcome.stop.take() {
        call.turn.signals.halt(Stop::Interrupted { reason });
    }
}

/// Tells hooks that a person is being asked. The question does not wait for them.
pub(crate) fn notify(call: &Call, kind: &str, message: &str) {
    let session = call.session();
    let hooks = session.all_hooks();
    if hooks.is_empty() {
        return;
    }
    let mut about = session.for_hooks();
    if let Some(conversation) = &call.turn.options.conversation {
        about.set_conversation(conversation);
    }
    let event = ConversationEvent::new(Occasion::Notification, about, kind, &call.masked(message));
    let ended = session.state.ended.clone();
    tokio::spawn(async move {
        for warning in ended.run(hooks.run_at(event)).await.unwrap_or_default().warnings {
            tracing::warn!("{warning}");
        }
    });
}
