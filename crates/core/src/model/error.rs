use std::time::Duration;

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
    /// The request is over the model's window, or over the server's limit on bytes.
    InputTooLong,
    /// The server ended the reply as faulty, or for a reason that toolyard does not know. It is no
    /// answer, and its calls must not run. Asking again may help.
    Aborted,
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
    /// The server's own name for the failure, such as `credit_balance_exhausted`.
    pub code: Option<String>,
    /// The model's window, if the input was too long and the server named it.
    pub context_tokens: Option<u64>,
    /// The input was too long in bytes, which says nothing of the model's window.
    pub has_too_many_bytes: bool,
    /// How long to wait before asking again. It is set if the server named a wait, and for a rate
    /// limit that is only temporary.
    pub retry_after: Option<Duration>,
}

impl ModelError {
    /// A failure of that kind.
    pub fn new(kind: ModelErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            code: None,
            context_tokens: None,
            has_too_many_bytes: false,
            retry_after: None,
        }
    }
}
