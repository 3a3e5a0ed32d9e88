use std::hash::{BuildHasher, RandomState};

use serde_json::{Value, json};

use super::{other_fields, required, result_text};
use crate::{Block, CallResult, ToolCall};

/// Starts the id of a call that came without one. Such an id is not sent back.
const OWN_ID: &str = "unnamed_";

pub(super) fn read_calls(message: &Value) -> Result<Vec<ToolCall>, String> {
    let parts = message["parts"].as_array().ok_or("expected a message with the array `parts`")?;
    let mut calls = Vec::new();
    for (number, part) in (1..).zip(parts) {
        // Google's Python library writes snake case, and null for what is absent.
        let spellings = ["functionCall", "function_call"];
        let Some(sent) = spellings.iter().map(|key| &part[key]).find(|sent| !sent.is_null()) else {
            continue;
        };
        let name = required(sent, "name", &format!("the function call in part {number}"))?;
        let id = match sent["id"].as_str() {
            Some(id) if !id.is_empty() => id.to_owned(),
            _ => format!("{OWN_ID}{:016x}", RandomState::new().hash_one(number)),
        };
        let mut call = ToolCall::new(id, name, sent["args"].clone());
        call.extra = other_fields(part, &spellings);
        calls.push(call);
    }
    Ok(calls)
}

pub(super) fn write_results<'a>(
    results: &[CallResult],
    notices: impl Iterator<Item = &'a String>,
) -> Value {
    let responses = results.iter().map(|result| {
        let key = if result.is_error() { "error" } else { "output" };
        let mut sent =
            json!({"name": result.tool, "response": {key: result_text(&result.content)}});
        if !result.call_id.starts_with(OWN_ID) {
            sent["id"] = result.call_id.as_str().into();
        }
        json!({"functionResponse": sent})
    });
    let media = results.iter().flat_map(|result| &result.content).filter_map(Block::as_media);
    let media = media.map(|(kind, data)| json!({"inlineData": {"mimeType": kind, "data": data}}));
    let parts: Vec<_> = responses.chain(media).chain(notices.map(|n| json!({"text": n}))).collect();
    json!({"role": "user", "parts": parts})
}
