//! The latest part of a conversation, short enough for a model to judge.

use std::sync::Arc;

use serde_json::json;
use toolyard_core::support::{first_chars, last_chars};
use toolyard_core::{Block, Message, Role, Secrets};

/// What the agent was asked has room of its own, so that long work does not push it out.
const ROOM_FOR_REQUESTS: usize = 16_000;
const ROOM_FOR_WORK: usize = 32_000;
/// So much of each end of a long text is shown.
const END_CHARS: usize = 1_000;

/// A line of JSON for each block, oldest first. As JSON, no result can pose as the user's words.
pub(super) fn recap(history: &[Arc<Message>], secrets: &Secrets) -> String {
    let mut lines = Vec::new();
    let mut used_by_requests = 0;
    let mut used_by_work = 0;
    for message in history.iter().rev() {
        let has_results = message.content.iter().any(|block| matches!(block, Block::ToolResult(_)));
        let is_request = message.role == Role::User && !has_results;
        let (used, room) = if is_request {
            (&mut used_by_requests, ROOM_FOR_REQUESTS)
        } else {
            (&mut used_by_work, ROOM_FOR_WORK)
        };
        for block in message.content.iter().rev() {
            if *used >= room {
                break;
            }
            let (speaker, mut text) = match block {
                Block::ToolUse(call) => ("call", format!("{} {}", call.name, call.input)),
                Block::ToolResult(result) => {
                    let speaker = if result.is_error { "error" } else { "result" };
                    (speaker, Block::join_text(&result.content))
                }
                Block::Text { text, .. } if message.role == Role::Assistant => {
                    ("agent", text.clone())
                }
                Block::Text { text, .. } if is_request && !block.is_notice() => {
                    ("user", text.clone())
                }
                Block::Text { text, .. } => ("notice", text.clone()),
                _ => continue,
            };
            secrets.mask(&mut text);
            let line = json!({speaker: both_ends(text)}).to_string();
            *used += line.len();
            lines.push(line);
        }
    }
    lines.reverse();
    lines.join("\n")
}

fn both_ends(text: String) -> String {
    if text.chars().count() <= 2 * END_CHARS {
        return text;
    }
    format!("{} […] {}", first_chars(&text, END_CHARS), last_chars(&text, END_CHARS))
}
