use serde_json::Value;

use super::{other_fields, required};
use crate::ToolCall;

pub(super) fn read_calls(message: &Value) -> Result<Vec<ToolCall>, String> {
    if message["tool_calls"].is_array() {
        return Err("`tool_calls` belongs to the openai dialect, not to anthropic".into());
    }
    // The blocks may come as a bare array, or inside a message.
    let blocks = if let Value::Array(blocks) = message {
        blocks
    } else {
        match &message["content"] {
            Value::Array(blocks) => blocks,
            Value::String(_) => return Ok(Vec::new()),
            _ => {
                return Err(
                    "expected an array of content blocks, or a message with `content`".into()
                );
            }
        }
    };
    let mut calls = Vec::new();
    for (number, block) in (1..).zip(blocks) {
        if required(block, "type", &format!("block {number}"))? == "tool_use" {
            let place = format!("block {number}, a tool_use,");
            let id = required(block, "id", &place)?;
            let name = required(block, "name", &place)?;
            let mut call = ToolCall::new(id, name, block["input"].clone());
            call.extra = other_fields(block, &["type", "id", "name", "input"]);
            calls.push(call);
        }
    }
    Ok(calls)
}
