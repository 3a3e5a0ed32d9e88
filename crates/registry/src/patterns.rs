//! The regular expressions in an MCP server's schemas.
//!
//! A server writes them in its own language's dialect, and checks its input itself. So we check
//! only where the dialects agree: a plain pattern, and mostly against ASCII. Model APIs are sent
//! only plain patterns too, because they refuse a whole request for one that they cannot read.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};
use serde_json::{Map, Value, json};

use crate::schema;
use crate::validator::Pattern;

type Fields = Map<String, Value>;

/// Bounds the time that one check takes for each character.
const MAX_COMPILED_BYTES: usize = 256 << 10;
const MAX_QUOTED: usize = 400;

/// The syntax that means the same in JavaScript, Python, Go and Rust.
static COMMON_SYNTAX: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let escape = r"\\(?:[dDwWsStnr]|x[0-7][0-9a-fA-F]|[[:punct:]&&[^<>]])";
    let class =
        format!(r"\[(?:\^(?:{escape}|[^\\\[\]])|{escape}|[^\\\[\]^])(?:{escape}|[^\\\[\]])*\]");
    let count = r"\{[0-9]+(?:,[0-9]*)?\}";
    let group = r"\(\?:|\(";
    Regex::new(&format!(r"^(?:{escape}|\\[bB]|{class}|{count}|{group}|[^\\\[\]{{}}(])*$")).ok()
});

/// The pattern, if every dialect reads it alike. It runs in linear time.
fn plain(pattern: &str) -> Option<Regex> {
    let has_flags = pattern.replace("(?:", "").replace(r"\(", "").contains("(?");
    let has_set_operator = ["&&", "--", "~~"].iter().any(|operator| pattern.contains(operator));
    if has_flags || has_set_operator || !COMMON_SYNTAX.as_ref()?.is_match(pattern.as_bytes()) {
        return None;
    }
    if !jsonschema_regex::is_valid_ecma_regex(pattern) {
        return None;
    }
    RegexBuilder::new(pattern).unicode(false).size_limit(MAX_COMPILED_BYTES).build().ok()
}

/// Reads a `pattern` so that it refuses only what every dialect refuses.
pub(crate) fn lenient(source: &str) -> Result<Pattern, String> {
    let regex = plain(source);
    let matches = move |text: &str| {
        let Some(regex) = &regex else { return Some(true) };
        Some(!dialects_agree(regex.as_str(), text) || regex.is_match(text.as_bytes()))
    };
    Ok(Pattern::new(source, Box::new(matches)))
}

/// Whether a plain pattern gives the same verdict on this text in every dialect.
fn dialects_agree(pattern: &str, text: &str) -> bool {
    // In Python, `$` also matches before a last line break.
    if text.ends_with('\n') {
        return false;
    }
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t' | b'\n')) {
        return true;
    }
    // Dialects differ over which other characters these take, and how many at a time.
    let pattern = pattern.replace(r"\\", "_").replace(r"\.", "_");
    let wide = [".", "[^", r"\d", r"\D", r"\w", r"\W", r"\s", r"\S", r"\b", r"\B"];
    pattern.is_ascii() && !wide.iter().any(|syntax| pattern.contains(syntax))
}

/// The schema for a model's API. A pattern that is not plain moves into the description.
pub(crate) fn for_model(schema: &mut Value) {
    schema::each_subschema(schema, &mut |fields| {
        remove_odd_name_patterns(fields);
        if let Some(Value::String(pattern)) = remove_odd_pattern(fields)
            && pattern.len() <= MAX_QUOTED
        {
            let own = fields.get("description").and_then(Value::as_str).unwrap_or_default();
            let description = format!("{own}\nPattern: {pattern}");
            fields.insert("description".into(), description.trim_start().into());
        }
    });
}

/// The schema that input is checked against. It accepts whatever the original does in any dialect.
pub(crate) fn for_checking(original: &Value) -> Value {
    let mut loose = original.clone();
    if !has_pattern(original, original) {
        return loose;
    }
    schema::each_subschema(&mut loose, &mut |fields| loosen(fields, original));
    schema::each_subschema(&mut loose, &mut |fields| {
        remove_odd_pattern(fields);
        remove_odd_name_patterns(fields);
        let is_closed = fields.contains_key("additionalProperties");
        if is_closed && let Some(Value::Object(patterns)) = fields.get_mut("patternProperties") {
            // Some dialect may match a name that is not printable ASCII.
            patterns.insert("[^ -~]".into(), json!({}));
        }
    });
    let root = loose.clone();
    schema::each_subschema(&mut loose, &mut |fields| {
        let reference = json!({"$ref": fields.get("$ref")});
        let was_found = schema::target(original, &reference).is_some();
        if was_found && schema::target(&root, &reference).is_none() {
            fields.remove("$ref");
        }
    });
    loose
}

/// A pattern that is not checked counts as a match. This removes the keywords that would refuse
/// input because of such a match.
fn loosen(fields: &mut Fields, root: &Value) {
    let depends = |fields: &Fields, keyword: &str| {
        fields.get(keyword).is_some_and(|inner| has_pattern(root, inner))
    };
    if depends(fields, "not") {
        fields.remove("not");
    }
    if depends(fields, "if") {
        fields.retain(|keyword, _| !["if", "then", "else"].contains(&keyword.as_str()));
    }
    if depends(fields, "contains") {
        fields.remove("maxContains");
    }
    if depends(fields, "oneOf") {
        let choices = json!({"anyOf": fields.remove("oneOf")});
        if let Value::Array(all) = fields.entry("allOf").or_insert_with(|| json!([])) {
            all.push(choices);
        }
    }
    // These depend on what the removed keywords would have covered.
    fields.remove("unevaluatedProperties");
    fields.remove("unevaluatedItems");
}

fn remove_odd_pattern(fields: &mut Fields) -> Option<Value> {
    let is_plain = fields.get("pattern")?.as_str().and_then(plain).is_some();
    if is_plain { None } else { fields.remove("pattern") }
}

fn remove_odd_name_patterns(fields: &mut Fields) {
    let Some(Value::Object(patterns)) = fields.get_mut("patternProperties") else { return };
    let count = patterns.len();
    patterns.retain(|pattern, _| {
        // The validator compiles these itself, within limits of its own.
        plain(pattern).is_some() && Pattern::javascript(pattern).is_ok()
    });
    if patterns.len() < count {
        // The names that they matched would count as additional.
        fields.remove("additionalProperties");
        fields.remove("unevaluatedProperties");
    }
}

/// Whether there may be a pattern in `schema`, or in what it refers to.
fn has_pattern(root: &Value, schema: &Value) -> bool {
    let mut pending = vec![schema];
    let mut followed = HashSet::new();
    while let Some(value) = pending.pop() {
        if value["pattern"].is_string() || value["patternProperties"].is_object() {
            return true;
        }
        if let Some(reference) = value["$ref"].as_str()
            && followed.insert(reference)
        {
            // A reference by name could lead anywhere.
            pending.push(schema::target(root, value).unwrap_or(root));
        }
        match value {
            Value::Object(fields) => pending.extend(fields.values()),
            Value::Array(items) => pending.extend(items),
            _ => {}
        }
    }
    false
}
