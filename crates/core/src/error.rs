use std::error::Error;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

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
}

/// What a tool fails with. Its message goes to the model, so say what to do next.
///
/// `?` converts any standard error or string. The model then gets that error's own message, and
/// only the host gets its causes. That conversion rules out implementing [`Error`]; hosts get a
/// [`Failure`].
#[derive(Debug, Clone)]
pub struct ToolError(Failure);

impl ToolError {
    /// A failure of any kind.
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self(Failure { kind, message: message.into(), source: None })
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
        Self::new(FailureKind::Cancelled, "The call was cancelled before it finished.")
    }

    /// Attaches a cause that only the host sees.
    #[must_use]
    pub fn with_source(mut self, source: impl Into<BoxError>) -> Self {
        self.0.source = Some(source.into().into());
        self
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

impl<E: Into<BoxError>> From<E> for ToolError {
    fn from(error: E) -> Self {
        // A nested call's failure keeps its kind.
        match error.into().downcast::<Failure>() {
            Ok(failure) => Self(*failure),
            Err(other) => Self::failed(other.to_string()).with_source(other),
        }
    }
}
