//! Stage 2: the tool checks an input that has passed its schema, and says what it will touch.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;
use toolyard_core::{AnyTool, FailureKind, ToolError};
use toolyard_registry::Entry;

use crate::call::checked::{CheckedCall, Reentry, early_context};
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

pub(crate) async fn run(
    call: &Arc<Call>,
    tool: &AnyTool,
    input: Value,
    reentry: &'static dyn Reentry,
) -> Result<CheckedCall, ToolError> {
    let limit = call.session().runtime.limits.timeout;
    tokio::select! {
        biased;
        checked = CheckedCall::new(call, tool, input, reentry) => checked,
        // The async block puts off making the clock until the tool has had to wait.
        () = async { call.clock().elapse(limit).await } => {
            let message = "This call timed out while its input was being checked. Try another way.";
            Err(ToolError::new(FailureKind::TimedOut, message))
        }
    }
}
