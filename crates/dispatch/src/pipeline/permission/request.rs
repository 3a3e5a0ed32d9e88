//! What an approver is asked.

use toolyard_core::support::{diff, fair_share};
use toolyard_core::{Access, Opinion, PermissionRequest, ToolError};
use toolyard_permissions::{Decision, Permissions};

use crate::call::checked::CheckedCall;
use crate::call::undoable;

const MAX_DIFF_BYTES: usize = 100_000;

pub(super) async fn build(
    checked: &CheckedCall,
    decision: &Decision,
    hook_opinion: &Opinion,
) -> Result<PermissionRequest, ToolError> {
    let call = checked.call();
    let prepared = &checked.prepared;
    let state = &call.session().state;
    let mut request = PermissionRequest::default();
    request.call_id.clone_from(&call.request.id);
    request.tool = checked.tool().original_name().to_owned();
    request.input = checked.input().clone();
    state.secrets.mask_json(&mut request.input);
    request.rendered = checked.rendered();
    request.description = prepared.description.as_ref().map(|text| call.masked(text));
    request.warnings = prepared.warnings.iter().map(|text| call.masked(text)).collect();
    request.destructive = prepared.destructive;
    request.undoable = undoable::forecast(checked).await?;
    request.reason = call.masked(&decision.reason);
    request.needs_person = decision.needs_person;
    request.agent = state.agent.as_ref().map(|agent| agent.name.clone());
    request.suggested_rules = match &prepared.question {
        Some(question) => question.rules.clone(),
        None => checked.consult(hook_opinion, Permissions::suggest).await?,
    };
    // A rule with a secret in it must not be shown or saved, and masked it would match nothing.
    if request.suggested_rules.iter().any(|rule| call.masked(rule) != *rule) {
        request.suggested_rules.clear();
    }
    request.diff = diff(checked).await?;
    Ok(request)
}

/// What the call would change, with secrets masked. `None` if it has no previews.
pub(crate) async fn diff(checked: &CheckedCall) -> Result<Option<String>, ToolError> {
    if let Some(far) = checked.far_call() {
        return Ok(far.for_approval().await?.diff.map(|diff| checked.call().masked(diff)));
    }
    if checked.prepared.previews.is_empty() {
        return Ok(None);
    }
    checked.blocking(all_diffs).await.map(Some)
}

/// The diffs of all previews. If they are too long the longest are cut, so that no file hides another.
fn all_diffs(checked: &CheckedCall) -> String {
    let call = checked.call();
    let mut diffs = Vec::new();
    for preview in &checked.prepared.previews {
        let mut diff = diff::whole(preview, &call.cancellation);
        diff.text = call.masked(diff.text);
        diffs.push(diff);
    }
    let max_bytes = fair_share(diffs.iter().map(|diff| diff.text.len()).collect(), MAX_DIFF_BYTES);
    let mut joined = String::new();
    for diff in diffs {
        let (shown, rest) = diff.text.split_at(diff.text.floor_char_boundary(max_bytes));
        joined.push_str(shown);
        let more = rest.lines().count() + diff.lines_left_out;
        if more > 0 {
            joined.push_str(&format!("\n[{more} more lines of this change are not shown.]\n"));
        }
    }
    joined
}

/// A digest of what an approval is for: the input, where its paths lead, and the previewed files.
/// Stored suspensions hold it, so it must never be computed differently.
pub(crate) async fn digest(checked: &CheckedCall) -> Result<String, ToolError> {
    let digest = checked.blocking(compute_digest).await?;
    // The previews are in the worker.
    let Some(far) = checked.far_call() else { return Ok(digest) };
    let both = digest + &far.for_approval().await?.digest;
    Ok(blake3::hash(both.as_bytes()).to_string())
}

fn compute_digest(checked: &CheckedCall) -> String {
    let mut hasher = blake3::Hasher::new();
    let mut add = |part: &[u8]| {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    };
    let mut input = checked.input().clone();
    input.sort_all_objects();
    add(input.to_string().as_bytes());
    for access in &checked.prepared.accesses {
        let touched = match access {
            Access::Run(run) => run.operands.as_slice(),
            other => std::slice::from_ref(other),
        };
        for path in touched.iter().filter_map(Access::path) {
            add(path.resolved().as_os_str().as_encoded_bytes());
        }
    }
    for preview in &checked.prepared.previews {
        for text in [&preview.old, &preview.new] {
            match text {
                Some(text) => add(text.as_bytes()),
                // No text has the byte 0xff, so a missing file differs from every existing one.
                None => add(&[0xff]),
            }
        }
    }
    hasher.finalize().to_string()
}
