use serde_json::{Value, json};
use toolyard_core::wire::Protocol;
use toolyard_core::{Block, Message, Role};

use super::thinking;
use crate::failure::Failure;
use crate::lessons::Lessons;
use crate::outgoing::Outgoing;

const MAX_BREAKPOINTS: usize = 4;
/// The API demands a limit on the reply. These are for a model whose own limit is known, and for any
/// other.
const DEFAULT_MAX_TOKENS: u32 = 32_000;
const CAUTIOUS_MAX_TOKENS: u32 = 4_096;

pub(super) fn body(outgoing: &Outgoing<'_>) -> Result<Value, Failure> {
    let history = outgoing.history.iter();
    let mut messages: Vec<_> = history.filter_map(|each| message(each, outgoing.lessons)).collect();
    let mut tools = outgoing.tools.to_vec();
    let mut system = Vec::new();
    if let Some(text) = outgoing.system {
        system.push(json!({"type": "text", "text": text}));
    }
    add_breakpoints(&mut tools, &mut system, &mut messages);

    let max_tokens = match (outgoing.max_tokens, outgoing.facts.max_output_tokens) {
        (Some(wanted), _) => wanted,
        (None, Some(limit)) => limit.min(DEFAULT_MAX_TOKENS),
        (None, None) => CAUTIOUS_MAX_TOKENS,
    };
    let mut body = json!({"model": outgoing.model, "max_tokens": max_tokens, "stream": true});
    for (field, items) in [("tools", tools), ("system", system), ("messages", messages)] {
        if !items.is_empty() {
            body[field] = items.into();
        }
    }
    thinking::add(&mut body, outgoing, max_tokens)?;
    let mut body = outgoing.with_host_fields(body);
    thinking::let_server_drop_stale(&mut body, outgoing.lessons);
    Ok(body)
}

/// The message without what the API would refuse; `None` if that is all of it.
fn message(message: &Message, lessons: &Lessons) -> Option<Value> {
    let mut blocks: Vec<_> = message.content.iter().collect();
    blocks.retain(|block| match block {
        // The model's own white space is part of what a later signature covers.
        Block::Text { text, .. } if message.role == Role::Assistant => !text.is_empty(),
        _ if block.is_thinking() => !lessons.refuses(block),
        _ => !is_blank(block),
    });
    // A reply that was cut off may end in thinking, which no message may.
    while blocks.pop_if(|block| block.is_thinking()).is_some() {}
    if blocks.iter().all(|block| is_blank(block)) {
        return None;
    }
    let mut written = json!({"role": message.role});
    written["content"] = blocks.into_iter().map(block).collect();
    Some(written)
}

fn block(block: &Block) -> Value {
    let mut block = block.clone();
    match &mut block {
        Block::Text { extra, .. } => *extra = Protocol::Anthropic.fields_of_text(extra),
        Block::ToolUse(call) => {
            call.input = call.input_for_history();
            call.extra = Protocol::Anthropic.fields_of_call(call);
        }
        Block::ToolResult(result) => result.content.retain(|block| !is_blank(block)),
        _ => {}
    }
    json!(block)
}

fn is_blank(block: &Block) -> bool {
    block.as_text().is_some_and(|text| text.trim().is_empty())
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
