//! What people have added to a page: the values of a form's fields, and comments.
//!
//! These are stored as data. A picture of them is optional, and is often empty or out of date.

use lopdf::{Dictionary, Document, Object, decode_text_string};

use super::tree::{self, elements, get, inherited, items};

/// Bits of an annotation's flags, and of a field's.
const HIDDEN: i64 = 1 << 1;
const PASSWORD: i64 = 1 << 13;
const MAX_VALUE_BYTES: usize = 1 << 20;

pub(super) fn is_hidden(document: &Document, annotation: &Dictionary) -> bool {
    has_flag(get(document, annotation, b"F"), HIDDEN)
}

/// A line that gives the annotation's text, if it has any.
pub(super) fn describe(document: &Document, annotation: &Dictionary) -> Option<String> {
    match get(document, annotation, b"Subtype")?.as_name().ok()? {
        b"Widget" => {
            let value = value(document, annotation)?;
            // The first is the name for people, which not every field has.
            let names = [&b"TU"[..], b"T"].map(|key| inherited(document, annotation, key));
            let name = names.into_iter().flatten().find_map(|name| text(document, name));
            Some(format!("[Form field \"{}\": {value}]", name.unwrap_or_default()))
        }
        b"FreeText" if annotation.has(b"AP") => None,
        // A link's text only describes it, and a pop-up repeats its comment.
        b"Link" | b"Popup" => None,
        _ => {
            Some(format!("[Comment: {}]", text(document, get(document, annotation, b"Contents")?)?))
        }
    }
}

/// Whether the form says that the pictures of its fields must be made anew.
pub(super) fn has_stale_pictures(document: &Document) -> bool {
    let form = document.catalog().ok().and_then(|it| tree::dictionary(document, it, b"AcroForm"));
    form.and_then(|form| get(document, form, b"NeedAppearances")) == Some(&Object::Boolean(true))
}

fn value(document: &Document, widget: &Dictionary) -> Option<String> {
    let value = inherited(document, widget, b"V");
    match inherited(document, widget, b"FT")?.as_name().ok()? {
        b"Tx" if has_flag(inherited(document, widget, b"Ff"), PASSWORD) => None,
        b"Tx" => text(document, value?),
        b"Ch" => {
            let chosen = match value? {
                several @ Object::Array(_) => elements(document, several),
                one => vec![one],
            };
            let shown = |choice| text(document, label(document, widget, choice).unwrap_or(choice));
            let labels: Vec<_> = chosen.into_iter().take(100).filter_map(shown).collect();
            (!labels.is_empty()).then(|| labels.join(", "))
        }
        b"Btn" => {
            // Radio buttons share one value, and each has a state of its own.
            let state = get(document, widget, b"AS").or(value)?.as_name().ok()?;
            (state != b"Off").then(|| format!("checked ({})", String::from_utf8_lossy(state)))
        }
        _ => None,
    }
}

/// An option may be a pair: what is stored, and what a person sees.
fn label<'a>(
    document: &'a Document,
    widget: &'a Dictionary,
    choice: &Object,
) -> Option<&'a Object> {
    let mut options = items(document, widget, b"Opt");
    if options.is_empty() {
        options = items(document, tree::dictionary(document, widget, b"Parent")?, b"Opt");
    }
    options.into_iter().find_map(|option| match elements(document, option)[..] {
        [stored, seen] if stored.as_str().ok() == choice.as_str().ok() => Some(seen),
        _ => None,
    })
}

/// `None` if it is blank. A long value may be stored as a stream.
fn text(document: &Document, value: &Object) -> Option<String> {
    let text = match document.dereference(value).ok()?.1 {
        Object::Stream(stream) => {
            let bytes = stream.get_plain_content_with_limit(MAX_VALUE_BYTES).ok()?;
            decode_text_string(&Object::string_literal(bytes))
        }
        string => decode_text_string(string),
    };
    let text = text.ok()?.trim().replace("\r\n", "\n").replace('\r', "\n");
    (!text.is_empty()).then_some(text)
}

fn has_flag(flags: Option<&Object>, flag: i64) -> bool {
    flags.and_then(|flags| flags.as_i64().ok()).is_some_and(|flags| flags & flag != 0)
}
