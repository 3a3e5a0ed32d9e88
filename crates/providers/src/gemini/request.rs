use serde_json::{Map, Value, json};
use toolyard_core::wire::gemini::{function_name, media_part};
use toolyard_core::wire::{Protocol, result_line, result_text};
use toolyard_core::{Block, Message, Role, ToolCall, ToolResult};

use super::{SIGNATURE, text};
use crate::Thinking;
use crate::failure::Failure;
use crate::lessons::Lessons;
use crate::outgoing::Outgoing;

/// Gemini refuses a reply whose first call is not signed, unless the call carries this.
const UNSIGNED: &str = "skip_thought_signature_validator";

pub(super) fn body(outgoing: &Outgoing<'_>) -> Result<Value, Failure> {
    let mut body = json!({});
    body["contents"] = contents(outgoing).into();
    if let Some(system) = outgoing.system {
        body["systemInstruction"] = json!({"parts": [{"text": system}]});
    }
    // Gemini's own tools, such as `googleSearch`, have no name and stand beside the declarations.
    let (functions, mut tools): (Vec<_>, Vec<_>) =
        outgoing.tools.iter().cloned().partition(|tool| tool["name"].is_string());
    if !functions.is_empty() {
        tools.insert(0, json!({"functionDeclarations": functions}));
    }
    if !tools.is_empty() {
        body["tools"] = tools.into();
    }
    if let Some(tokens) = outgoing.max_tokens {
        body["generationConfig"]["maxOutputTokens"] = tokens.into();
    }
    let thinking = thinking(outgoing)?;
    if !thinking.is_empty() {
        body["generationConfig"]["thinkingConfig"] = thinking.into();
    }
    Ok(outgoing.with_host_fields(body))
}

fn thinking(outgoing: &Outgoing<'_>) -> Result<Map<String, Value>, Failure> {
    let mut config = Map::new();
    if let Some(budget) = outgoing.thinking_budget()? {
        config.insert("thinkingBudget".into(), budget.into());
    } else if outgoing.effort == Some("none") {
        config.insert("thinkingBudget".into(), 0.into());
    } else if let Some(level) = outgoing.effort {
        config.insert("thinkingLevel".into(), level.to_uppercase().into());
    }
    // A Gemini model that takes a budget also thinks when it is given none: it chooses its own.
    let chooses_budget = outgoing.facts.thinking == Thinking::Budget && outgoing.effort.is_none();
    if outgoing.shows_thinking && (outgoing.thinks() || chooses_budget) {
        config.insert("includeThoughts".into(), true.into());
    }
    Ok(config)
}

fn contents(outgoing: &Outgoing<'_>) -> Vec<Value> {
    let mut contents: Vec<Value> = Vec::new();
    let mut calls = Vec::new();
    for message in &outgoing.history {
        let (role, parts) = if message.role == Role::Assistant {
            calls = message.calls().collect();
            ("model", reply_parts(message, outgoing.lessons))
        } else {
            ("user", user_parts(message, &calls, outgoing.facts.media_follows_results))
        };
        if parts.is_empty() {
            continue;
        }
        // A call must come straight after a user's turn, so two replies in a row become one.
        if role == "model"
            && let Some(last) = contents.last_mut()
            && last["role"] == "model"
            && let Some(earlier) = last["parts"].as_array_mut()
        {
            earlier.extend(parts);
        } else {
            contents.push(json!({"role": role, "parts": parts}));
        }
    }
    contents
}

/// Empty for a reply that ended while the model was still thinking.
fn reply_parts(message: &Message, lessons: &Lessons) -> Vec<Value> {
    let mut parts = Vec::new();
    if message.content.iter().all(Block::is_thinking) {
        return parts;
    }
    let mut is_first_call = true;
    for block in &message.content {
        let is_refused = lessons.refuses(block);
        match block {
            Block::Text { text, extra, .. } => {
                if !is_refused && let Some(original) = text::original_parts(text, extra) {
                    parts.extend(original);
                } else if !text.is_empty() {
                    parts.push(json!({"text": text}));
                }
            }
            Block::ToolUse(call) => {
                let mut part = call_part(call);
                if is_refused {
                    part.remove(SIGNATURE);
                }
                if is_first_call {
                    part.entry(SIGNATURE).or_insert(UNSIGNED.into());
                }
                is_first_call = false;
                parts.push(part.into());
            }
            Block::Other(kept) if kept["part"].is_object() && !is_refused => {
                parts.push(kept["part"].clone());
            }
            _ => {}
        }
    }
    parts
}

fn call_part(call: &ToolCall) -> Map<String, Value> {
    let mut part = Protocol::Gemini.fields_of_call(call);
    let mut function =
        part.get("functionCall").and_then(Value::as_object).cloned().unwrap_or_default();
    function.insert("name".into(), function_name(&call.name).into());
    function.insert("args".into(), call.input_for_history());
    part.insert("functionCall".into(), function.into());
    part
}

/// A user message's parts: the results first, and then everything else. `calls` are those of the
/// reply before it. With `media_follows`, a result's media go after the results and not inside it.
fn user_parts(message: &Message, calls: &[&ToolCall], media_follows: bool) -> Vec<Value> {
    let mut parts = Vec::new();
    let mut after_results = Vec::new();
    for block in &message.content {
        match block {
            Block::ToolResult(result) => {
                let call = calls.iter().find(|call| call.id == result.call_id);
                parts.push(result_part(result, call.copied(), media_follows));
                if media_follows {
                    after_results.extend(result.content.iter().filter_map(media_part));
                }
            }
            Block::Text { text, .. } if text.trim().is_empty() => {}
            Block::Text { text, .. } => after_results.push(json!({"text": text})),
            other => {
                if let Some(media) = media_part(other) {
                    after_results.push(media);
                }
            }
        }
    }
    parts.extend(after_results);
    parts
}

fn result_part(result: &ToolResult, call: Option<&ToolCall>, media_follows: bool) -> Value {
    let name = match call {
        Some(call) => &call.name,
        None => "unknown",
    };
    let mut response = json!({"name": function_name(name)});
    // A result has an id only if its call is sent with one.
    if let Some(call) = call
        && let Some(id) = call_part(call)["functionCall"].get("id")
    {
        response["id"] = id.clone();
    }
    let media: Vec<_> = result.content.iter().filter_map(media_part).collect();
    let text = if media_follows || media.is_empty() {
        result_text(&result.content)
    } else {
        response["parts"] = media.into();
        let others = result.content.iter().filter(|block| block.as_media().is_none());
        others.map(result_line).collect::<Vec<_>>().join("\n")
    };
    let key = if result.is_error { "error" } else { "output" };
    response["response"] = json!({key: text});
    json!({"functionResponse": response})
}
