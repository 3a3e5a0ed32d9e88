//! Streamed pieces of text as one block, and that block as parts again.
//!
//! A signed piece must go back as a part of its own. But a block for each piece would put line
//! breaks into the answer, so one block holds all the text, and lists under `parts` the length of
//! each part and its other fields.

use serde_json::{Map, Value, json};
use toolyard_core::Block;
use toolyard_core::wire::{Protocol, other_fields};

#[derive(Default)]
pub(super) struct Text {
    text: String,
    /// Each part's length in bytes, and its other fields.
    parts: Vec<(usize, Map<String, Value>)>,
}

impl Text {
    pub(super) fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub(super) fn push(&mut self, piece: &str, fields: Map<String, Value>) {
        self.text += piece;
        match self.parts.last_mut() {
            Some((length, last)) if last.is_empty() && fields.is_empty() => *length += piece.len(),
            _ => self.parts.push((piece.len(), fields)),
        }
    }

    pub(super) fn into_block(self) -> Block {
        let mut block = Block::text(self.text);
        if let Block::Text { extra, .. } = &mut block
            && self.parts.iter().any(|(_, fields)| !fields.is_empty())
        {
            let mut parts = Vec::new();
            for (length, mut fields) in self.parts {
                fields.insert("length".into(), length.into());
                parts.push(fields);
            }
            extra.insert(Protocol::Gemini.key().into(), json!({"parts": parts}));
        }
        block
    }
}

/// The parts that a text came in. `None` if they were not kept, or if the text has changed since,
/// as it does when a secret is masked.
pub(super) fn original_parts(text: &str, extra: &Map<String, Value>) -> Option<Vec<Value>> {
    let mut rest = text;
    let mut parts = Vec::new();
    for kept in extra.get(Protocol::Gemini.key())?["parts"].as_array()? {
        let length = usize::try_from(kept["length"].as_u64()?).ok()?;
        let (piece, after) = rest.split_at_checked(length)?;
        rest = after;
        let mut part = other_fields(kept, &["length"]);
        part.insert("text".into(), piece.into());
        parts.push(part.into());
    }
    rest.is_empty().then_some(parts)
}
