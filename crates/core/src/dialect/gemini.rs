use serde_json::{Value, json};

use super::{other_fields, required, result_text};
use crate::{Block, CallResult, ToolCall};

/// Starts the id of a call that came without one. Such an id is not sent back.
const OWN_ID: &str = "unnamed_";

pub(super) fn read_calls(message: &Value) -> Result<Vec<ToolCall>, String> {
    let parts = message["parts"].as_array().ok_or("expected a message with the array `parts`")?;
    let mut calls = Vec::new();
    for (number, part) in (1..).zip(parts) {
        calls.extend(read_call(part, &format!("the function call in part {number}"))?);
    }
    Ok(calls)
}

/// The call in a part, if it has one. `place` names the call in the error.
pub fn read_call(part: &Value, place: &str) -> Result<Option<ToolCall>, String> {
    // Google's Python library writes snake case, and null for what is absent.
    let spellings = ["functionCall", "function_call"];
    let Some(sent) = spellings.iter().map(|key| &part[key]).find(|sent| !sent.is_null()) else {
        return Ok(None);
    };
    let name = required(sent, "name", place)?;
    let id = match sent["id"].as_str() {
        Some(id) if !id.is_empty() => id.to_owned(),
        _ => format!("{OWN_ID}{:.16}", crate::support::random_id()),
    };
    let mut call = ToolCall::new(id, name, sent["args"].clone());
    call.extra = other_fields(part, &spellings);
    Ok(Some(call))
}

pub(super) fn write_results(results: &[CallResult], notices: &[Block]) -> Value {
    let responses = results.iter().map(|result| {
        let key = if result.is_error() { "error" } else { "output" };
        let mut sent =
            json!({"name": result.tool, "response": {key: result_text(&result.content)}});
        if !result.call_id.starts_with(OWN_ID) {
            sent["id"] = result.call_id.as_str().into();
        }
        json!({"functionResponse": sent})
    });
    let media = results.iter().flat_map(|result| &result.content).filter_map(media_part);
    let notices = notices.iter().map(|notice| json!({"text": notice.as_text()}));
    let parts: Vec<_> = responses.chain(media).chain(notices).collect();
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
