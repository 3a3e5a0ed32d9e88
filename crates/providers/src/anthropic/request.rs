use serde_json::{Value, json};
use toolyard_core::wire::Protocol;
use toolyard_core::{Block, Message, Role};

use super::thinking;
use crate::failure::Failure;
use crate::json::elements;
use crate::lessons::Lessons;
use crate::outgoing::Outgoing;

/// The API demands a limit on the reply. This is the default if the model's own limit is known.
const DEFAULT_MAX_TOKENS: u32 = 32_000;
/// The default limit on the reply for an unknown model.
const CAUTIOUS_MAX_TOKENS: u32 = 4_096;

pub(super) fn body(outgoing: &Outgoing<'_>) -> Result<Value, Failure> {
    let mut messages = Vec::new();
    for message in &outgoing.history {
        if let Some(written) = write_message(message, outgoing.lessons) {
            messages.push(written);
        }
    }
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
fn write_message(message: &Message, lessons: &Lessons) -> Option<Value> {
    let mut blocks: Vec<_> = message.content.iter().collect();
    blocks.retain(|block| match block {
        // The model's blank text is kept, because the signatures of later thinking cover it.
        Block::Text { text, .. } if message.role == Role::Assistant => !text.is_empty(),
        _ if block.is_thinking() => !lessons.refuses(block),
        _ => !is_blank(block),
    });
    // A reply that was cut off may end in thinking, and the API refuses such a message.
    while blocks.last().is_some_and(|block| block.is_thinking()) {
        blocks.pop();
    }
    if blocks.iter().all(|block| is_blank(block)) {
        return None;
    }
    let mut written = json!({"role": message.role});
    written["content"] = blocks.into_iter().map(write_block).collect();
    Some(written)
}

fn write_block(block: &Block) -> Value {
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

/// Adds cache breakpoints, which tell the API to cache the request up to that point. It allows
/// four: we mark the tools, the system prompt and the last two user messages.
///
/// The earlier of those messages is where the previous request ended. It needs its own mark, since
/// the API looks for a cached prefix only a limited number of blocks before a breakpoint.
///
/// If the host has placed any breakpoint itself, none is added.
fn add_breakpoints(tools: &mut [Value], system: &mut [Value], messages: &mut [Value]) {
    let blocks = messages.iter().flat_map(|message| elements(&message["content"]));
    if tools.iter().chain(blocks).any(|item| item.get("cache_control").is_some()) {
        return;
    }
    if let Some(last_tool) = tools.iter_mut().rfind(|tool| tool["defer_loading"] != true) {
        add_breakpoint(last_tool);
    }
    if let Some(prompt) = system.last_mut() {
        add_breakpoint(prompt);
    }
    // Writing to the cache costs extra, and a single question without tools will not be continued.
    if tools.is_empty() && messages.len() <= 1 {
        return;
    }
    let from_user = messages.iter_mut().filter(|message| message["role"] == "user");
    for message in from_user.rev().take(2) {
        if let Some(blocks) = message["content"].as_array_mut()
            && let Some(last_block) = blocks.last_mut()
        {
            add_breakpoint(last_block);
        }
    }
}

fn add_breakpoint(item: &mut Value) {
    if let Value::Object(fields) = item {
        fields.insert("cache_control".into(), json!({"type": "ephemeral"}));
    }
}
