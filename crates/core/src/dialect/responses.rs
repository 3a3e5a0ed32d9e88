//! OpenAI Responses, whose history is a flat list of items.

use serde_json::{Value, json};

use super::protocol::Protocol;
use super::{CUT_OFF_ARGUMENTS, data_url, other_fields, required, result_line, text_or_parts};
use crate::{Block, CallResult, Message, ToolCall, ToolResult};

/// The name under which OpenAI's models know the tool that takes a patch as bare text.
pub const PATCH_TOOL: &str = "apply_patch";

/// A free-form tool's input is bare text, while tools, hooks and the other protocols need an
/// object. This is the field of that object which holds the text.
pub fn free_form_field(tool: &str) -> &'static str {
    if tool == PATCH_TOOL { "patch" } else { "input" }
}

pub(super) fn read_calls(output: &Value) -> Result<Vec<ToolCall>, String> {
    let Some(items) = output.as_array().or(output["output"].as_array()) else {
        return Err("expected an array of output items, or a response with `output`".into());
    };
    let mut calls = Vec::new();
    for (number, item) in (1..).zip(items) {
        let place = format!("item {number}");
        if required(item, "type", &place)? == "tool_use" {
            let wrong =
                "a tool_use block belongs to the anthropic dialect, not to openai-responses";
            return Err(wrong.into());
        }
        let Some(mut call) = read_call(item, &place)? else { continue };
        // If the response broke off, its last call may still be marked as being written.
        if item["status"] == "in_progress" {
            call.input = CUT_OFF_ARGUMENTS.into();
        }
        calls.push(call);
    }
    Ok(calls)
}

/// The call in an output item, if the item is a call.
///
/// # Errors
///
/// If the call has no id or no name. The message refers to the item as `place`.
pub fn read_call(item: &Value, place: &str) -> Result<Option<ToolCall>, String> {
    let is_free_form = item["type"] == "custom_tool_call";
    if !is_free_form && item["type"] != "function_call" {
        return Ok(None);
    }
    let id = required(item, "call_id", place)?;
    let name = required(item, "name", place)?;
    // `json::parse_with_calls` turns free-form input that must be refused into argument text.
    let is_refused = item["input"].is_null() && item["arguments"].is_string();
    let mut call = if is_free_form && !is_refused {
        ToolCall::new(id, name, json!({free_form_field(name): item["input"]}))
    } else if let Value::String(text) = &item["arguments"] {
        ToolCall::from_text(id, name, text)
    } else {
        ToolCall::new(id, name, item["arguments"].clone())
    };
    // An unfinished call must not run, even if the arguments that did arrive are valid. An input
    // that is a string has failed to parse, and will be refused anyway.
    if item["status"] == "incomplete" && !call.input.is_string() {
        call.input = CUT_OFF_ARGUMENTS.into();
    }
    let others = other_fields(item, &["call_id", "name", "arguments", "input"]);
    call.extra.insert(Protocol::Responses.key().into(), others.into());
    Ok(Some(call))
}

/// Whether a call came as bare text, so that its result must be a `custom_tool_call_output`.
pub fn is_free_form(call: &ToolCall) -> bool {
    call.extra.get(Protocol::Responses.key()).is_some_and(|item| item["type"] == "custom_tool_call")
}

/// A reply's text without the remarks that the model marks as made along the way.
pub fn final_text(reply: &Message) -> String {
    let mut answer = reply.clone();
    answer.content.retain(|block| match block {
        Block::Text { extra, .. } => {
            let kept = extra.get(Protocol::Responses.key());
            kept.is_none_or(|kept| kept["item"]["phase"] != "commentary")
        }
        _ => false,
    });
    answer.text()
}

pub(super) fn write_results(results: &[CallResult], notices: &[Block]) -> Vec<Value> {
    let mut items = Vec::new();
    for result in results {
        let sent = ToolResult::new(&result.call_id, result.content.clone(), result.is_error());
        items.push(result_item(&sent, result.is_free_form));
    }
    if let Some(item) = user_item(notices) {
        items.push(item);
    }
    items
}

/// The item that answers a call.
pub fn result_item(result: &ToolResult, is_free_form: bool) -> Value {
    let mut parts = Vec::new();
    for block in &result.content {
        parts.push(media_part(block).unwrap_or_else(|| text_part(&result_line(block))));
    }
    let mut output = text_or_parts(parts, "\n");
    // The API has no flag for a failure.
    match &mut output {
        Value::String(text) if result.is_error => text.insert_str(0, "Error: "),
        Value::Array(parts) if result.is_error => parts.insert(0, text_part("Error:")),
        _ => {}
    }
    let kind = if is_free_form { "custom_tool_call_output" } else { "function_call_output" };
    json!({"type": kind, "call_id": result.call_id, "output": output})
}

/// A user's message of the text and media among `blocks`; `None` if there is none.
pub fn user_item(blocks: &[Block]) -> Option<Value> {
    let mut parts = Vec::new();
    for block in blocks {
        if let Some(text) = block.as_text() {
            parts.push(text_part(text));
        } else if let Some(media) = media_part(block) {
            parts.push(media);
        }
    }
    if parts.is_empty() {
        return None;
    }
    Some(json!({"type": "message", "role": "user", "content": text_or_parts(parts, "\n\n")}))
}

fn text_part(text: &str) -> Value {
    json!({"type": "input_text", "text": text})
}

fn media_part(block: &Block) -> Option<Value> {
    let url = data_url(block)?;
    Some(match block.kind() {
        "image" => json!({"type": "input_image", "image_url": url, "detail": "auto"}),
        _ => json!({"type": "input_file", "filename": "document.pdf", "file_data": url}),
    })
}
