use serde_json::{Value, json};

use super::protocol::Protocol;
use super::{data_url, other_fields, required, result_text};
use crate::{Block, Message, Role, ToolCall};

pub(super) fn read_calls(message: &Value) -> Result<Vec<ToolCall>, String> {
    let mut parts = message["content"].as_array().into_iter().flatten();
    if parts.any(|part| part["type"] == "tool_use") {
        return Err("a tool_use block belongs to the anthropic dialect, not to openai".into());
    }
    match &message["tool_calls"] {
        Value::Array(calls) => (1..).zip(calls).map(read_call).collect(),
        Value::Null if message.get("role").or(message.get("content")).is_some() => Ok(Vec::new()),
        _ => Err("expected an assistant message, with its calls in the array `tool_calls`".into()),
    }
}

fn read_call((number, sent): (usize, &Value)) -> Result<ToolCall, String> {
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
    /// The same as OpenAI Chat Completions messages.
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
    let write_call = |call: &ToolCall| {
        let arguments = call.input_for_history().to_string();
        let mut written = Value::Object(Protocol::Chat.fields_of_call(call));
        written["id"] = call.id.as_str().into();
        written["type"] = "function".into();
        written["function"] = json!({"name": call.name, "arguments": arguments});
        written
    };
    let mut written = json!({"role": "assistant", "content": message.text()});
    let calls: Vec<_> = message.calls().map(write_call).collect();
    if !calls.is_empty() {
        written["tool_calls"] = calls.into();
    }
    written
}

fn user_messages(blocks: &[Block]) -> Vec<Value> {
    let (mut messages, mut parts) = (Vec::new(), Vec::new());
    for block in blocks {
        let Block::ToolResult(result) = block else {
            parts.extend(block.as_text().map(text_part).or_else(|| media_part(block)));
            continue;
        };
        // The API has no flag for a failure.
        let prefix = if result.is_error { "Error: " } else { "" };
        let text = format!("{prefix}{}", result_text(&result.content));
        messages.push(json!({"role": "tool", "tool_call_id": result.call_id, "content": text}));
        let mut media = result.content.iter().filter_map(media_part).peekable();
        if media.peek().is_some() {
            parts.push(text_part(&format!("From the result of call {}:", result.call_id)));
            parts.extend(media);
        }
    }
    if !parts.is_empty() {
        // Every server takes a string; only some take parts.
        let texts: Option<Vec<_>> = parts.iter().map(|part| part["text"].as_str()).collect();
        let content = texts.map(|texts| texts.join("\n\n")).map_or(parts.into(), Value::String);
        messages.push(json!({"role": "user", "content": content}));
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
