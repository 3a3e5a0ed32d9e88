//! Which protocol each private part of a message belongs to.
//!
//! Servers sign their replies and attach fields to them, and want those back. Any other protocol
//! would refuse them, so a history stores each in a place that shows which protocol it came from.
//! A field is "loose" if it is directly in `extra`, and not nested under a protocol's key.
//!
//! | Protocol | Its own blocks | Its fields in the `extra` of a text or a call |
//! |-|-|-|
//! | Anthropic | Every kind that is not listed below | A text's loose fields; a call's [`ANTHROPIC_CALL_FIELDS`], and those under `anthropic` |
//! | Chat Completions | `openai_reasoning` | A call's other loose fields |
//! | Responses | `openai_responses_reasoning`, `openai_responses_item` | Those under `openai_responses` |
//! | Gemini | `gemini_thought`, `gemini_part` | Those under `gemini` |
//!
//! Transcripts store this layout, so it may only grow.

use serde_json::{Map, Value};

use crate::{Block, Dialect, ToolCall};

/// The fields of a `tool_use` block that Anthropic documents, besides the id, name and input.
pub const ANTHROPIC_CALL_FIELDS: [&str; 3] = ["cache_control", "caller", "toolset_name"];

/// The API that a [`Dialect`] belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(clippy::exhaustive_enums, reason = "a new protocol must fail to compile at every match")]
pub enum Protocol {
    /// Anthropic Messages.
    Anthropic,
    /// OpenAI Chat Completions.
    Chat,
    /// OpenAI Responses.
    Responses,
    /// Gemini's `generateContent`.
    Gemini,
}

impl Protocol {
    const ALL: [Self; 4] = [Self::Anthropic, Self::Chat, Self::Responses, Self::Gemini];

    /// The kind of block that keeps what a Chat Completions server attaches to a whole message.
    pub const CHAT_ATTACHMENTS: &str = "openai_reasoning";
    /// The kind of block that keeps a reasoning item of Responses, under `item`.
    pub const RESPONSES_REASONING: &str = "openai_responses_reasoning";
    /// The kind of block that keeps any other item of Responses, under `item`.
    pub const RESPONSES_ITEM: &str = "openai_responses_item";
    /// The kind of block that keeps a thought or a lone signature of Gemini's, under `part`.
    pub const GEMINI_THOUGHT: &str = "gemini_thought";
    /// The kind of block that keeps any other part of Gemini's, under `part`.
    pub const GEMINI_PART: &str = "gemini_part";

    /// The key in a block's `extra` under which this protocol keeps its fields.
    pub fn key(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::Chat => "openai",
            Self::Responses => "openai_responses",
            Self::Gemini => "gemini",
        }
    }

    /// The fields in a call's `extra` that this protocol may be sent.
    pub fn fields_of_call(self, call: &ToolCall) -> Map<String, Value> {
        self.fields(&call.extra, |name| {
            if ANTHROPIC_CALL_FIELDS.contains(&name) { Self::Anthropic } else { Self::Chat }
        })
    }

    /// The fields in a text's `extra` that this protocol may be sent.
    pub fn fields_of_text(self, extra: &Map<String, Value>) -> Map<String, Value> {
        self.fields(extra, |_| Self::Anthropic)
    }

    /// The fields under this protocol's key, and the loose ones that `owner_of_loose` gives to it.
    fn fields(
        self,
        extra: &Map<String, Value>,
        owner_of_loose: impl Fn(&str) -> Self,
    ) -> Map<String, Value> {
        let mut own = Map::new();
        for (name, value) in extra {
            let is_loose = Self::ALL.iter().all(|protocol| protocol.key() != name);
            if is_loose {
                if owner_of_loose(name) == self {
                    own.insert(name.clone(), value.clone());
                }
            } else if name == self.key()
                && let Value::Object(nested) = value
            {
                own.extend(nested.clone());
            }
        }
        own
    }
}

impl Dialect {
    /// The API that this dialect belongs to.
    #[doc(hidden)] // For the toolyard crates that write to each API.
    pub fn protocol(self) -> Protocol {
        match self {
            Self::Anthropic => Protocol::Anthropic,
            Self::OpenAi | Self::OpenAiStrict => Protocol::Chat,
            Self::OpenAiResponses => Protocol::Responses,
            Self::Gemini => Protocol::Gemini,
        }
    }
}

impl Block {
    /// Whether this is a model's thinking, from any protocol, whether readable or encrypted.
    pub fn is_thinking(&self) -> bool {
        matches!(
            self.kind(),
            "thinking"
                | "redacted_thinking"
                | Protocol::CHAT_ATTACHMENTS
                | Protocol::RESPONSES_REASONING
                | Protocol::GEMINI_THOUGHT
        )
    }

    /// The only protocol that understands this block; `None` if they all do.
    #[doc(hidden)] // For `toolyard-providers` and `toolyard-agent`.
    pub fn private_to(&self) -> Option<Protocol> {
        if !matches!(self, Self::Other(_)) || self.as_media().is_some() {
            return None;
        }
        Some(match self.kind() {
            Protocol::CHAT_ATTACHMENTS => Protocol::Chat,
            Protocol::RESPONSES_REASONING | Protocol::RESPONSES_ITEM => Protocol::Responses,
            Protocol::GEMINI_THOUGHT | Protocol::GEMINI_PART => Protocol::Gemini,
            _ => Protocol::Anthropic,
        })
    }
}
