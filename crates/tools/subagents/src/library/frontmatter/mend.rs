//! Turning what people write into YAML, without losing a setting or moving a line.

use std::collections::HashMap;

use serde_json::Value;

use super::keys::{self, plain};

/// Who speaks in a description's example.
const SPEAKERS: &[&str] =
    &["user", "assistant", "human", "claude", "commentary", "context", "agent"];
/// The fields of a workflow, which prose never goes on past either.
const WORKFLOW_FIELDS: &[&str] = &["steps", "version"];

/// Puts quotes round top-level prose, with its continuation, and round a lone `*`.
pub(super) fn quote_prose(yaml: &str) -> String {
    let mut lines = yaml.lines().peekable();
    let mut quoted = String::new();
    while let Some(line) = lines.next() {
        let Some((key, value)) = field(line).filter(|(key, value)| is_bare_text(key, value)) else {
            quoted.extend([line, "\n"]);
            continue;
        };
        let mut parts = vec![value];
        let unindented = if value == "*" { 0 } else { lines_of_prose(lines.clone()) };
        parts.extend(lines.by_ref().take(unindented).map(str::trim));
        while let Some(more) = lines.next_if(|it| it.is_empty() || it.starts_with([' ', '\t'])) {
            parts.push(more.trim());
        }
        let text = parts.join(" ");
        let is_yaml =
            text.starts_with(['"', '\'']) && serde_saphyr::from_str::<String>(&text).is_ok();
        let text = if is_yaml { text } else { Value::from(text.trim()).to_string() };
        quoted += &format!("{key}: {text}{}", "\n".repeat(parts.len()));
    }
    quoted
}

/// The key and the value of a line that starts a top-level field.
fn field(line: &str) -> Option<(&str, &str)> {
    if line.starts_with(|c: char| c.is_whitespace() || "#-[]{}".contains(c)) {
        return None;
    }
    line.split_once(':').map(|(key, value)| (key, value.trim()))
}

/// How many lines prose goes on for although they are not indented, as pasted `<example>` blocks
/// do: up to the last that is dialogue or cannot be YAML.
fn lines_of_prose<'a>(lines: impl Iterator<Item = &'a str>) -> usize {
    let ends_prose = |key: &str| {
        keys::is_setting(key) || keys::is_prose(key) || WORKFLOW_FIELDS.contains(&&*plain(key))
    };
    let mut count = 0;
    for (number, line) in (1..).zip(lines) {
        if line.is_empty() || line.starts_with([' ', '\t', '#', '-', ']', '}']) {
            continue;
        }
        match line.split_once(':') {
            Some((key, value)) if is_dialogue(key, value) => count = number,
            Some((key, _)) if ends_prose(key) => break,
            Some((key, _)) if keys::may_restrict(key) && !key.contains(' ') => break,
            Some((key, _)) if plain(key).chars().all(char::is_alphanumeric) => {}
            Some(_) => count = number,
            None => {
                // A setting that lacks its colon is an error to report, and not prose.
                let word = line.split([' ', '=']).next().unwrap_or_default();
                let is_everyday = SPEAKERS.contains(&word) && line.split_whitespace().count() > 2;
                if ends_prose(word) && !word.starts_with(char::is_uppercase) && !is_everyday {
                    break;
                }
                count = number;
            }
        }
    }
    count
}

/// `Context: the user has written code` is dialogue, and `context: fork` is a setting.
fn is_dialogue(key: &str, value: &str) -> bool {
    let before_comment = value.split(" #").next().unwrap_or(value);
    let is_one_word = before_comment.split_whitespace().count() == 1;
    let is_heading = key == "Context" && !value.to_lowercase().contains("fork");
    is_heading || SPEAKERS.contains(&&*plain(key)) && !(keys::is_setting(key) && is_one_word)
}

fn is_bare_text(key: &str, value: &str) -> bool {
    let indicator = value.split_whitespace().next().unwrap_or_default();
    let is_block = indicator.starts_with(['|', '>']) && indicator.len() <= 3;
    value == "*" || keys::is_prose(key) && !is_block
}

/// Blanks what must not spoil a file: fields that only describe it, and a field that is given again.
/// The later one counts, unless the two are restrictions and differ, which is left as an error.
pub(super) fn drop_unread(yaml: &str) -> String {
    let mut fields: Vec<Vec<&str>> = Vec::new();
    for line in yaml.lines() {
        // A line that is neither a field nor a part of one stands alone, and is reported.
        let goes_on = line.is_empty() || line.starts_with([' ', '\t', '#', '-', ']', '}']);
        match fields.last_mut() {
            Some(lines) if goes_on => lines.push(line),
            _ => fields.push(vec![line]),
        }
    }
    let mut later: HashMap<String, String> = HashMap::new();
    for lines in fields.iter_mut().rev() {
        let Some((key, value)) = lines.first().and_then(|first| field(first)) else { continue };
        let text = lines.join("\n").trim().to_owned();
        let is_replaced = match later.get(&plain(key)) {
            Some(other) => *other == text || !keys::may_restrict(key),
            None => false,
        };
        later.entry(plain(key)).or_insert(text);
        // An anchor may be used by a setting.
        let is_unread =
            keys::is_descriptive(key) && !keys::is_prose(key) && !value.starts_with('&');
        let hides_a_setting = !value.is_empty()
            && !value.starts_with(['|', '>', '{'])
            && lines[1..].iter().filter_map(|it| field(it.trim())).any(|it| keys::is_setting(it.0));
        if (is_replaced || is_unread) && !hides_a_setting {
            lines.fill("");
        }
    }
    fields.concat().join("\n") + "\n"
}
