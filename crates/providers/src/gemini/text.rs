//! Joins streamed pieces of text into one block, and splits that block into parts again.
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
    parts: Vec<Part>,
}

struct Part {
    /// How many bytes of the text belong to it.
    length: usize,
    /// What came with the text, such as a signature.
    fields: Map<String, Value>,
}

impl Text {
    pub(super) fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub(super) fn push(&mut self, piece: &str, fields: Map<String, Value>) {
        self.text += piece;
        // Neighbouring pieces that are only text can go back as one part.
        if let Some(last) = self.parts.last_mut()
            && last.fields.is_empty()
            && fields.is_empty()
        {
            last.length += piece.len();
        } else {
            self.parts.push(Part { length: piece.len(), fields });
        }
    }

    pub(super) fn into_block(self) -> Block {
        let mut block = Block::text(self.text);
        if let Block::Text { extra, .. } = &mut block
            && self.parts.iter().any(|part| !part.fields.is_empty())
        {
            let mut parts = Vec::new();
            for Part { length, mut fields } in self.parts {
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
    if rest.is_empty() { Some(parts) } else { None }
}
