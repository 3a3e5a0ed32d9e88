//! Joins the pieces of whatever a server attaches to its reply: reasoning, signatures and more.
//! Each server has names of its own for them, so they are joined by their shape.

use serde_json::{Map, Value};
use toolyard_core::Block;
use toolyard_core::wire::{Protocol, other_fields};

/// Fields whose newest value replaces the one before.
const LABELS: &[&str] = &["channel", "format", "phase", "status", "type"];

/// The block in which a history stores a reply's attached fields.
pub(super) fn into_block(mut fields: Map<String, Value>) -> Block {
    fields.insert("type".into(), Protocol::CHAT_ATTACHMENTS.into());
    Block::Other(fields.into())
}

/// The attached fields in a block that [`into_block`] made; `None` for any other block.
pub(crate) fn attachments_in(block: &Block) -> Option<Map<String, Value>> {
    match block {
        Block::Other(fields) if block.kind() == Protocol::CHAT_ATTACHMENTS => {
            Some(other_fields(fields, &["type"]))
        }
        _ => None,
    }
}

/// Adds one chunk's pieces to the fields that have arrived so far.
pub(super) fn merge(so_far: &mut Map<String, Value>, pieces: Map<String, Value>) {
    for (name, piece) in pieces {
        if piece.is_null() || piece.as_array().is_some_and(Vec::is_empty) {
            continue;
        }
        let is_prose = is_prose(&name);
        let is_label = LABELS.contains(&name.as_str());
        match (so_far.entry(name).or_insert(Value::Null), piece) {
            (Value::String(text), Value::String(more)) if !is_label => {
                // An id or a signature may come in pieces, or whole in every chunk.
                if is_prose || !text.ends_with(&more) {
                    text.push_str(&more);
                }
            }
            (Value::Object(fields), Value::Object(more)) => merge(fields, more),
            (Value::Array(items), Value::Array(more)) => {
                for item in more {
                    add_item(items, item);
                }
            }
            (old, piece) => *old = piece,
        }
    }
}

/// Adds an item to a list, or merges it into the last one. One passage of reasoning is streamed as
/// many items, but its signature covers the whole passage, so it must go back as a single item.
fn add_item(items: &mut Vec<Value>, item: Value) {
    match (items.last_mut(), item) {
        (Some(Value::Object(last)), Value::Object(next)) if continues(last, &next) => {
            merge(last, next);
        }
        (_, item) => items.push(item),
    }
}

/// Whether `next` is more of the passage in `last`: it has no other type, index or id, and that
/// passage has not been closed by a signature of its own.
fn continues(last: &Map<String, Value>, next: &Map<String, Value>) -> bool {
    let has_prose = last.iter().any(|(name, value)| is_prose(name) && !value.is_null());
    let is_passage = has_prose && last.contains_key("type");

    let differ_in = |name: &str| match (last.get(name), next.get(name)) {
        (Some(one), Some(other)) => !one.is_null() && !other.is_null() && one != other,
        _ => false,
    };
    let is_another = differ_in("type") || differ_in("index") || differ_in("id");

    let signature = last.get("signature").and_then(Value::as_str).unwrap_or_default();
    let is_closed = !signature.is_empty() && last.get("signature") != next.get("signature");

    is_passage && !is_another && !is_closed
}

/// Whether a field's name suggests words that the model wrote, rather than an id or a signature.
fn is_prose(name: &str) -> bool {
    let has_any = |words: &[&str]| words.iter().any(|word| name.contains(word));
    has_any(&["reason", "think", "thought", "text", "summary", "content"])
        && !has_any(&["signature", "encrypted", "opaque"])
}

/// The text of the model's thinking among these pieces. Some servers send the same text under two
/// names, so only the first name that has any is used.
pub(super) fn thinking_in(pieces: &Map<String, Value>) -> Option<String> {
    let names =
        ["reasoning_content", "reasoning", "reasoning_text", "reasoning_details", "content"];
    for name in names {
        if let Some(piece) = pieces.get(name) {
            let text = words(piece);
            if !text.is_empty() {
                return Some(text);
            }
        }
    }
    None
}

fn words(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(words).collect(),
        Value::Object(_) => {
            ["text", "summary", "thinking"].map(|name| words(&value[name])).concat()
        }
        _ => String::new(),
    }
}
