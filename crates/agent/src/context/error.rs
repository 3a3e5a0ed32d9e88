use toolyard_core::{BudgetLimit, ModelError};

/// Why no room was made. The history is as it was.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ContextError {
    /// The request does not fit, and nothing more can be freed.
    #[error(
        "the model's context is full, and nothing more can be freed; send a shorter message, go \
         back to an earlier one, or use a model with a larger window"
    )]
    Full,
    /// The history ends with calls that have no results, as it does during a suspension.
    #[error("calls are waiting for their results; resume the run, or start another, first")]
    CallsWaiting,
    /// [`Agent::compact`](crate::Agent::compact) was interrupted, or the session ended.
    #[error("it was cancelled")]
    Cancelled,
    /// The session's budget does not allow a summary.
    #[error("no summary was written, because {0}")]
    Budget(BudgetLimit),
    /// The model wrote no summary.
    #[error("no summary was written: {0}")]
    Model(#[from] ModelError),
    /// A `PreCompact` hook has objected, for this reason.
    #[error("no summary was written. {0}")]
    Refused(String),
    /// A host's own strategy failed, or left a history that no API would take.
    #[error("{0}")]
    Strategy(String),
}
