//! What a font's character codes mean, and how wide they are.

use std::collections::HashMap;

use lopdf::{Dictionary, Document, Encoding, Object, dictionary};

use super::glyph_names;
use super::tree::{self, elements, get, items, number};
use super::unicode_map::{self, UnicodeMap};

pub(super) const MAX_FONT_STREAM_BYTES: usize = 4 << 20;
/// For the standard fonts, which come without widths.
const AVERAGE_WIDTH: f32 = 500.0;
const MAX_WIDTHS: usize = 1 << 17;
pub(super) const UNKNOWN: &str = "\u{fffd}";

pub(super) struct Font {
    codes: Codes,
    widths: HashMap<u32, f32>,
    default_width: f32,
    /// From the units of `widths` to font sizes.
    scale: f32,
}

enum Codes {
    /// The text of each of 256 one-byte codes.
    Bytes(Vec<String>),
    Pairs(UnicodeMap),
    /// Strings in an East Asian encoding, whose codes vary in length.
    Legacy(&'static encoding_rs::Encoding),
    Unmapped,
}

impl Font {
    pub(super) fn new(document: &Document, font: &Dictionary) -> Self {
        let descendants = items(document, font, b"DescendantFonts");
        if let Some(Object::Dictionary(descendant)) = descendants.first() {
            return Self {
                codes: composite_codes(document, font),
                widths: composite_widths(document, descendant),
                default_width: get(document, descendant, b"DW").and_then(number).unwrap_or(1000.0),
                scale: 0.001,
            };
        }
        let first = get(document, font, b"FirstChar").and_then(number).unwrap_or(0.0) as u32;
        let listed = (first..256).zip(items(document, font, b"Widths"));
        let scale = items(document, font, b"FontMatrix").first().copied().and_then(number);
        let fixed = name(document, font, b"BaseFont").starts_with(b"Courier");
        Self {
            codes: Codes::Bytes(simple_codes(document, font)),
            widths: listed.filter_map(|(code, width)| Some((code, number(width)?))).collect(),
            default_width: if fixed { 600.0 } else { AVERAGE_WIDTH },
            scale: scale.unwrap_or(0.001),
        }
    }

    /// The glyphs of a string: text, width in font sizes, and whether word spacing applies.
    pub(super) fn glyphs<'s>(
        &'s self,
        string: &'s [u8],
    ) -> impl Iterator<Item = (String, f32, bool)> + 's {
        let code_len = match self.codes {
            Codes::Bytes(_) => 1,
            Codes::Pairs(_) | Codes::Unmapped => 2,
            Codes::Legacy(_) => string.len().max(1),
        };
        string.chunks(code_len).map(|code| {
            let index = unicode_map::code(code);
            let text = match &self.codes {
                Codes::Bytes(table) => table[usize::from(code[0])].clone(),
                Codes::Pairs(map) => map.get(index).unwrap_or(UNKNOWN).into(),
                Codes::Unmapped => UNKNOWN.into(),
                Codes::Legacy(encoding) => {
                    let text = encoding.decode_without_bom_handling(code).0.into_owned();
                    return (text, code.len() as f32 / 2.0, false);
                }
            };
            let width = self.widths.get(&index).unwrap_or(&self.default_width);
            (text, width * self.scale, code == b" ")
        })
    }
}

fn name<'a>(document: &'a Document, from: &'a Dictionary, key: &[u8]) -> &'a [u8] {
    get(document, from, key).and_then(|value| value.as_name().ok()).unwrap_or_default()
}

fn composite_codes(document: &Document, font: &Dictionary) -> Codes {
    let map = String::from_utf8_lossy(name(document, font, b"Encoding"));
    let legacy = [
        ("RKSJ", encoding_rs::SHIFT_JIS),
        ("GBK", encoding_rs::GBK),
        ("GB-EUC", encoding_rs::GBK),
        ("B5", encoding_rs::BIG5),
        ("KSC", encoding_rs::EUC_KR),
        ("UCS2", encoding_rs::UTF_16BE),
        ("UTF16", encoding_rs::UTF_16BE),
    ];
    if let Some((_, encoding)) = legacy.into_iter().find(|(part, _)| map.contains(part)) {
        return Codes::Legacy(encoding);
    }
    own_map(document, font).map_or(Codes::Unmapped, Codes::Pairs)
}

fn own_map(document: &Document, font: &Dictionary) -> Option<UnicodeMap> {
    let stream = get(document, font, b"ToUnicode")?.as_stream().ok()?;
    UnicodeMap::parse(&stream.get_plain_content_with_limit(MAX_FONT_STREAM_BYTES).ok()?)
}

/// `W` mixes two forms: `first [width…]` and `first last width`.
fn composite_widths(document: &Document, font: &Dictionary) -> HashMap<u32, f32> {
    let entries = items(document, font, b"W");
    let mut rest = entries.as_slice();
    let runs = std::iter::from_fn(|| {
        let first = number(rest.first()?)? as u16;
        let widths: Vec<f32> = match rest {
            [_, list @ Object::Array(_), after @ ..] => {
                rest = after;
                elements(document, list).into_iter().filter_map(number).collect()
            }
            [_, last, width, after @ ..] => {
                rest = after;
                vec![number(width)?; (first..=number(last)? as u16).len()]
            }
            _ => return None,
        };
        Some((u32::from(first)..).zip(widths))
    });
    runs.flatten().take(MAX_WIDTHS).collect()
}

fn simple_codes(document: &Document, font: &Dictionary) -> Vec<String> {
    let table = |map: &Encoding<'_>| -> Vec<String> {
        (0..=u8::MAX).map(|code| map.bytes_to_string(&[code]).unwrap_or_default()).collect()
    };
    // lopdf gives up on a whole encoding at one unknown glyph name, so names are applied here.
    let custom = tree::dictionary(document, font, b"Encoding");
    let base = match custom {
        Some(custom) => name(document, custom, b"BaseEncoding"),
        None => name(document, font, b"Encoding"),
    };
    let mut plain = dictionary! { "Type" => "Font" };
    let mut named = Vec::new();
    if base.is_empty() {
        named = glyph_names::built_in(document, font).unwrap_or_default();
    } else {
        plain.set("Encoding", Object::Name(base.to_vec()));
    }
    let mut code = 0;
    for item in custom.map(|custom| items(document, custom, b"Differences")).unwrap_or_default() {
        if let Object::Name(glyph) = item {
            named.push((code, String::from_utf8_lossy(glyph).into_owned()));
            code = code.saturating_add(1);
        } else {
            code = number(item).unwrap_or(0.0) as usize;
        }
    }
    let mut codes = plain.get_font_encoding(document).map(|map| table(&map)).unwrap_or_default();
    codes.resize(256, String::new());
    for (code, glyph) in named.into_iter().filter(|(code, _)| *code < 256).take(512) {
        if let Some(text) = glyph_names::text(document, &glyph) {
            codes[code] = text;
        }
    }
    // The font's own map is the better word, but it often covers only some codes.
    if let Some(map) = own_map(document, font) {
        for (code, text) in (0..).zip(&mut codes) {
            if let Some(mapped) = map.get(code) {
                mapped.clone_into(text);
            }
        }
    }
    codes
}
