//! Joins the pieces of whatever a server attaches to its reply: reasoning, signatures and more.
//! Each server has names of its own for them, so they are joined by their shape.

use serde_json::{Map, Value};
use toolyard_core::Block;
use toolyard_core::wire::{Protocol, other_fields};

/// Fields whose newest value replaces the one before.
const LABELS: &[&str] = &["channel", "format", "phase", "status", "type"];

/// The block that keeps these fields in a history.
pub(super) fn into_block(mut fields: Map<String, Value>) -> Block {
    fields.insert("type".into(), Protocol::CHAT_ATTACHMENTS.into());
    Block::Other(fields.into())
}

/// The fields in such a block.
pub(crate) fn attachments_in(block: &Block) -> Option<Map<String, Value>> {
    match block {
        Block::Other(fields) if block.kind() == Protocol::CHAT_ATTACHMENTS => {
            Some(other_fields(fields, &["type"]))
        }
        _ => None,
    }
}

/// Adds the next pieces of some fields to what has come of them so far.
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
                    push(items, item);
                }
            }
            (other, piece) => *other = piece,
        }
    }
}

/// A passage comes in many items of a list. Its signature covers the whole, so they must be one.
fn push(items: &mut Vec<Value>, item: Value) {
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
    let agree_on = |name: &str| match (last.get(name), next.get(name)) {
        (Some(one), Some(other)) if !one.is_null() && !other.is_null() => one == other,
        _ => true,
    };
    let is_signed =
        last.get("signature").is_some_and(|it| it.as_str().is_some_and(|it| !it.is_empty()));
    last.iter().any(|(name, value)| is_prose(name) && !value.is_null())
        && last.contains_key("type")
        && ["type", "index", "id"].into_iter().all(agree_on)
        && (!is_signed || last.get("signature") == next.get("signature"))
}

fn is_prose(name: &str) -> bool {
    let has_any = |words: &[&str]| words.iter().any(|word| name.contains(word));
    has_any(&["reason", "think", "thought", "text", "summary", "content"])
        && !has_any(&["signature", "encrypted", "opaque"])
}

/// The words of the model's thinking among these pieces. A server that sends them under two names
/// sends the same words, so the first name counts.
pub(super) fn thinking_in(pieces: &Map<String, Value>) -> Option<String> {
    let names =
        ["reasoning_content", "reasoning", "reasoning_text", "reasoning_details", "content"];
    names.iter().filter_map(|name| pieces.get(*name)).map(words).find(|text| !text.is_empty())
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
