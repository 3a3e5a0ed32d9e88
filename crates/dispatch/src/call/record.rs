//! Reports each permission decision to the event stream and the audit log.

use serde::Serialize;
use serde_json::{Value, json};
use toolyard_core::{ToolError, Verdict};
use toolyard_permissions::Decision;

use super::checked::CheckedCall;
use super::exit::denied;
use super::state::Call;
use crate::events::EventKind;

/// Who answered an ask. In the audit log this is the decision's layer.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Approver {
    Classifier,
    #[serde(rename = "permission_request_hook")]
    Hook,
    Person,
}

/// Records what the rules, the safety checks and the mode decided. It fails if the audit log cannot
/// be written, and the call must then not run.
pub(crate) async fn decision(checked: &CheckedCall, decision: &Decision) -> Result<(), ToolError> {
    let Decision { verdict, reason, layer, rule, source, .. } = decision;
    let details =
        || json!({"call": checked.rendered(), "layer": layer, "rule": rule, "source": source});
    report(checked.call(), *verdict, reason, details).await
}

/// Records a decision that denies the call, and returns the error for the model.
pub(crate) async fn denial(checked: &CheckedCall, denial: &Decision) -> ToolError {
    // The call is refused whether or not that could be logged.
    let _ = decision(checked, denial).await;
    denied(&denial.reason)
}

/// Records the answer to an ask. It fails as [`decision`] does.
pub(crate) async fn answer(
    checked: &CheckedCall,
    verdict: Verdict,
    by: Approver,
    reason: &str,
) -> Result<(), ToolError> {
    let details = || json!({"call": checked.rendered(), "layer": by});
    report(checked.call(), verdict, reason, details).await
}

/// Records a call to a tool that a rule or the host has taken out of the pool. Returns the error
/// for the model, which names the rule if there is one.
pub(crate) async fn removed_tool(call: &Call, error: ToolError) -> ToolError {
    let Some(explained) = call.session().explain_removal(&call.request.name) else {
        let _ = report(call, Verdict::Deny, error.message(), || json!({"layer": "pool"})).await;
        return error;
    };
    let Decision { reason, layer, rule, source, .. } = &explained.decision;
    let details = || json!({"layer": layer, "rule": rule, "source": source});
    let _ = report(call, Verdict::Deny, reason, details).await;
    ToolError::denied(format!("{error} {reason}"))
}

/// `details` runs only if there is an audit log.
async fn report(
    call: &Call,
    verdict: Verdict,
    reason: &str,
    details: impl FnOnce() -> Value,
) -> Result<(), ToolError> {
    let session = call.session();
    call.emit(|| EventKind::Decided { verdict, reason: call.masked(reason) });
    let Some(log) = &session.runtime.audit else { return Ok(()) };
    let mut record = details();
    record["session"] = json!(session.state.id);
    record["agent"] = json!(session.state.agent.as_ref().map(|agent| &agent.name));
    record["call_id"] = json!(call.request.id);
    record["tool"] = json!(call.request.name);
    record["mode"] = json!(session.permissions().mode);
    record["decision"] = json!(verdict);
    record["reason"] = json!(reason);
    // Only the fields with free text are masked. A short secret could garble the others.
    for field in ["agent", "call", "reason", "rule", "tool"] {
        if let Some(text) = record.get_mut(field) {
            session.state.secrets.mask_json(text);
        }
    }
    Box::pin(log.append(record)).await.map_err(|error| {
        call.warn(format!("The audit log cannot be written: {error}"));
        ToolError::denied(format!(
            "Permission denied: the audit log cannot be written: {error}. Tell the user."
        ))
    })
}
