//! Finds a hook's answer in what it has printed. A shell's start-up files, a version manager or a
//! forgotten `echo` may have put other text before or after it.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use toolyard_core::support::json::parse_with_calls;

/// An object is an answer only if it has one of these. Any other is data that the hook has shown.
const ANSWER_KEYS: [&str; 7] = [
    "hookSpecificOutput",
    "decision",
    "permissionDecision",
    "continue",
    "stopReason",
    "systemMessage",
    "suppressOutput",
];
/// With any other text there, the object is data too, such as a line from a log of decisions.
const DECISIONS: [&str; 6] = ["block", "deny", "approve", "allow", "ask", "continue"];
const FENCE: &str = "```";
/// Each brace that starts no JSON may cost a pass over the rest of the text.
const MAX_BYTES_SEARCHED: usize = 128 << 20;

/// What a hook has printed.
#[derive(Default)]
pub(super) struct Printed {
    pub(super) answers: Vec<Value>,
    /// All the rest.
    pub(super) text: String,
    /// What is wrong, if something looks like an answer but is not JSON.
    pub(super) fault: Option<String>,
}

impl Printed {
    /// With `is_a_note`, the text is meant for the model, and may well quote an answer as an example.
    pub(super) fn split(stdout: &str, is_a_note: bool) -> Self {
        let mut printed = Self::default();
        let mut rest = stdout.trim_start_matches('\u{feff}');
        let mut searched = 0;
        let mut fences = 0;
        // A fence that is never closed quotes nothing.
        let from_last_fence = rest.len() - rest.rfind(FENCE).unwrap_or(0);
        // The text from the first brace that starts no JSON, without the objects and quotes in it.
        let mut unreadable = String::new();
        let mut first_error = None;
        while let Some(start) = rest.find('{').filter(|_| searched < MAX_BYTES_SEARCHED) {
            let (before, from_brace) = rest.split_at(start);
            printed.text += before;
            if first_error.is_some() {
                unreadable += before;
            }
            fences += before.matches(FENCE).count();

            let mut unread = from_brace.as_bytes();
            let skipped = skip_value(&mut unread);
            let length = from_brace.len() - unread.len();
            searched += length;
            let (found, after) = from_brace.split_at(if skipped.is_ok() { length } else { 1 });
            rest = after;

            let is_fenced = fences % 2 == 1 && after.len() >= from_last_fence;
            if is_a_note && (is_fenced || before.ends_with('`')) {
                printed.text += found;
                continue;
            }
            match skipped.and_then(|()| parse_with_calls(found)) {
                Ok(object) if is_an_answer(&object) => printed.answers.push(object),
                Ok(_) => printed.text += found,
                Err(error) => {
                    printed.text += found;
                    unreadable += found;
                    first_error.get_or_insert(error);
                }
            }
        }
        printed.text += rest;
        printed.text = printed.text.trim().to_owned();
        if printed.text == "{}" {
            printed.text.clear();
            printed.answers.push(Value::Object(Default::default()));
        }

        unreadable += rest;
        let is_meant_as_answer =
            names_an_answers_key(&unreadable) || (!is_a_note && printed.text.starts_with('{'));
        if let Some(error) = first_error.filter(|_| is_meant_as_answer) {
            printed.fault = Some(format!("printed something that is not valid JSON: {error}"));
        }
        printed
    }

    /// Whether there is one answer, and nothing else.
    pub(super) fn is_clean(&self) -> bool {
        self.answers.len() == 1 && self.text.is_empty()
    }
}

fn is_an_answer(object: &Value) -> bool {
    let counts = |key: &str| match object.get(key) {
        Some(Value::String(word)) if key == "decision" => DECISIONS.contains(&word.as_str()),
        other => other.is_some(),
    };
    ANSWER_KEYS.into_iter().any(counts)
}

fn names_an_answers_key(text: &str) -> bool {
    let is_named =
        |key: &&str| text.contains(&format!("\"{key}\":")) || text.contains(&format!("'{key}':"));
    ANSWER_KEYS.iter().any(is_named)
}

/// Moves past one JSON value, or up to the fault in it.
fn skip_value(unread: &mut &[u8]) -> serde_json::Result<()> {
    IgnoredAny::deserialize(&mut serde_json::Deserializer::from_reader(unread)).map(drop)
}
