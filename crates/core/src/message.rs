//! Messages. They serialise in the shape of Anthropic's API, the richest of the dialects.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::Failure;

const NOTICE_START: &str = "<notice from=\"runtime\">\n";

/// Who a message is from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// The person, and tool results.
    User,
    /// The model.
    Assistant,
}

/// One message of a conversation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// Who it is from.
    pub role: Role,
    /// What it holds.
    #[serde(deserialize_with = "text_or_blocks")]
    pub content: Vec<Block>,
}

impl Message {
    /// A message of any blocks.
    pub fn new(role: Role, content: Vec<Block>) -> Self {
        Self { role, content }
    }

    /// A user's text.
    pub fn user(text: impl Into<String>) -> Self {
        Self::new(Role::User, vec![Block::text(text)])
    }

    /// The text blocks, joined by line breaks.
    pub fn text(&self) -> String {
        Block::join_text(&self.content)
    }

    /// The tool calls.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.content.iter().filter_map(|block| match block {
            Block::ToolUse(call) => Some(call),
            _ => None,
        })
    }
}

/// A model's request to run a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// The id that the result must carry.
    pub id: String,
    /// The tool.
    pub name: String,
    /// The arguments. A string is raw argument text, which the pipeline parses.
    #[serde(default)]
    pub input: Value,
    /// Other fields that the provider sent, and wants back.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

impl ToolCall {
    /// A call with JSON arguments, or with raw argument text given as a string.
    pub fn new(id: impl Into<String>, name: impl Into<String>, input: impl Into<Value>) -> Self {
        Self { id: id.into(), name: name.into(), input: input.into(), extra: Map::new() }
    }
}

/// A call's result as the model gets it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// The id of the call.
    #[serde(rename = "tool_use_id")]
    pub call_id: String,
    /// Whether the call failed.
    #[serde(default)]
    pub is_error: bool,
    /// What the model reads.
    #[serde(default, deserialize_with = "text_or_blocks")]
    pub content: Vec<Block>,
}

impl ToolResult {
    /// A result for the call `call_id`.
    pub fn new(call_id: impl Into<String>, content: Vec<Block>, is_error: bool) -> Self {
        Self { call_id: call_id.into(), is_error, content }
    }
}

/// A piece of a message.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Block {
    /// Text.
    #[non_exhaustive]
    Text {
        /// The text.
        text: String,
        /// Other fields that the provider sent, such as citations.
        #[serde(flatten)]
        extra: Map<String, Value>,
    },
    /// A call.
    ToolUse(ToolCall),
    /// A call's result.
    ToolResult(ToolResult),
    /// Anything else, kept untouched: images, documents, thinking, a provider's own blocks.
    #[serde(untagged)]
    Other(Value),
}

impl Block {
    /// Text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into(), extra: Map::new() }
    }

    /// Text from the runtime, for a user message that holds no results. It is wrapped in a tag, so
    /// that neither the model nor a classifier takes it for the user's own words.
    pub fn notice(text: &str) -> Self {
        // The text must not be able to close the tag early.
        let escaped = text.replace("</notice", "<\\/notice");
        Self::text(format!("{NOTICE_START}{escaped}\n</notice>"))
    }

    /// Whether this is a [`notice`](Self::notice).
    pub fn is_notice(&self) -> bool {
        self.as_text().is_some_and(|text| text.starts_with(NOTICE_START))
    }

    /// The text inside a [`notice`](Self::notice)'s tag.
    #[doc(hidden)] // For `toolyard-agent`.
    pub fn notice_text(&self) -> Option<&str> {
        self.as_text()?.strip_prefix(NOTICE_START)?.strip_suffix("\n</notice>")
    }

    /// An image. Check it against the APIs' limits first: while a bad image is in the history, an
    /// API refuses every request. `Image::prepare`, in the facade's `media`, does that.
    pub fn image(media_type: &str, base64: impl Into<String>) -> Self {
        Self::media("image", media_type, base64.into())
    }

    /// A PDF document.
    pub fn pdf(base64: impl Into<String>) -> Self {
        Self::media("document", "application/pdf", base64.into())
    }

    fn media(kind: &str, media_type: &str, base64: String) -> Self {
        let mut block =
            json!({"type": kind, "source": {"type": "base64", "media_type": media_type}});
        block["source"]["data"] = Value::String(base64);
        Self::Other(block)
    }

    /// The text of a text block.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text { text, .. } => Some(text),
            _ => None,
        }
    }

    /// The media type and base64 data of an image or a document.
    pub fn as_media(&self) -> Option<(&str, &str)> {
        let Self::Other(block) = self else { return None };
        let source = block.get("source").filter(|source| source["type"] == "base64")?;
        Some((source["media_type"].as_str()?, source["data"].as_str()?))
    }

    /// The block's `type`, such as `text`, `image` or `thinking`.
    pub fn kind(&self) -> &str {
        match self {
            Self::Text { .. } => "text",
            Self::ToolUse(_) => "tool_use",
            Self::ToolResult(_) => "tool_result",
            Self::Other(block) => block["type"].as_str().unwrap_or_default(),
        }
    }

    /// The text blocks among `blocks`, joined by line breaks.
    pub fn join_text(blocks: &[Self]) -> String {
        blocks.iter().filter_map(Self::as_text).collect::<Vec<_>>().join("\n")
    }
}

fn text_or_blocks<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Vec<Block>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "`content` must be a string or an array of blocks")]
    enum Content {
        Text(String),
        Blocks(Vec<Block>),
    }
    Ok(match Content::deserialize(input)? {
        Content::Text(text) => vec![Block::text(text)],
        Content::Blocks(blocks) => blocks,
    })
}

/// A call's full result, as the host gets it. The model gets only the [`ToolResult`] made from it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CallResult {
    /// The id of the call.
    pub call_id: String,
    /// The tool's name, as the model gave it.
    pub tool: String,
    /// What the model reads.
    pub content: Vec<Block>,
    /// The tool's output as JSON. After a failure it is null, unless the
    /// [error had data](crate::ToolError::with_data).
    pub data: Value,
    /// Why the call failed, if it did.
    pub failure: Option<Failure>,
    /// The result as plain text for a UI, where the tool gives one.
    pub rendered: Option<String>,
    /// MCP `_meta`.
    pub meta: Option<Map<String, Value>>,
    /// How long the tool ran.
    pub duration: Duration,
    /// The files that hold what did not fit in the result. They are not serialised.
    #[serde(skip)]
    pub files: Vec<std::path::PathBuf>,
    /// The id of the call whose failure cancelled this one. It is not serialised.
    #[serde(skip)]
    pub cancelled_by: Option<String>,
    /// The real paths that the call changed, with its hooks, nested calls and sub-agents, as far as
    /// they have checkpoints. In JSON, a byte of a name that is not Unicode becomes U+FFFD.
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "paths_as_text")]
    pub changed: Vec<std::path::PathBuf>,
    /// The mark among the session's checkpoints at which the call began. An undo to it takes back
    /// this call and all later ones.
    #[serde(skip_serializing_if = "is_zero")]
    pub mark: u64,
    /// The call's input came as bare text and not as JSON. OpenAI Responses needs another kind of
    /// item for the result of such a call.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_free_form: bool,
}

fn paths_as_text<S: serde::Serializer>(
    paths: &[std::path::PathBuf],
    to: S,
) -> Result<S::Ok, S::Error> {
    to.collect_seq(paths.iter().map(|path| path.to_string_lossy()))
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

impl CallResult {
    /// An empty result that answers `call`, to be filled in.
    pub fn for_call(call: &ToolCall) -> Self {
        Self {
            call_id: call.id.clone(),
            tool: call.name.clone(),
            is_free_form: crate::dialect::responses::is_free_form(call),
            ..Self::default()
        }
    }

    /// Whether the call failed.
    pub fn is_error(&self) -> bool {
        self.failure.is_some()
    }

    /// The text that the model reads.
    pub fn text(&self) -> String {
        Block::join_text(&self.content)
    }

    /// The block that answers the call. A failure's images and documents are left out, because
    /// Anthropic's API refuses them there. A turn's message has them after its results.
    pub fn to_block(&self) -> Block {
        let mut content = self.content.clone();
        if self.is_error() {
            content.retain(|block| block.as_media().is_none());
        }
        Block::ToolResult(ToolResult::new(&self.call_id, content, self.is_error()))
    }
}

impl Message {
    /// The message that answers a turn: its results, the media of those that failed, and then the
    /// notices.
    #[doc(hidden)] // For `toolyard-dispatch`.
    pub fn of_results(results: &[CallResult], notices: impl IntoIterator<Item = Block>) -> Self {
        let mut blocks: Vec<_> = results.iter().map(CallResult::to_block).collect();
        for failed in results.iter().filter(|result| result.is_error()) {
            for media in failed.content.iter().filter(|block| block.as_media().is_some()) {
                blocks.push(Block::text(format!("From the result of call {}:", failed.call_id)));
                blocks.push(media.clone());
            }
        }
        blocks.extend(notices);
        Self::new(Role::User, blocks)
    }
}
