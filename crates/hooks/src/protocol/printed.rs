//! Finds a hook's answer in what it has printed. A shell's start-up files, a version manager or a
//! forgotten `echo` may have put other text before or after it.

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
/// Each brace that starts no JSON may cost a pass over the rest of the text.
const MAX_BYTES_SEARCHED: usize = 128 << 20;

/// What a hook has printed.
#[derive(Default)]
pub(super) struct Printed {
    pub(super) answers: Vec<Value>,
    /// All the rest.
    pub(super) text: String,
}

impl Printed {
    pub(super) fn split(stdout: &str) -> Self {
        let mut printed = Self::default();
        let mut rest = stdout.trim_start_matches('\u{feff}');
        let mut searched = 0;
        while let Some(start) = rest.find('{').filter(|_| searched < MAX_BYTES_SEARCHED) {
            let (before, from_brace) = rest.split_at(start);
            printed.text += before;
            let mut unread = from_brace.as_bytes();
            let is_object = skip_value(&mut unread);
            let length = from_brace.len() - unread.len();
            searched += length;

            let (found, after) = from_brace.split_at(if is_object { length } else { 1 });
            match parse_with_calls(found) {
                Ok(object) if is_an_answer(&object) => printed.answers.push(object),
                _ => printed.text += found,
            }
            rest = after;
        }
        printed.text += rest;
        printed.text = printed.text.trim().to_owned();
        if printed.text == "{}" {
            printed.text.clear();
            printed.answers.push(Value::Object(Default::default()));
        }
        printed
    }

    /// Whether there is one answer, and nothing else.
    pub(super) fn is_clean(&self) -> bool {
        self.answers.len() == 1 && self.text.is_empty()
    }

    /// What is wrong, if the rest looks like an answer but is not JSON.
    pub(super) fn broken_json(&self, takes_plain_text: bool) -> Option<String> {
        let from_brace = &self.text[self.text.find('{')?..];
        let is_meant_as_answer = ANSWER_KEYS.iter().any(|key| {
            from_brace.contains(&format!("\"{key}\":")) || from_brace.contains(&format!("'{key}':"))
        });
        if !is_meant_as_answer && (takes_plain_text || !self.text.starts_with('{')) {
            return None;
        }
        let error = parse_with_calls(from_brace).err()?;
        Some(format!("printed something that is not valid JSON: {error}"))
    }
}

fn is_an_answer(object: &Value) -> bool {
    ANSWER_KEYS.iter().any(|key| object.get(key).is_some())
}

/// Moves past one JSON value, or up to the fault in it. Says whether it was whole.
fn skip_value(unread: &mut &[u8]) -> bool {
    let mut values = serde_json::Deserializer::from_reader(unread).into_iter::<IgnoredAny>();
    matches!(values.next(), Some(Ok(_)))
}
