//! Stage 2: an input is checked against the schema, and its tool says what the call will touch.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;
use toolyard_core::{AnyTool, FailureKind, Opinion, ToolError};
use toolyard_permissions::{Decision, Layer};
use toolyard_registry::Entry;

use crate::call::checked::{CheckedCall, Reentry, UnpreparedCall, early_context};
use crate::call::state::Call;

/// The input that was sent, as the tool's wrappers want it.
pub(crate) fn after_wrappers<'a>(
    call: &'a Arc<Call>,
    entry: &Entry,
    reentry: &'static dyn Reentry,
) -> Result<Cow<'a, Value>, ToolError> {
    let tool = entry.tool();
    if !tool.changes_input() {
        return Ok(Cow::Borrowed(&call.request.input));
    }
    let mut input = entry.check_input(&call.request.input)?;
    tool.apply_input_changes(&mut input, &early_context(call, tool, reentry));
    let changed = entry.check_input(&input).map_err(|error| {
        let message = format!(
            "This program changes the input of {}, and made it invalid. That is a fault in the \
             program; tell the user.",
            tool.name()
        );
        ToolError::failed(message).with_source(error.into_failure())
    })?;
    Ok(Cow::Owned(changed))
}

/// The call as it was sent, with its decision, if a deny or ask rule matches it. A wrapper that puts
/// another program before each command must not get the commands past such rules.
pub(crate) async fn rule_against_sent_input(
    call: &Arc<Call>,
    entry: &Entry,
    reentry: &'static dyn Reentry,
) -> Result<Option<(CheckedCall, Decision)>, ToolError> {
    let input = entry.check_input(&call.request.input)?;
    // The wrapper may be there to repair input that the tool would refuse.
    let Ok(as_sent) = run(call, entry.tool(), input, reentry).await else { return Ok(None) };
    let decision = as_sent.decide(&Opinion::none()).await?;
    let is_by_rule = matches!(decision.layer, Layer::DenyRules | Layer::AskRules);
    Ok(is_by_rule.then_some((as_sent, decision)))
}

/// Has the tool parse and prepare an input that has passed [`Entry::check_input`].
pub(crate) async fn run(
    call: &Arc<Call>,
    tool: &AnyTool,
    input: Value,
    reentry: &'static dyn Reentry,
) -> Result<CheckedCall, ToolError> {
    let limit = call.session().runtime.limits.timeout;
    let unprepared = UnpreparedCall::new(call, tool, input, reentry)?;
    tokio::select! {
        biased;
        checked = unprepared.prepare() => checked,
        _ = call.out_of_time(limit) => {
            let message = "This call timed out while its input was being checked. Try another way.";
            Err(ToolError::new(FailureKind::TimedOut, message))
        }
    }
}
