//! Reads JSON that may hold half a surrogate pair.
//!
//! JSON writes a character such as an emoji as two escapes, `\ud83d\ude00`. A program in JavaScript
//! or Python that cuts a text can leave one of them alone. serde_json then refuses the whole
//! message, although only one string in it is damaged.

use std::ops::Range;

use serde_json::{Map, Value};

use super::random_id;

const ESCAPE_LEN: usize = r"\ud83d".len();
/// Where the models' APIs, MCP and hooks put the arguments of a call.
const ARGUMENT_FIELDS: [&str; 5] = ["input", "arguments", "args", "partial_json", "updatedInput"];

/// Parses JSON that is only read. Half a pair becomes U+FFFD.
///
/// # Errors
///
/// If the bytes have any other fault.
pub fn parse(json: impl AsRef<[u8]>) -> serde_json::Result<Value> {
    let json = json.as_ref();
    serde_json::from_slice(json)
        .or_else(|_| serde_json::from_slice(&replace_halves(json, |_| "\u{fffd}".to_owned())))
}

/// Like [`parse`], for a message that may hold tool calls.
///
/// A call must not run with a character that its sender never wrote. So arguments that hold half a
/// pair become JSON text with the escape still in it, which the pipeline refuses.
///
/// # Errors
///
/// If the bytes have any other fault.
pub fn parse_with_calls(json: impl AsRef<[u8]>) -> serde_json::Result<Value> {
    let json = json.as_ref();
    serde_json::from_slice(json).or_else(|_| {
        let mut message = parse(json)?;
        // No Rust string can hold a half. In a second copy, a random mark stands for its `\u`.
        let mark = random_id();
        let marked = replace_halves(json, |escape| escape.replace(r"\u", &mark));
        restore_arguments(&mut message, &serde_json::from_slice(&marked)?, &mark);
        Ok(message)
    })
}

/// The escape of the first half in `json` that has no partner.
pub fn first_half(json: &str) -> Option<&str> {
    json.get(halves(json.as_bytes()).next()?)
}

/// Where a string in `json` ends with the first half of a pair, as a piece of a stream may.
pub fn trailing_half(json: &str) -> Option<Range<usize>> {
    let json = json.as_bytes();
    halves(json).find(|half| {
        half_at(json, half.start) == Some(Half::First) && json.get(half.end) == Some(&b'"')
    })
}

/// Where a string in `json` starts with the second half of a pair.
pub fn leading_half(json: &str) -> Option<Range<usize>> {
    let json = json.as_bytes();
    halves(json).find(|half| {
        let before = &json[..half.start];
        let starts_string = before.ends_with(b"\"") && !before.ends_with(b"\\\"");
        half_at(json, half.start) == Some(Half::Second) && starts_string
    })
}

#[derive(PartialEq)]
enum Half {
    First,
    Second,
}

fn half_at(json: &[u8], at: usize) -> Option<Half> {
    let digits = json.get(at..at + ESCAPE_LEN)?.strip_prefix(br"\u")?;
    match u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()? {
        0xd800..=0xdbff => Some(Half::First),
        0xdc00..=0xdfff => Some(Half::Second),
        _ => None,
    }
}

/// The places of the escapes that have no partner.
fn halves(json: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let start = at + memchr::memchr(b'\\', json.get(at..)?)?;
            let end = start + ESCAPE_LEN;
            match half_at(json, start) {
                // This also steps over the second backslash of `\\`.
                None => at = start + 2,
                Some(Half::First) if half_at(json, end) == Some(Half::Second) => {
                    at = end + ESCAPE_LEN;
                }
                Some(_) => {
                    at = end;
                    return Some(start..end);
                }
            }
        }
    })
}

fn replace_halves(json: &[u8], replacement: impl Fn(&str) -> String) -> Vec<u8> {
    let mut replaced = Vec::with_capacity(json.len());
    let mut copied = 0;
    for half in halves(json) {
        replaced.extend_from_slice(&json[copied..half.start]);
        copied = half.end;
        replaced.extend(replacement(&String::from_utf8_lossy(&json[half])).into_bytes());
    }
    replaced.extend_from_slice(&json[copied..]);
    replaced
}

/// Finds the arguments in which `message` differs from its `marked` copy, and puts their halves back.
fn restore_arguments(message: &mut Value, marked: &Value, mark: &str) {
    match message {
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                restore_arguments(item, &marked[index], mark);
            }
        }
        Value::Object(fields) => restore_fields(fields, marked, mark),
        _ => {}
    }
}

fn restore_fields(fields: &mut Map<String, Value>, marked: &Value, mark: &str) {
    // A free-form call's input is not JSON, so an escape in it would pass for plain text.
    if marked["type"] == "custom_tool_call" && fields.get("input") != marked.get("input") {
        fields.remove("input");
        fields.insert("arguments".into(), marked["input"].to_string().replace(mark, r"\u").into());
        return;
    }
    for (name, field) in fields {
        let Some(marked) = marked.get(name) else { continue };
        if !ARGUMENT_FIELDS.contains(&name.as_str()) {
            restore_arguments(field, marked, mark);
        } else if field != marked {
            let text = marked.as_str().map_or_else(|| marked.to_string(), str::to_owned);
            *field = text.replace(mark, r"\u").into();
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_half_without_its_partner_is_replaced() {
        for (json, expected) in [
            (r#""a\ud83d""#, "a\u{fffd}"),
            (r#""\uDE00\uD83D\n""#, "\u{fffd}\u{fffd}\n"),
            (r#""\ud83d\ud83d\ude00\ude00""#, "\u{fffd}😀\u{fffd}"),
            (r#""\\ud83d\ude00 \u00e9""#, "\\ud83d\u{fffd} é"),
        ] {
            assert_eq!(parse(json).unwrap(), expected, "{json}");
        }
        for broken in [r#""\ud83d"#, r#""\ud8""#, r#"["\ud83d", \"#, r#"["\ud83d"] x"#] {
            assert!(parse(broken).is_err() && parse_with_calls(broken).is_err(), "{broken}");
        }
    }

    #[test]
    fn arguments_keep_their_half_and_their_neighbours_are_untouched() {
        let message = r#"[{"text": "\ud83d"}, {"input": {"a": ["\ud83d"]}}, {"args": {"\udc00": 1}},
            {"arguments": "{\"a\":\"\ud83d\"}"}, {"input": {"a": "\ufffd"}}]"#;
        let expected = json!([
            {"text": "\u{fffd}"},
            {"input": r#"{"a":["\ud83d"]}"#},
            {"args": r#"{"\udc00":1}"#},
            {"arguments": r#"{"a":"\ud83d"}"#},
            {"input": {"a": "\u{fffd}"}},
        ]);
        assert_eq!(parse_with_calls(message).unwrap(), expected);
    }
}
