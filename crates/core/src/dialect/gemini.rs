use serde_json::{Value, json};

use super::{other_fields, required, result_text};
use crate::{Block, CallResult, ToolCall};

/// Gemini may send a call without an id. The id that we make up for it starts with this, and is
/// not sent back.
const MADE_UP_ID_PREFIX: &str = "unnamed_";

pub(super) fn read_calls(message: &Value) -> Result<Vec<ToolCall>, String> {
    let parts = message["parts"].as_array().ok_or("expected a message with the array `parts`")?;
    let mut calls = Vec::new();
    for (number, part) in (1..).zip(parts) {
        if let Some(call) = read_call(part, &format!("the function call in part {number}"))? {
            calls.push(call);
        }
    }
    Ok(calls)
}

/// The call in a part, if it has one.
///
/// # Errors
///
/// If the call has no name. The message refers to the call as `place`.
pub fn read_call(part: &Value, place: &str) -> Result<Option<ToolCall>, String> {
    // Google's Python library writes snake case, and null for what is absent.
    let spellings = ["functionCall", "function_call"];
    let Some(sent) = spellings.iter().map(|key| &part[key]).find(|sent| !sent.is_null()) else {
        return Ok(None);
    };
    let name = required(sent, "name", place)?;
    let id = match sent["id"].as_str() {
        Some(id) if !id.is_empty() => id.to_owned(),
        _ => format!("{MADE_UP_ID_PREFIX}{:.16}", crate::support::random_id()),
    };
    let mut call = ToolCall::new(id, name, sent["args"].clone());
    call.extra = other_fields(part, &spellings);
    Ok(Some(call))
}

pub(super) fn write_results(results: &[CallResult], notices: &[Block]) -> Value {
    let mut parts = Vec::new();
    for result in results {
        let key = if result.is_error() { "error" } else { "output" };
        let mut sent =
            json!({"name": result.tool, "response": {key: result_text(&result.content)}});
        if !result.call_id.starts_with(MADE_UP_ID_PREFIX) {
            sent["id"] = result.call_id.as_str().into();
        }
        parts.push(json!({"functionResponse": sent}));
    }
    for result in results {
        parts.extend(result.content.iter().filter_map(media_part));
    }
    for notice in notices {
        parts.push(json!({"text": notice.as_text()}));
    }
    json!({"role": "user", "parts": parts})
}

/// The part for an image or a document.
pub fn media_part(block: &Block) -> Option<Value> {
    let (media_type, data) = block.as_media()?;
    Some(json!({"inlineData": {"mimeType": media_type, "data": data}}))
}

/// A tool's name as Gemini takes it, with a letter or `_` first.
pub fn function_name(name: &str) -> String {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    if starts_well { name.to_owned() } else { format!("_{name}") }
}
