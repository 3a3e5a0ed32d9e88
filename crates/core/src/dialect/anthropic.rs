use serde_json::Value;

use super::{other_fields, required};
use crate::ToolCall;

pub(super) fn read_calls(message: &Value) -> Result<Vec<ToolCall>, String> {
    if message["tool_calls"].is_array() {
        return Err("`tool_calls` belongs to the openai dialect, not to anthropic".into());
    }
    let blocks = match (message, &message["content"]) {
        (Value::Array(blocks), _) | (_, Value::Array(blocks)) => blocks,
        (_, Value::String(_)) => return Ok(Vec::new()),
        _ => return Err("expected an array of content blocks, or a message with `content`".into()),
    };
    let mut calls = Vec::new();
    for (number, block) in (1..).zip(blocks) {
        if required(block, "type", &format!("block {number}"))? == "tool_use" {
            let place = format!("block {number}, a tool_use,");
            let (id, name) = (required(block, "id", &place)?, required(block, "name", &place)?);
            let mut call = ToolCall::new(id, name, block["input"].clone());
            call.extra = other_fields(block, &["type", "id", "name", "input"]);
            calls.push(call);
        }
    }
    Ok(calls)
}
