use std::collections::HashSet;

use serde_json::{Value, json};
use toolyard_core::wire::responses::{free_form_field, result_item, user_item};
use toolyard_core::{Block, Role};

use super::items;
use crate::lessons::Lesson;
use crate::outgoing::Outgoing;

pub(super) fn body(outgoing: &Outgoing<'_>) -> Value {
    let mut body = json!({"model": outgoing.model, "stream": true, "store": false});
    body["input"] = input(outgoing).into();
    if let Some(system) = outgoing.system {
        body["instructions"] = system.into();
    }
    if !outgoing.tools.is_empty() {
        let only_functions = outgoing.lessons.has(&Lesson::NoFreeForm);
        let mut tools = outgoing.tools.to_vec();
        for tool in &mut tools {
            if only_functions && tool["type"] == "custom" {
                *tool = as_function(tool);
            }
        }
        body["tools"] = tools.into();
    }
    if let Some(tokens) = outgoing.max_tokens {
        body["max_output_tokens"] = tokens.into();
    }
    if let Some(effort) = outgoing.effort {
        body["reasoning"]["effort"] = effort.into();
    }
    if outgoing.thinks() {
        // OpenAI sends it unasked, but servers that follow an older version of the API do not.
        body["include"] = json!(["reasoning.encrypted_content"]);
        if outgoing.shows_thinking && !outgoing.lessons.has(&Lesson::NoSummaries) {
            body["reasoning"]["summary"] = "auto".into();
        }
    }
    outgoing.with_host_fields(body)
}

fn input(outgoing: &Outgoing<'_>) -> Vec<Value> {
    let mut input = Vec::new();
    let mut free_form_calls = HashSet::new();
    for message in &outgoing.history {
        if message.role == Role::Assistant {
            for item in items::of_reply(message, outgoing.lessons) {
                if item["type"] == "custom_tool_call" {
                    free_form_calls.insert(item["call_id"].clone());
                }
                input.push(item);
            }
            continue;
        }
        for block in &message.content {
            if let Block::ToolResult(result) = block {
                let is_free_form = free_form_calls.contains(&json!(result.call_id));
                input.push(result_item(result, is_free_form));
            }
        }
        if let Some(item) = user_item(&message.content) {
            input.push(item);
        }
    }
    input
}

/// A free-form tool as a function of one string.
fn as_function(tool: &Value) -> Value {
    let field = free_form_field(tool["name"].as_str().unwrap_or_default());
    json!({
        "type": "function",
        "name": tool["name"],
        "description": tool["description"].as_str().unwrap_or_default(),
        "parameters": {"type": "object", "properties": {field: {"type": "string"}}, "required": [field]},
        "strict": false,
    })
}
