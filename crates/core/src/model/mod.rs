pub(crate) mod conversation;
pub(crate) mod error;
pub(crate) mod usage;

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_core::Stream;
use serde_json::Value;

use crate::{Block, Dialect, Message, ModelError, ModelErrorKind, Role, Usage};

/// The events of one reply. It ends after [`ModelEvent::Stop`] or an error.
pub type ModelStream = Pin<Box<dyn Stream<Item = Result<ModelEvent, ModelError>> + Send>>;

/// A language model.
///
/// `toolyard-providers` implements this for the common APIs. For any other, write
/// [`info`](Self::info) and [`stream`](Self::stream). The stream gives each finished block as a
/// [`ModelEvent::Block`], and ends with [`ModelEvent::Stop`].
///
/// ```
/// use futures_util::stream;
/// use toolyard_core::{
///     Block, Model, ModelError, ModelEvent, ModelInfo, ModelRequest, ModelStream, StopReason,
///     async_trait,
/// };
///
/// /// Says the last message back.
/// struct Echo;
///
/// #[async_trait]
/// impl Model for Echo {
///     fn info(&self) -> ModelInfo {
///         let mut info = ModelInfo::default();
///         info.name = "echo".into();
///         info
///     }
///
///     async fn stream(&self, request: &ModelRequest) -> Result<ModelStream, ModelError> {
///         let text = request.messages.last().map(|last| last.text()).unwrap_or_default();
///         let events = [
///             Ok(ModelEvent::Block(Block::text(text))),
///             Ok(ModelEvent::Stop(StopReason::EndTurn)),
///         ];
///         Ok(Box::pin(stream::iter(events)))
///     }
/// }
///
/// #[tokio::main]
/// async fn main() -> Result<(), ModelError> {
///     let reply = Echo.complete(&ModelRequest::new("", "Hello.")).await?;
///     assert_eq!(reply.message.text(), "Hello.");
///     Ok(())
/// }
/// ```
#[async_trait]
pub trait Model: Send + Sync {
    /// Its name and abilities.
    fn info(&self) -> ModelInfo;

    /// Starts a reply. Dropping the stream abandons it.
    ///
    /// # Errors
    ///
    /// If the reply cannot be started. A later failure comes as the last item of the stream.
    async fn stream(&self, request: &ModelRequest) -> Result<ModelStream, ModelError>;

    /// As [`stream`](Self::stream), for a caller that wants to hear of retries. Before each wait,
    /// `on_retry` is given the failure and the length of the wait.
    ///
    /// Only a model that retries, or wraps one that does, needs to implement this.
    ///
    /// # Errors
    ///
    /// As [`stream`](Self::stream), once no further attempt will be made.
    async fn stream_reporting_retries(
        &self,
        request: &ModelRequest,
        on_retry: &(dyn Fn(ModelError, Duration) + Sync),
    ) -> Result<ModelStream, ModelError> {
        let _ = on_retry;
        self.stream(request).await
    }

    /// Gets a whole reply.
    ///
    /// # Errors
    ///
    /// If the reply cannot be started, fails on the way, or ends without a [`ModelEvent::Stop`].
    async fn complete(&self, request: &ModelRequest) -> Result<ModelReply, ModelError> {
        let mut stream = self.stream(request).await?;
        let mut message = Message::new(Role::Assistant, Vec::new());
        let mut usage = Usage::default();
        let mut refusal = None;
        while let Some(event) = std::future::poll_fn(|cx| stream.as_mut().poll_next(cx)).await {
            match event? {
                ModelEvent::Block(block) => message.content.push(block),
                ModelEvent::Usage(so_far) => usage = so_far,
                ModelEvent::Refusal(details) => refusal = Some(details),
                ModelEvent::Stop(stop) => return Ok(ModelReply { message, usage, stop, refusal }),
                ModelEvent::TextDelta(_)
                | ModelEvent::ThinkingDelta(_)
                | ModelEvent::Warning(_) => {}
            }
        }
        Err(ModelError::new(ModelErrorKind::Connection, "the reply ended before it was complete"))
    }
}

/// A model's name and abilities. By default it takes images and has none of the other abilities.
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
    /// The longest reply that it can write, in tokens.
    pub max_output_tokens: Option<u32>,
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
            max_output_tokens: None,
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
    /// How hard to think, in place of the model's own setting: `low`, `medium`, `high`, `xhigh` or
    /// `max`. It is a wish, which a model may round down or ignore.
    pub effort: Option<String>,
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
    /// Why the model refused. It comes before [`StopReason::Refusal`].
    Refusal(Refusal),
    /// Something that the person should know, such as that images are being left out.
    Warning(String),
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
    /// A reason that toolyard does not know. Do not take the reply for an answer.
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
    /// Why it refused, if it did and the server said why.
    pub refusal: Option<Refusal>,
}

/// What a server said of a refusal.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
#[non_exhaustive]
pub struct Refusal {
    /// The server's own name for the cause, such as `cyber` or `SAFETY`.
    pub category: Option<String>,
    /// The cause in words.
    pub explanation: Option<String>,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.category, &self.explanation) {
            (Some(category), Some(explanation)) => write!(f, "{explanation} ({category})"),
            (Some(category), None) => f.write_str(category),
            (None, Some(explanation)) => f.write_str(explanation),
            (None, None) => f.write_str("No reason was given."),
        }
    }
}
