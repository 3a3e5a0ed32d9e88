use serde_json::{Value, json};

use super::protocol::Protocol;
use super::{data_url, other_fields, required, result_text, text_or_parts};
use crate::{Block, Message, Role, ToolCall};

pub(super) fn read_calls(message: &Value) -> Result<Vec<ToolCall>, String> {
    if let Value::Array(parts) = &message["content"]
        && parts.iter().any(|part| part["type"] == "tool_use")
    {
        return Err("a tool_use block belongs to the anthropic dialect, not to openai".into());
    }
    let is_message = message.get("role").is_some() || message.get("content").is_some();
    let sent_calls = match &message["tool_calls"] {
        Value::Array(sent_calls) => sent_calls,
        Value::Null if is_message => return Ok(Vec::new()),
        _ => {
            return Err(
                "expected an assistant message, with its calls in the array `tool_calls`".into()
            );
        }
    };
    let mut calls = Vec::new();
    for (number, sent) in (1..).zip(sent_calls) {
        calls.push(read_call(sent, number)?);
    }
    Ok(calls)
}

fn read_call(sent: &Value, number: usize) -> Result<ToolCall, String> {
    let id = required(sent, "id", &format!("tool call {number}"))?;
    let function = &sent["function"];
    let name = required(function, "name", &format!("the `function` of tool call {number}"))?;
    let mut call = match &function["arguments"] {
        Value::String(text) => ToolCall::from_text(id, name, text),
        // Some servers send an object.
        other => ToolCall::new(id, name, other.clone()),
    };
    call.extra = other_fields(sent, &["id", "type", "function", "index"]);
    Ok(call)
}

impl Message {
    /// Converts this message into one or more messages of OpenAI Chat Completions.
    ///
    /// Each result becomes a `tool` message. Those hold only text, so their images and documents
    /// go in a user message after them. Blocks that this API has no place for are left out, and so
    /// is what another protocol attached to a call.
    pub fn to_openai(&self) -> Vec<Value> {
        match self.role {
            Role::Assistant => vec![assistant_message(self)],
            Role::User => user_messages(&self.content),
        }
    }
}

fn assistant_message(message: &Message) -> Value {
    let mut written = json!({"role": "assistant", "content": message.text()});
    let calls: Vec<_> = message.calls().map(write_call).collect();
    if !calls.is_empty() {
        written["tool_calls"] = calls.into();
    }
    written
}

fn write_call(call: &ToolCall) -> Value {
    let arguments = call.input_for_history().to_string();
    let mut written = Value::Object(Protocol::Chat.fields_of_call(call));
    written["id"] = call.id.as_str().into();
    written["type"] = "function".into();
    written["function"] = json!({"name": call.name, "arguments": arguments});
    written
}

fn user_messages(blocks: &[Block]) -> Vec<Value> {
    let mut messages = Vec::new();
    // The parts of the user message that follows the results.
    let mut parts = Vec::new();
    for block in blocks {
        let Block::ToolResult(result) = block else {
            if let Some(text) = block.as_text() {
                parts.push(text_part(text));
            } else if let Some(media) = media_part(block) {
                parts.push(media);
            }
            continue;
        };
        // The API has no flag for a failure.
        let prefix = if result.is_error { "Error: " } else { "" };
        let text = format!("{prefix}{}", result_text(&result.content));
        messages.push(json!({"role": "tool", "tool_call_id": result.call_id, "content": text}));
        let media: Vec<_> = result.content.iter().filter_map(media_part).collect();
        if !media.is_empty() {
            parts.push(text_part(&format!("From the result of call {}:", result.call_id)));
            parts.extend(media);
        }
    }
    if !parts.is_empty() {
        messages.push(json!({"role": "user", "content": text_or_parts(parts, "\n\n")}));
    }
    messages
}

fn text_part(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn media_part(block: &Block) -> Option<Value> {
    let url = data_url(block)?;
    Some(match block.kind() {
        "image" => json!({"type": "image_url", "image_url": {"url": url}}),
        _ => json!({"type": "file", "file": {"filename": "document.pdf", "file_data": url}}),
    })
}
