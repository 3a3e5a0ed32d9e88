use serde_json::{Value, json};
use toolyard_core::{Block, Message, ModelRequest, Role};

use super::{StaleThinking, is_claude};
use crate::history::{Demands, mended};
use crate::openai;

const MAX_BREAKPOINTS: usize = 4;

pub(crate) fn body(
    name: &str,
    request: &ModelRequest,
    max_tokens: Option<u32>,
    stale: &StaleThinking,
) -> Value {
    let demands = if is_claude(name) { Demands::PlainIds } else { Demands::Few };
    let history = mended(&request.messages, demands);
    let mut messages: Vec<_> = history.iter().filter_map(|m| message(m, stale)).collect();
    let mut tools = request.tools.clone();
    let mut system = Vec::new();
    if !request.system.trim().is_empty() {
        system.push(json!({"type": "text", "text": request.system}));
    }
    add_breakpoints(&mut tools, &mut system, &mut messages);
    let max_tokens = max_tokens.unwrap_or(if is_claude(name) { 32_000 } else { 4_096 });
    let mut body = json!({"model": name, "max_tokens": max_tokens, "stream": true});
    for (field, items) in [("tools", tools), ("system", system), ("messages", messages)] {
        if !items.is_empty() {
            body[field] = items.into();
        }
    }
    body
}

/// The message without what the API would refuse; `None` if that is all of it.
fn message(message: &Message, stale: &StaleThinking) -> Option<Value> {
    let is_blank = |block: &Block| block.as_text().is_some_and(|text| text.trim().is_empty());
    let write = |block: &Block| match block {
        Block::ToolUse(call) if !call.input.is_object() => {
            let mut written = json!(block);
            written["input"] = call.input_for_history();
            Some(written)
        }
        Block::ToolResult(result) if result.content.iter().any(is_blank) => {
            let mut result = result.clone();
            result.content.retain(|block| !is_blank(block));
            Some(json!(Block::ToolResult(result)))
        }
        // The model's own white space is part of what a later signature covers.
        Block::Text { text, .. } if message.role == Role::Assistant => {
            (!text.is_empty()).then(|| json!(block))
        }
        _ if is_blank(block) || stale.contains(block) || block.kind() == openai::REASONING => None,
        _ => Some(json!(block)),
    };
    let mut content: Vec<_> = message.content.iter().filter_map(write).collect();
    // A reply that was cut off may end in thinking, which no message may.
    let is_thinking =
        |block: &mut Value| block["type"] == "thinking" || block["type"] == "redacted_thinking";
    while content.pop_if(is_thinking).is_some() {}
    let is_empty =
        content.iter().all(|block| block["text"].as_str().is_some_and(|it| it.trim().is_empty()));
    let mut written = json!({"role": message.role});
    written["content"] = content.into();
    (!is_empty).then_some(written)
}

/// Marks the tools, the system prompt and the last two user messages. The earlier of those is where
/// the previous request ended, which the cache would not find by itself behind many blocks.
///
/// A host that has placed breakpoints of its own is left to it.
fn add_breakpoints(tools: &mut [Value], system: &mut [Value], messages: &mut [Value]) {
    let blocks = messages.iter().filter_map(|message| message["content"].as_array()).flatten();
    if tools.iter().chain(blocks).any(|each| each.get("cache_control").is_some()) {
        return;
    }
    // Writing to the cache costs extra, and a lone question will not be continued.
    let goes_on = !tools.is_empty() || messages.len() > 1;
    let from_user = messages.iter_mut().rev().filter(|m| goes_on && m["role"] == "user").take(2);
    let ends = from_user.filter_map(|message| message["content"].as_array_mut()?.last_mut());
    let last_tool = tools.iter_mut().rfind(|tool| tool["defer_loading"] != true);
    let places = last_tool.into_iter().chain(system.last_mut()).chain(ends);
    for place in places.filter_map(Value::as_object_mut).take(MAX_BREAKPOINTS) {
        place.insert("cache_control".into(), json!({"type": "ephemeral"}));
    }
}
