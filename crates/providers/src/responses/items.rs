//! Turns output items into blocks, and those blocks back into the same items.
//!
//! A message becomes one text block for each of its parts. Each keeps the rest of the message under
//! `item`, and the rest of the part under `part`.

use serde_json::{Value, json};
use toolyard_core::wire::responses::{free_form_field, is_free_form, read_call};
use toolyard_core::wire::{Protocol, other_fields};
use toolyard_core::{Block, Message, ToolCall};

use crate::failure::Failure;
use crate::json::elements;
use crate::lessons::{Lesson, Lessons};

const OWN: Protocol = Protocol::Responses;

pub(super) fn into_blocks(item: &Value) -> Result<Vec<Block>, Failure> {
    if let Some(call) = read_call(item, "a call").map_err(Failure::protocol)? {
        return Ok(vec![Block::ToolUse(call)]);
    }
    let kind = match item["type"].as_str() {
        Some("message") => return Ok(texts(item)),
        Some("reasoning") => Protocol::RESPONSES_REASONING,
        Some(_) => Protocol::RESPONSES_ITEM,
        None => return Err(Failure::protocol("an item has no `type`")),
    };
    Ok(vec![Block::Other(json!({"type": kind, "item": item}))])
}

fn texts(message: &Value) -> Vec<Block> {
    let item = other_fields(message, &["content"]);
    let mut blocks = Vec::new();
    for part in elements(&message["content"]) {
        let field = text_field(part);
        let Some(text) = part[field].as_str() else { continue };
        let mut block = Block::text(text);
        if let Block::Text { extra, .. } = &mut block {
            let kept = json!({"item": item, "part": other_fields(part, &[field])});
            extra.insert(OWN.key().into(), kept);
        }
        blocks.push(block);
    }
    blocks
}

fn text_field(part: &Value) -> &'static str {
    if part["type"] == "refusal" { "refusal" } else { "text" }
}

/// The items of a reply, whichever protocol it came over.
pub(super) fn of_reply(message: &Message, lessons: &Lessons) -> Vec<Value> {
    let blocks = &message.content;
    // An id ties an item to the reasoning before it, and the API refuses one without the other.
    let keeps_ids = !blocks.iter().any(|block| block.is_thinking() && lessons.refuses(block));
    let mut items = Vec::new();
    for (index, block) in blocks.iter().enumerate() {
        match block {
            Block::Text { text, extra, .. } => {
                add_text(&mut items, text, &OWN.fields_of_text(extra).into(), keeps_ids);
            }
            Block::ToolUse(call) => items.push(call_item(call, keeps_ids, lessons)),
            Block::Other(kept) if kept["item"].is_object() => {
                // The API refuses reasoning without the item that it led to, which may be missing
                // after an interruption.
                let is_orphan =
                    block.is_thinking() && (!keeps_ids || !leads_to_item(&blocks[index..]));
                if !is_orphan {
                    items.push(kept["item"].clone());
                }
            }
            _ => {}
        }
    }
    items
}

/// Whether the reasoning at the start of `blocks` is followed by something that goes back as the
/// item that it was. The text of an interrupted message never became an item.
fn leads_to_item(blocks: &[Block]) -> bool {
    match blocks.iter().find(|block| !block.is_thinking()) {
        Some(Block::Text { extra, .. }) => extra.contains_key(OWN.key()),
        Some(_) => true,
        None => false,
    }
}

/// Adds a text as a part of the item that it came in, which `kept` describes. If that item is not
/// known, or its id must not be sent, the text becomes a plain message.
fn add_text(items: &mut Vec<Value>, text: &str, kept: &Value, keeps_ids: bool) {
    let has_own_item = kept["item"]["id"].is_string() && kept["part"].is_object();
    if !has_own_item || !keeps_ids {
        if !text.trim().is_empty() {
            let mut item = json!({"type": "message", "role": "assistant", "content": text});
            if let Some(phase) = kept["item"].get("phase") {
                item["phase"] = phase.clone();
            }
            items.push(item);
        }
        return;
    }
    let mut part = kept["part"].clone();
    part[text_field(&kept["part"])] = text.into();
    if let Some(last) = items.last_mut()
        && last["id"] == kept["item"]["id"]
        && let Some(parts) = last["content"].as_array_mut()
    {
        parts.push(part);
    } else {
        let mut item = kept["item"].clone();
        item["content"] = json!([part]);
        items.push(item);
    }
}

fn call_item(call: &ToolCall, keeps_id: bool, lessons: &Lessons) -> Value {
    let becomes_function = is_free_form(call) && lessons.has(&Lesson::NoFreeForm);
    let mut fields = OWN.fields_of_call(call);
    // An id shows the kind of its item, so a free-form call's id is wrong for a function call.
    if !keeps_id || becomes_function {
        fields.remove("id");
    }
    let mut item = Value::Object(fields);
    item["call_id"] = call.id.as_str().into();
    item["name"] = call.name.as_str().into();
    if is_free_form(call) && !becomes_function {
        item["input"] = call.input[free_form_field(&call.name)].as_str().unwrap_or_default().into();
    } else {
        item["type"] = "function_call".into();
        item["arguments"] = call.input_for_history().to_string().into();
    }
    item
}
