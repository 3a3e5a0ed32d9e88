//! What a person is asked, and what the model is told when nobody answers.

use std::path::Path;
use std::time::Duration;

use similar::TextDiff;
use toolyard_core::{Access, FailureKind, Opinion, PermissionRequest, Preview, ToolError};
use toolyard_permissions::{Decision, Permissions};

use super::review::Review;

/// After this long the diff is still right, though no longer the shortest.
const DIFF_TIME: Duration = Duration::from_millis(500);
const MAX_DIFF_BYTES: usize = 100_000;

pub(super) async fn request(
    review: &Review,
    decision: &Decision,
    hooks: &Opinion,
) -> Result<PermissionRequest, ToolError> {
    let (call, prepared) = (review.call(), &review.prepared);
    let state = &call.turn.session.state;
    let mut request = PermissionRequest::default();
    request.call_id.clone_from(&call.request.id);
    request.tool = review.view.tool.name().to_owned();
    request.input = review.input().clone();
    state.secrets.mask_json(&mut request.input);
    request.rendered = review.rendered();
    request.description = prepared.description.as_ref().map(|text| call.masked(text));
    request.warnings = prepared.warnings.iter().map(|text| call.masked(text)).collect();
    request.destructive = prepared.destructive;
    request.reason = call.masked(&decision.reason);
    request.needs_person = decision.needs_person;
    request.agent = state.agent.as_ref().map(|agent| agent.name.clone());
    request.suggested_rules = review.consult(hooks, Permissions::suggest).await?;
    if request.suggested_rules.iter().any(|rule| call.masked(rule) != *rule) {
        request.suggested_rules.clear();
    }
    if !prepared.previews.is_empty() {
        let (prepared, call) = (prepared.clone(), call.clone());
        let diff = move |_: &_| {
            Ok(fitted(prepared.previews.iter().map(|it| call.masked(diff(it))).collect()))
        };
        request.diff = Some(review.context().blocking(diff).await?);
    }
    Ok(request)
}

fn diff(preview: &Preview) -> String {
    let name = |path: &Path, text: &Option<String>| match text {
        Some(_) => path.display().to_string(),
        None => "/dev/null".to_owned(),
    };
    let old_name = name(preview.moved_from.as_ref().unwrap_or(&preview.path), &preview.old);
    let new_name = name(&preview.path, &preview.new);
    let old = preview.old.as_deref().unwrap_or("");
    let new = preview.new.as_deref().unwrap_or("");
    if old == new && old_name != new_name {
        // A move, or an empty file: no line differs, so the names are the whole change.
        return format!("--- {old_name}\n+++ {new_name}\n");
    }
    let lines = TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new);
    lines.unified_diff().header(&old_name, &new_name).to_string()
}

/// Joins the diffs. If they are too long the longest are cut, so that no file hides another.
fn fitted(diffs: Vec<String>) -> String {
    let mut lengths: Vec<usize> = diffs.iter().map(String::len).collect();
    lengths.sort_unstable();
    let mut room = MAX_DIFF_BYTES;
    let mut share = room;
    for (index, &length) in lengths.iter().enumerate() {
        share = room / (lengths.len() - index);
        room -= length.min(share);
    }
    diffs.into_iter().map(|diff| cut(diff, share)).collect()
}

fn cut(mut diff: String, max_bytes: usize) -> String {
    if diff.len() > max_bytes {
        let end = diff.floor_char_boundary(max_bytes);
        let more = diff.split_off(end).lines().count();
        diff.push_str(&format!("\n[{more} more lines of this change are not shown.]\n"));
    }
    diff
}

/// A digest of what an approval is for: the input, where its paths lead, and the previewed files.
pub(super) async fn digest(review: &Review) -> Result<String, ToolError> {
    let owned = review.clone();
    let hash = move |_: &_| {
        let mut hasher = blake3::Hasher::new();
        let mut add = |part: &[u8]| {
            hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
        };
        let mut input = owned.input().clone();
        input.sort_all_objects();
        add(input.to_string().as_bytes());
        for access in &owned.prepared.accesses {
            let operands = if let Access::Run(run) = access { &run.operands[..] } else { &[] };
            for path in operands.iter().chain([access]).filter_map(Access::path) {
                add(path.resolved().as_os_str().as_encoded_bytes());
            }
        }
        for text in owned.prepared.previews.iter().flat_map(|each| [&each.old, &each.new]) {
            // 0xff is in no text, so a missing file differs from every existing one.
            add(text.as_ref().map_or(&[0xff], |text| text.as_bytes()));
        }
        Ok(hasher.finalize().to_string())
    };
    review.context().blocking(hash).await
}

/// The refusal for a request that got no answer, because of `why`.
pub(super) fn unanswered(request: &PermissionRequest, why: &str) -> ToolError {
    let next = match request.suggested_rules.as_slice() {
        [] => "Ask the user, or do it another way.".to_owned(),
        [rule] => format!("The user can allow it with the rule {rule}"),
        rules => format!("The user can allow it with the rules {}", rules.join(" and ")),
    };
    let reason = sentence(&request.reason);
    let message =
        format!("{} needs approval: {reason} {why}, so it did not run. {next}", request.tool);
    ToolError::new(FailureKind::NeedsApproval, message)
}

/// The text with a closing full stop.
pub(super) fn sentence(text: &str) -> String {
    let text = text.trim();
    if text.ends_with(['.', '!', '?']) { text.to_owned() } else { format!("{text}.") }
}
