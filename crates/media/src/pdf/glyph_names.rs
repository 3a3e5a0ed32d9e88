//! The names that an embedded font gives its character codes, and what such names mean.

use lopdf::{Dictionary, Document, Object, dictionary};

use super::font::stream;
use super::tree;

/// TeX's fonts have each bracket and operator in several sizes.
const SIZES: [&str; 6] = ["bigg", "Bigg", "big", "Big", "text", "display"];
/// Names from TeX's fonts that the standard list lacks.
const TEX_NAMES: [(&str, &str); 13] = [
    ("mapsto", "|"), // The bar before an arrow.
    ("negationslash", "\u{338}"),
    ("bardbl", "‖"),
    ("prime", "′"),
    ("epsilon1", "ε"),
    ("rho1", "ϱ"),
    ("lscript", "ℓ"),
    ("angbracketleft", "⟨"),
    ("angbracketright", "⟩"),
    ("floorleft", "⌊"),
    ("floorright", "⌋"),
    ("ceilingleft", "⌈"),
    ("ceilingright", "⌉"),
];

/// The embedded font's own encoding, which is all that much of TeX's output offers.
pub(super) fn built_in(document: &Document, font: &Dictionary) -> Option<Vec<(usize, String)>> {
    let descriptor = tree::dictionary(document, font, b"FontDescriptor")?;
    let program = |key| stream(document, descriptor, key);
    match program(b"FontFile") {
        Some(program) => in_type1(&program),
        None => in_compact_font(&program(b"FontFile3")?),
    }
}

/// Reads lines such as `dup 12 /fi put`.
fn in_type1(program: &[u8]) -> Option<Vec<(usize, String)>> {
    let program = String::from_utf8_lossy(program);
    let entries = program.split("eexec").next()?.split("dup ").filter_map(|entry| {
        let (code, glyph) = entry.split_once(" put")?.0.split_once('/')?;
        Some((code.trim().parse().ok()?, glyph.to_owned()))
    });
    Some(entries.take(256).collect())
}

fn in_compact_font(program: &[u8]) -> Option<Vec<(usize, String)>> {
    let font = ttf_parser::cff::Table::parse(program)?;
    let entries = (0..=u8::MAX).filter_map(|code| {
        Some((usize::from(code), font.glyph_name(font.glyph_index(code)?)?.to_owned()))
    });
    Some(entries.collect())
}

/// Reads names such as `eacute`, `uni20AC`, `f_f_i`, `a.sc` and `summationdisplay`.
pub(super) fn text(document: &Document, glyph: &str) -> Option<String> {
    let part_text = |part: &str| {
        let without_size = || SIZES.iter().find_map(|size| part.strip_suffix(size));
        simple_text(document, part).or_else(|| simple_text(document, without_size()?))
    };
    glyph.split('.').next()?.split('_').take(8).map(part_text).collect()
}

fn simple_text(document: &Document, name: &str) -> Option<String> {
    let hex = name.strip_prefix("uni").or(name.strip_prefix('u')).filter(|hex| hex.len() >= 4);
    if let Some(code) = hex.and_then(|hex| u32::from_str_radix(hex, 16).ok()) {
        return char::from_u32(code).map(String::from);
    }
    if let Some((_, text)) = TEX_NAMES.iter().find(|(known, _)| *known == name) {
        return Some((*text).to_owned());
    }
    // lopdf's list of names is reachable only through a font.
    let encoding = dictionary! { "Differences" => vec![0.into(), Object::from(name)] };
    let font = dictionary! { "Type" => "Font", "Encoding" => encoding };
    let text = font.get_font_encoding(document).ok()?.bytes_to_string(&[0]).ok()?;
    Some(text).filter(|text| !text.is_empty())
}
