//! A font's `ToUnicode` map, from character codes to text.
//!
//! The map is a PostScript program, and programs write its preamble in many ways. lopdf gives up on
//! the whole map at any that it does not expect, so only the sections with mappings are read here.

use std::collections::HashMap;

use lopdf::Object;
use lopdf::content::Content;

/// Twice as many as two bytes can tell apart. A range of a few bytes could ask for billions.
const MAX_MAPPINGS: usize = 1 << 17;

#[derive(Default)]
pub(super) struct UnicodeMap {
    texts: HashMap<u32, String>,
    /// Counts repeated codes too.
    mappings: usize,
}

impl UnicodeMap {
    pub(super) fn parse(program: &[u8]) -> Self {
        let mut map = Self::default();
        let program = String::from_utf8_lossy(program);
        for (kind, items) in sections(&program) {
            match kind {
                "bfchar" => {
                    for [code, text] in items.as_chunks().0 {
                        map.add_range(code, code, text);
                    }
                }
                "bfrange" => {
                    for [first, last, texts] in items.as_chunks().0 {
                        map.add_range(first, last, texts);
                    }
                }
                _ => {}
            }
        }
        map
    }

    /// The text may be empty, as for the later glyphs of a ligature.
    pub(super) fn get(&self, code: u32) -> Option<&str> {
        self.texts.get(&code).map(String::as_str)
    }

    /// `texts` has one for each code, or is the first one's, from which the others count up.
    fn add_range(&mut self, first: &Object, last: &Object, texts: &Object) {
        let (Ok(first), Ok(last)) = (first.as_str(), last.as_str()) else { return };
        let codes = (code(first)..=code(last)).take(MAX_MAPPINGS - self.mappings);
        for (index, code) in codes.enumerate() {
            let text = match texts {
                Object::Array(each) => each.get(index).and_then(|text| utf16(text, 0)),
                start => utf16(start, index as u16),
            };
            let Some(text) = text else { return };
            self.texts.insert(code, text);
            self.mappings += 1;
        }
    }
}

/// The kind and the items of each section of a map, such as `beginbfchar … endbfchar`.
pub(super) fn sections(program: &str) -> impl Iterator<Item = (&str, Vec<Object>)> {
    program.split("begin").filter_map(|part| {
        let (kind, rest) = part.split_at(part.find(|letter: char| !letter.is_ascii_lowercase())?);
        Some((kind, operands(rest.split_once(&format!("end{kind}"))?.0)))
    })
}

/// A section is a list of strings and arrays, as the operands of a drawing instruction are.
fn operands(section: &str) -> Vec<Object> {
    let instruction = format!("{section}\nend");
    let operation = Content::decode_iter(instruction.as_bytes()).next();
    operation.and_then(Result::ok).map(|operation| operation.operands).unwrap_or_default()
}

pub(super) fn code(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0, |code, &byte| code << 8 | u32::from(byte))
}

/// The string's text, with `increase` added to its last unit. The format allows 512 bytes.
fn utf16(string: &Object, increase: u16) -> Option<String> {
    let bytes = string.as_str().ok().filter(|bytes| bytes.len() <= 512)?;
    let mut units: Vec<u16> = bytes.chunks(2).map(|unit| code(unit) as u16).collect();
    if let Some(last) = units.last_mut() {
        *last = last.wrapping_add(increase);
    }
    Some(String::from_utf16_lossy(&units))
}
