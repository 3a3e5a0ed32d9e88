//! Reports each decision to the event stream and the audit log.

use serde::Serialize;
use serde_json::{Value, json};
use toolyard_core::{ToolError, Verdict};
use toolyard_permissions::Decision;

use super::call::Call;
use super::review::{Review, removal};
use crate::EventKind;

/// Who answered an ask. In the audit log this is the decision's layer.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Approver {
    Classifier,
    #[serde(rename = "permission_request_hook")]
    Hook,
    Person,
}

pub(super) async fn decision(review: &Review, decision: &Decision) -> Result<(), ToolError> {
    let Decision { verdict, reason, layer, rule, source, .. } = decision;
    let details =
        || json!({"call": review.rendered(), "layer": layer, "rule": rule, "source": source});
    report(review.call(), *verdict, reason, details).await
}

pub(super) async fn answer(
    review: &Review,
    verdict: Verdict,
    by: Approver,
    reason: &str,
) -> Result<(), ToolError> {
    report(review.call(), verdict, reason, || json!({"call": review.rendered(), "layer": by})).await
}

/// A call to a tool that a rule or the host has taken out of the pool. Returns the refusal, which
/// names the rule if there is one.
pub(super) async fn removed_tool(call: &Call, error: &ToolError) -> ToolError {
    let Some(explained) = removal(&call.turn.session, &call.request.name) else {
        let _ = report(call, Verdict::Deny, error.message(), || json!({"layer": "pool"})).await;
        return error.clone();
    };
    let Decision { reason, layer, rule, source, .. } = &explained.decision;
    let details = || json!({"layer": layer, "rule": rule, "source": source});
    let _ = report(call, Verdict::Deny, reason, details).await;
    ToolError::denied(format!("{error} {reason}"))
}

async fn report(
    call: &Call,
    verdict: Verdict,
    reason: &str,
    details: impl FnOnce() -> Value,
) -> Result<(), ToolError> {
    let session = &call.turn.session;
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
    // Only free text: a short secret must not garble the keys and fixed words.
    for field in ["agent", "call", "reason", "rule", "tool"] {
        record.get_mut(field).into_iter().for_each(|text| session.state.secrets.mask_json(text));
    }
    Box::pin(log.append(record)).await.map_err(|error| {
        call.warn(format!("The audit log cannot be written: {error}"));
        ToolError::denied("Permission denied: the audit log cannot be written. Tell the user.")
    })
}
