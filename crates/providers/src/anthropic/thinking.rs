//! The fields that say how the model thinks.

use serde_json::{Value, json};

use crate::Thinking;
use crate::failure::Failure;
use crate::lessons::{Lesson, Lessons};
use crate::outgoing::Outgoing;

/// The API takes no smaller budget.
const MIN_BUDGET: u32 = 1_024;

/// Adds the effort, and asks for summaries of thinking, in the form that this model takes.
pub(super) fn add(
    body: &mut Value,
    outgoing: &Outgoing<'_>,
    max_tokens: u32,
) -> Result<(), Failure> {
    if let Some(budget) = outgoing.thinking_budget()? {
        // The budget counts towards the reply's limit, and must leave room for an answer.
        let budget = budget.min(max_tokens / 4 * 3);
        if budget >= MIN_BUDGET {
            body["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
        }
        return Ok(());
    }
    match outgoing.effort {
        Some("none") => body["thinking"] = json!({"type": "disabled"}),
        Some(effort) => {
            body["output_config"] = json!({"effort": effort});
            if outgoing.facts.thinking == Thinking::OnRequest {
                body["thinking"] = json!({"type": "adaptive"});
            }
        }
        None => {}
    }
    if outgoing.shows_thinking && outgoing.thinks() {
        body["thinking"] = json!({"type": "adaptive", "display": "summarized"});
    }
    Ok(())
}

/// A thinking block is signed together with all that came before it, and the API refuses it once
/// any of that has changed. If the server has offered to drop such blocks instead, this asks it to.
pub(super) fn let_server_drop_stale(body: &mut Value, lessons: &Lessons) {
    if !lessons.has(&Lesson::DropBlockOffered) || lessons.has(&Lesson::DropBlockRefused) {
        return;
    }
    // The option goes inside `thinking`. Only models that think by default offer it, so asking for
    // thinking here does not turn it on.
    if body["thinking"].is_null() {
        body["thinking"] = json!({"type": "adaptive"});
    }
    if body["thinking"].is_object() && body["thinking"]["type"] != "disabled" {
        body["thinking"]["block_binding"] = json!({"prefix_mismatch_behavior": "drop_block"});
    }
}
