mod anthropic;
pub(crate) mod gemini;
mod openai;
pub(crate) mod protocol;
pub(crate) mod responses;
#[cfg(test)]
mod tests;

use serde_json::{Map, Value, json};

use self::protocol::Protocol;
use crate::{Block, CallResult, Message, ToolCall};

/// The argument text given to a call that was cut off. It is not valid JSON, so the pipeline
/// refuses the call. Empty text would not do: it is read as `{}`, and the call would run.
pub const CUT_OFF_ARGUMENTS: &str = "{";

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
    /// OpenAI Responses. A free-form call's text becomes the input `{"patch": TEXT}` for the tool
    /// `apply_patch`, and `{"input": TEXT}` for any other.
    #[serde(rename = "openai-responses")]
    OpenAiResponses,
}

/// Either a dialect's name is unknown, or a message does not have its dialect's shape.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DialectError(String);

impl Dialect {
    const ALL: [Self; 5] =
        [Self::Anthropic, Self::OpenAi, Self::OpenAiStrict, Self::OpenAiResponses, Self::Gemini];

    /// Reads the calls in an assistant message of this API, and ignores its other content.
    ///
    /// For Anthropic, `message` may also be a bare array of blocks. For Responses, give the
    /// response or its array `output`.
    ///
    /// Argument text that is not a JSON object stays a string, and the pipeline refuses that call.
    /// It also refuses a Responses call whose item is marked `incomplete`.
    ///
    /// # Errors
    ///
    /// If the message does not have this dialect's shape, or a call lacks its name or a required id.
    pub fn read_calls(self, message: &Value) -> Result<Vec<ToolCall>, DialectError> {
        let calls = match self.protocol() {
            Protocol::Anthropic => anthropic::read_calls(message),
            Protocol::Chat => openai::read_calls(message),
            Protocol::Responses => responses::read_calls(message),
            Protocol::Gemini => gemini::read_calls(message),
        };
        calls.map_err(DialectError)
    }

    /// The messages that answer a turn: its results in order, then the notices.
    ///
    /// That is one user message for Anthropic and Gemini. For Chat Completions it is a `tool`
    /// message for each result, then a user message if there are images or notices. For Responses
    /// it is an item for each result, then a user message if there are notices.
    pub fn write_results(self, results: &[CallResult], notices: &[String]) -> Vec<Value> {
        let notices = notices.iter().filter(|notice| !notice.trim().is_empty());
        let notices: Vec<_> = notices.map(Block::text).collect();
        let as_message = || Message::of_results(results, notices.clone());
        match self.protocol() {
            Protocol::Anthropic => vec![json!(as_message())],
            Protocol::Chat => as_message().to_openai(),
            Protocol::Responses => responses::write_results(results, &notices),
            Protocol::Gemini => vec![gemini::write_results(results, &notices)],
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::OpenAi => "openai",
            Self::OpenAiStrict => "openai-strict",
            Self::OpenAiResponses => "openai-responses",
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
        for dialect in Self::ALL {
            if dialect.name().eq_ignore_ascii_case(name) {
                return Ok(dialect);
            }
        }
        let known = Self::ALL.map(Self::name).join(", ");
        Err(DialectError(format!("{name:?} is not a dialect; use one of {known}")))
    }
}

impl ToolCall {
    /// A call whose arguments came as text. A JSON object is parsed, blank text becomes `{}`, and
    /// anything else is kept as a string.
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
    match serde_json::from_str(text) {
        Ok(object) => Value::Object(object),
        Err(_) => text.into(),
    }
}

/// Reads a field that must be a non-empty string. The error refers to the object as `place`.
fn required<'a>(object: &'a Value, field: &str, place: &str) -> Result<&'a str, String> {
    let text = object[field].as_str().filter(|text| !text.is_empty());
    text.ok_or_else(|| format!("{place} needs `{field}`, as a string that is not empty"))
}

/// An object's fields, apart from the `known` ones.
pub fn other_fields(object: &Value, known: &[&str]) -> Map<String, Value> {
    let mut others = Map::new();
    if let Value::Object(fields) = object {
        for (name, value) in fields {
            if !known.contains(&name.as_str()) {
                others.insert(name.clone(), value.clone());
            }
        }
    }
    others
}

/// A result as text, for an API whose results cannot hold media. Each image or document becomes a
/// line which says that it follows the results.
pub fn result_text(content: &[Block]) -> String {
    content.iter().map(result_line).collect::<Vec<_>>().join("\n")
}

/// One block of a result as text, for an API that has no other place for it.
pub fn result_line(block: &Block) -> String {
    match block {
        Block::Text { text, .. } => text.clone(),
        _ if block.as_media().is_some() => format!("[The {} follows the results.]", block.kind()),
        // Anthropic loads a deferred tool from this block. With the other APIs the tool is added
        // to the definitions, so the model only needs to hear that it is there.
        Block::Other(reference) if block.kind() == "tool_reference" => {
            format!("Ready to call: {}", reference["tool_name"].as_str().unwrap_or_default())
        }
        _ => json!(block).to_string(),
    }
}

/// Joins OpenAI's parts into one string if they are all text, and otherwise keeps the list. Every
/// server accepts a string, but only some accept a list of parts.
fn text_or_parts(parts: Vec<Value>, separator: &str) -> Value {
    let texts: Option<Vec<_>> = parts.iter().map(|part| part["text"].as_str()).collect();
    match texts {
        Some(texts) => texts.join(separator).into(),
        None => parts.into(),
    }
}

/// An image or a document as a `data:` URL.
fn data_url(block: &Block) -> Option<String> {
    let (media_type, data) = block.as_media()?;
    Some(format!("data:{media_type};base64,{data}"))
}
