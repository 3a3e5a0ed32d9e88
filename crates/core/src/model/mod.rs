pub(crate) mod conversation;

use std::pin::Pin;
use std::sync::Arc;

use async_trait::async_trait;
use futures_core::Stream;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Block, Dialect, Message, Role};

/// The events of one reply. It ends after [`ModelEvent::Stop`] or an error.
pub type ModelStream = Pin<Box<dyn Stream<Item = Result<ModelEvent, ModelError>> + Send>>;

/// A language model.
#[async_trait]
pub trait Model: Send + Sync {
    /// Its name and abilities.
    fn info(&self) -> ModelInfo;

    /// Starts a reply. Dropping the stream abandons it.
    async fn stream(&self, request: &ModelRequest) -> Result<ModelStream, ModelError>;

    /// Gets a whole reply.
    async fn complete(&self, request: &ModelRequest) -> Result<ModelReply, ModelError> {
        let mut stream = self.stream(request).await?;
        let mut message = Message::new(Role::Assistant, Vec::new());
        let mut usage = Usage::default();
        while let Some(event) = std::future::poll_fn(|cx| stream.as_mut().poll_next(cx)).await {
            match event? {
                ModelEvent::Block(block) => message.content.push(block),
                ModelEvent::Usage(so_far) => usage = so_far,
                ModelEvent::Stop(stop) => return Ok(ModelReply { message, usage, stop }),
                ModelEvent::TextDelta(_) | ModelEvent::ThinkingDelta(_) => {}
            }
        }
        Err(ModelError::new(ModelErrorKind::Connection, "the reply ended before it was complete"))
    }
}

/// A model's name and abilities. The default claims nothing but images.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelInfo {
    /// The name that its API knows it by.
    pub name: String,
    /// The shape in which it wants tool definitions.
    pub dialect: Dialect,
    /// It takes images in results.
    pub images: bool,
    /// It takes PDF documents in results.
    pub pdfs: bool,
    /// Its API loads deferred tools from `tool_reference` blocks.
    pub deferred_tools: bool,
    /// Its API can search the web.
    pub web_search: bool,
    /// The size of its context, in tokens.
    pub context_tokens: Option<u64>,
}

impl Default for ModelInfo {
    fn default() -> Self {
        Self {
            name: String::new(),
            dialect: Dialect::default(),
            images: true,
            pdfs: false,
            deferred_tools: false,
            web_search: false,
            context_tokens: None,
        }
    }
}

/// What a model is asked. Cloning it does not copy the messages.
#[derive(Debug, Clone, PartialEq, Default)]
#[non_exhaustive]
pub struct ModelRequest {
    /// The system prompt.
    pub system: String,
    /// The conversation so far.
    pub messages: Vec<Arc<Message>>,
    /// Definitions in the model's [dialect](ModelInfo::dialect). They are sent as they are, so a
    /// provider's own tools can be among them.
    pub tools: Vec<Value>,
    /// The longest reply wanted.
    pub max_tokens: Option<u32>,
}

impl ModelRequest {
    /// One question, with no tools.
    pub fn new(system: impl Into<String>, question: impl Into<String>) -> Self {
        let messages = vec![Arc::new(Message::user(question))];
        Self { system: system.into(), messages, ..Self::default() }
    }
}

/// A step of a streamed reply.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum ModelEvent {
    /// More text, for display. It comes again in a [`Block`](Self::Block).
    TextDelta(String),
    /// More thinking, for display.
    ThinkingDelta(String),
    /// A finished block. A call whose arguments are not valid JSON carries them as a string.
    Block(Block),
    /// What this reply has used so far.
    Usage(Usage),
    /// The reply is complete.
    Stop(StopReason),
}

/// Why a model stopped writing.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum StopReason {
    /// It had finished.
    EndTurn,
    /// It waits for results.
    ToolUse,
    /// It reached the limit on its reply.
    MaxTokens,
    /// Its context is full.
    ContextFull,
    /// The provider paused; send the reply back to continue.
    Paused,
    /// It refused. Discard what it wrote.
    Refusal,
    /// A reason that toolyard does not know.
    Other(String),
}

/// A whole reply.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ModelReply {
    /// What the model wrote.
    pub message: Message,
    /// What it used.
    pub usage: Usage,
    /// Why it stopped.
    pub stop: StopReason,
}

/// Tokens used. The four counts do not overlap.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// Read, other than through the cache.
    pub input_tokens: u64,
    /// Written.
    pub output_tokens: u64,
    /// Read from the prompt cache.
    pub cache_read_tokens: u64,
    /// Added to the prompt cache.
    pub cache_write_tokens: u64,
}

impl Usage {
    /// Usage that involved no cache.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, ..Self::default() }
    }

    /// All four counts together.
    pub fn total(&self) -> u64 {
        [self.output_tokens, self.cache_read_tokens, self.cache_write_tokens]
            .into_iter()
            .fold(self.input_tokens, u64::saturating_add)
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cache_read_tokens = self.cache_read_tokens.saturating_add(more.cache_read_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(more.cache_write_tokens);
    }
}

/// Why a model gave no complete reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ModelErrorKind {
    /// The key is missing, wrong or not entitled.
    Authentication,
    /// The server rejected the request; sending it again will not help.
    Request,
    /// A rate or spending limit.
    RateLimited,
    /// The server failed or is overloaded.
    Server,
    /// The connection failed, broke or stalled.
    Connection,
    /// The reply made no sense.
    Protocol,
}

/// A model's failure.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ModelError {
    /// What sort of failure it is.
    pub kind: ModelErrorKind,
    /// What happened. It never holds a key.
    pub message: String,
}

impl ModelError {
    /// A failure of that kind.
    pub fn new(kind: ModelErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}
