mod anthropic;
mod gemini;
mod openai;
#[cfg(test)]
mod tests;

use serde_json::{Map, Value, json};

use crate::{Block, CallResult, Message, Role, ToolCall};

/// The shape that one API gives to tool definitions, calls and results.
///
/// ```
/// use serde_json::json;
/// use toolyard_core::Dialect;
///
/// let function = json!({"name": "Read", "arguments": r#"{"file_path":"a.txt"}"#});
/// let message = json!({"role": "assistant", "tool_calls": [{"id": "1", "function": function}]});
///
/// let calls = "openai".parse::<Dialect>()?.read_calls(&message)?;
/// assert_eq!(calls[0].input, json!({"file_path": "a.txt"}));
/// # Ok::<(), toolyard_core::DialectError>(())
/// ```
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, Default, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Dialect {
    /// Anthropic Messages.
    #[default]
    Anthropic,
    /// OpenAI Chat Completions, and the servers that copy it.
    #[serde(rename = "openai")]
    OpenAi,
    /// OpenAI Chat Completions with strict schemas.
    #[serde(rename = "openai-strict")]
    OpenAiStrict,
    /// Gemini function calling.
    Gemini,
}

/// A name that is no dialect's, or a message that is not in the dialect.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DialectError(String);

impl Dialect {
    const ALL: [Self; 4] = [Self::Anthropic, Self::OpenAi, Self::OpenAiStrict, Self::Gemini];

    /// The calls in an assistant message of this API; for Anthropic, also in a bare array of
    /// blocks. Other content is ignored, but a malformed call is an error.
    ///
    /// Argument text that is not a JSON object stays a string, for the pipeline to refuse.
    pub fn read_calls(self, message: &Value) -> Result<Vec<ToolCall>, DialectError> {
        match self {
            Self::Anthropic => anthropic::read_calls(message),
            Self::OpenAi | Self::OpenAiStrict => openai::read_calls(message),
            Self::Gemini => gemini::read_calls(message),
        }
        .map_err(DialectError)
    }

    /// The messages that answer a turn: its results in order, then the notices.
    ///
    /// That is one user message for Anthropic and Gemini. For OpenAI it is a `tool` message for
    /// each result, then a user message if there are images or notices.
    pub fn write_results(self, results: &[CallResult], notices: &[String]) -> Vec<Value> {
        let notices = notices.iter().filter(|notice| !notice.trim().is_empty());
        if self == Self::Gemini {
            return vec![gemini::write_results(results, notices)];
        }
        let blocks = results.iter().map(CallResult::to_block).chain(notices.map(Block::text));
        let message = Message::new(Role::User, blocks.collect());
        if self == Self::Anthropic { vec![json!(message)] } else { message.to_openai() }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::OpenAi => "openai",
            Self::OpenAiStrict => "openai-strict",
            Self::Gemini => "gemini",
        }
    }
}

impl std::fmt::Display for Dialect {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}

impl std::str::FromStr for Dialect {
    type Err = DialectError;

    fn from_str(name: &str) -> Result<Self, DialectError> {
        Self::ALL.into_iter().find(|each| each.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let known = Self::ALL.map(Self::name).join(", ");
            DialectError(format!("{name:?} is not a dialect; use one of {known}"))
        })
    }
}

impl ToolCall {
    /// A call from streamed argument text, which stays a string unless it is a JSON object. No
    /// text means `{}`.
    pub fn from_text(id: impl Into<String>, name: impl Into<String>, arguments: &str) -> Self {
        Self::new(id, name, parse_arguments(arguments))
    }

    /// The input as an object, which is all that APIs accept in a history. Anything else, such as
    /// cut-off JSON, is wrapped as `{"invalid_arguments": …}`.
    pub fn input_for_history(&self) -> Value {
        let input = match &self.input {
            Value::String(text) => parse_arguments(text),
            Value::Null => Map::new().into(),
            other => other.clone(),
        };
        if input.is_object() { input } else { json!({"invalid_arguments": input}) }
    }
}

fn parse_arguments(text: &str) -> Value {
    if text.trim().is_empty() {
        return Map::new().into();
    }
    serde_json::from_str(text).map_or_else(|_| text.into(), Value::Object)
}

/// A field that a call cannot do without. `place` names the call in the error.
fn required<'a>(object: &'a Value, field: &str, place: &str) -> Result<&'a str, String> {
    let text = object[field].as_str().filter(|text| !text.is_empty());
    text.ok_or_else(|| format!("{place} needs `{field}`, as a string that is not empty"))
}

/// An object's fields, apart from the `known` ones.
fn other_fields(object: &Value, known: &[&str]) -> Map<String, Value> {
    let others = object.as_object().into_iter().flatten();
    let others = others.filter(|(key, _)| !known.contains(&key.as_str()));
    others.map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// A result for an API that takes only text there, and sends media after it.
fn result_text(content: &[Block]) -> String {
    let line = |block: &Block| match (block.as_text(), block) {
        (Some(text), _) => text.to_owned(),
        _ if block.as_media().is_some() => format!("[The {} follows the results.]", block.kind()),
        _ => json!(block).to_string(),
    };
    content.iter().map(line).collect::<Vec<_>>().join("\n")
}
