use std::error::Error;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Block;

/// What a host's callback fails with.
pub type BoxError = Box<dyn Error + Send + Sync>;

/// Why a call has no ordinary result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FailureKind {
    /// The tool is unknown or the input is wrong. Nothing ran.
    Invalid,
    /// A rule, a hook, the mode or a person refused.
    Denied,
    /// Somebody had to approve, and nobody was there to ask.
    NeedsApproval,
    /// The call was stopped from outside.
    Cancelled,
    /// The call ran out of time.
    TimedOut,
    /// The tool ran and failed.
    Failed,
}

impl FailureKind {
    /// The kind's name in logs and stored files, such as `timed_out`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Invalid => "invalid",
            Self::Denied => "denied",
            Self::NeedsApproval => "needs_approval",
            Self::Cancelled => "cancelled",
            Self::TimedOut => "timed_out",
            Self::Failed => "failed",
        }
    }
}

/// A failed call as the host sees it. The source never reaches the model and is never stored.
#[derive(Debug, Clone, thiserror::Error, Serialize, Deserialize)]
#[error("{message}")]
#[non_exhaustive]
pub struct Failure {
    /// Why the call failed.
    pub kind: FailureKind,
    /// The text for the model.
    pub message: String,
    #[serde(skip)]
    source: Option<Arc<dyn Error + Send + Sync>>,
    /// Set by [`ToolError::cancelled`].
    #[serde(skip)]
    has_nothing_to_show: bool,
    /// In a box, because few errors have any. A call's result has them in its own fields.
    #[serde(skip)]
    attachments: Option<Box<Attachments>>,
}

/// What a tool fails with. Its message goes to the model, so say what to do next.
///
/// In a tool, `?` converts any standard error or string into one. The model then gets that error's
/// own message, and only the host gets its causes.
///
/// In a host, `?` converts one into a [`Failure`] or a `Box<dyn Error>`:
///
/// ```
/// use toolyard_core::ToolError;
///
/// fn check() -> Result<(), ToolError> {
///     Err(ToolError::invalid("Give a path."))
/// }
///
/// fn host() -> Result<(), Box<dyn std::error::Error>> {
///     check()?;
///     Ok(())
/// }
///
/// assert_eq!(host().unwrap_err().to_string(), "Give a path.");
/// ```
///
/// For a [`BoxError`], or a type such as `anyhow::Error`, write `.map_err(Failure::from)?`. Rust does
/// not let a type convert both from everything that makes a `BoxError` and into one.
#[derive(Debug, Clone)]
pub struct ToolError(Failure);

/// What a failed call has to show beside its message.
#[doc(hidden)] // For `toolyard-dispatch`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Attachments {
    /// Images and documents.
    pub media: Vec<Block>,
    /// Details as JSON, or null.
    pub data: Value,
    /// MCP `_meta`.
    pub meta: Option<Map<String, Value>>,
}

impl ToolError {
    /// A failure of any kind.
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Failure { kind, message, source: None, has_nothing_to_show: false, attachments: None })
    }

    /// The input is wrong.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Invalid, message)
    }

    /// The call is not permitted. Use the word "denied" in the message.
    pub fn denied(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Denied, message)
    }

    /// The tool ran and failed.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Failed, message)
    }

    /// The tool stopped because it was cancelled, with nothing to show. To show partial output,
    /// use [`ToolError::new`].
    pub fn cancelled() -> Self {
        let mut error =
            Self::new(FailureKind::Cancelled, "The call was cancelled before it finished.");
        error.0.has_nothing_to_show = true;
        error
    }

    /// Whether it came from [`cancelled`](Self::cancelled).
    #[doc(hidden)] // For `toolyard-dispatch`, which says why the call was cancelled.
    pub fn has_nothing_to_show(&self) -> bool {
        self.0.has_nothing_to_show
    }

    /// Attaches a cause that only the host sees.
    #[must_use]
    pub fn with_source(mut self, source: impl Into<BoxError>) -> Self {
        self.0.source = Some(source.into().into());
        self
    }

    /// Adds the images and documents among `blocks`, such as a screenshot of what went wrong. The
    /// model gets them after the message.
    #[must_use]
    pub fn with_media(mut self, blocks: impl IntoIterator<Item = Block>) -> Self {
        let media = blocks.into_iter().filter(|block| block.as_media().is_some());
        self.0.attachments.get_or_insert_default().media.extend(media);
        self
    }

    /// Sets details for the host, which become the result's [`data`](crate::CallResult::data).
    #[must_use]
    pub fn with_data(mut self, data: Value) -> Self {
        self.0.attachments.get_or_insert_default().data = data;
        self
    }

    /// What it has beside its message.
    #[doc(hidden)] // For `toolyard-dispatch` and `toolyard-mcp`.
    pub fn attachments(&mut self) -> &mut Option<Box<Attachments>> {
        &mut self.0.attachments
    }

    /// Why the call failed.
    pub fn kind(&self) -> FailureKind {
        self.0.kind
    }

    /// The text for the model.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The same failure as a standard error.
    pub fn into_failure(self) -> Failure {
        self.0
    }
}

impl std::fmt::Display for ToolError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl From<ToolError> for Failure {
    fn from(error: ToolError) -> Self {
        error.0
    }
}

impl From<ToolError> for Box<dyn Error> {
    fn from(error: ToolError) -> Self {
        Box::new(error.0)
    }
}

impl<E: Into<BoxError>> From<E> for ToolError {
    fn from(error: E) -> Self {
        // A nested call's failure keeps its kind.
        match error.into().downcast::<Failure>() {
            Ok(failure) => Self(*failure),
            Err(other) => Self::failed(other.to_string()).with_source(other),
        }
    }
}
