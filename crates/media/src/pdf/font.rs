//! What a font's character codes mean, and how wide they are.

use std::collections::HashMap;

use lopdf::{Dictionary, Document, Encoding, Object, dictionary};

use super::code_map::CodeMap;
use super::glyph_names;
use super::tree::{self, elements, get, items, number};
use super::unicode_map::{self, UnicodeMap};

const MAX_FONT_STREAM_BYTES: usize = 4 << 20;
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
    /// The text of each of 256 one-byte codes, where it is known.
    Bytes(Vec<Option<String>>),
    /// Codes of up to four bytes. The map is empty if the font does not say what they mean.
    Composite(CodeMap, UnicodeMap),
    /// Each two bytes are the number of both a character and a glyph.
    Unicode,
    /// Strings in an East Asian encoding, whose codes vary in length.
    Legacy(&'static encoding_rs::Encoding),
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
        mut string: &'s [u8],
    ) -> impl Iterator<Item = (String, f32, bool)> + 's {
        std::iter::from_fn(move || {
            let code_len = match &self.codes {
                Codes::Bytes(_) => 1,
                Codes::Composite(map, _) => map.code_len(string),
                Codes::Unicode => 2,
                Codes::Legacy(_) => string.len(),
            };
            let code = string.split_off(..code_len.min(string.len()))?;
            (!code.is_empty()).then(|| self.glyph(code))
        })
    }

    fn glyph(&self, code: &[u8]) -> (String, f32, bool) {
        let index = unicode_map::code(code);
        let (text, glyph) = match &self.codes {
            Codes::Bytes(table) => (table[usize::from(code[0])].clone(), index),
            Codes::Composite(map, texts) => (texts.get(index).map(String::from), map.glyph(index)),
            Codes::Unicode => (char::from_u32(index).map(String::from), index),
            Codes::Legacy(encoding) => {
                let text = encoding.decode_without_bom_handling(code).0.into_owned();
                return (text, code.len() as f32 / 2.0, false);
            }
        };
        let width = self.widths.get(&glyph);
        // Stray control bytes in the strings of a simple font draw nothing.
        let is_drawn = !matches!(self.codes, Codes::Bytes(_)) || width.is_some_and(|&it| it > 0.0);
        let text = text.unwrap_or_else(|| if is_drawn { UNKNOWN } else { "" }.to_owned());
        (text, width.unwrap_or(&self.default_width) * self.scale, code == b" ")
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
        ("GBpc-EUC", encoding_rs::GBK),
        ("B5", encoding_rs::BIG5),
        ("KSC", encoding_rs::EUC_KR),
        ("UCS2", encoding_rs::UTF_16BE),
        ("UTF16", encoding_rs::UTF_16BE),
        ("UTF8", encoding_rs::UTF_8),
    ];
    if map.starts_with("EUC-") {
        return Codes::Legacy(encoding_rs::EUC_JP);
    }
    if let Some((_, encoding)) = legacy.into_iter().find(|(part, _)| map.contains(part)) {
        return Codes::Legacy(encoding);
    }
    if name(document, font, b"ToUnicode").starts_with(b"Identity") {
        return Codes::Unicode;
    }
    let codes = CodeMap::parse(&stream(document, font, b"Encoding").unwrap_or_default());
    Codes::Composite(codes, own_map(document, font))
}

fn own_map(document: &Document, font: &Dictionary) -> UnicodeMap {
    UnicodeMap::parse(&stream(document, font, b"ToUnicode").unwrap_or_default())
}

pub(super) fn stream(document: &Document, from: &Dictionary, key: &[u8]) -> Option<Vec<u8>> {
    let stream = get(document, from, key)?.as_stream().ok()?;
    stream.get_plain_content_with_limit(MAX_FONT_STREAM_BYTES).ok()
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

fn simple_codes(document: &Document, font: &Dictionary) -> Vec<Option<String>> {
    let table = |map: &Encoding<'_>| -> Vec<Option<String>> {
        let text = |code| map.bytes_to_string(&[code]).ok().filter(|text| !text.is_empty());
        (0..=u8::MAX).map(text).collect()
    };
    // lopdf gives up on a whole encoding at one unknown glyph name, so names are applied here.
    let custom = tree::dictionary(document, font, b"Encoding");
    let base = match custom {
        Some(custom) => name(document, custom, b"BaseEncoding"),
        None => name(document, font, b"Encoding"),
    };
    let mut plain = dictionary! { "Type" => "Font" };
    let mut named = Vec::new();
    if base.ends_with(b"Encoding") {
        plain.set("Encoding", Object::Name(base.to_vec()));
    } else {
        named = glyph_names::built_in(document, font).unwrap_or_default();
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
    codes.resize(256, None);
    for (code, glyph) in named.into_iter().filter(|(code, _)| *code < 256).take(512) {
        if let Some(text) = glyph_names::text(document, &glyph) {
            codes[code] = Some(text);
        }
    }
    // The font's own map is the better word, but it often covers only some codes.
    let map = own_map(document, font);
    for (code, text) in (0..).zip(&mut codes) {
        if let Some(mapped) = map.get(code) {
            *text = Some(mapped.to_owned());
        }
    }
    codes
}
