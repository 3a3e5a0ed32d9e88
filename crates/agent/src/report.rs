use toolyard_core::{BudgetLimit, ModelError, ModelErrorKind, Refusal, Usage};
use toolyard_dispatch::Suspension;

use crate::ContextError;

/// How a run ended, what the model said, and what it cost.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[must_use = "the run may have failed"]
pub struct Report {
    /// Why it ended.
    pub end: End,
    /// The last text that the model wrote in this run.
    pub text: String,
    /// The tokens that this run's own requests used, summaries included. The session's budget counts sub-agents' too.
    pub usage: Usage,
    /// How many requests it made, not counting those for summaries.
    pub turns: u32,
    /// Why the model [refused](End::Refused), or why its [context is full](End::ContextFull), if the
    /// server said.
    pub refusal: Option<Refusal>,
}

/// Why a run ended. `Display` says it in a sentence.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum End {
    /// The model has answered.
    Answered,
    /// The host cancelled or [interrupted](crate::Steering::interrupt) the run, or the session ended.
    Cancelled,
    /// A hook or a person ended it.
    #[non_exhaustive]
    Interrupted {
        /// Why.
        reason: String,
    },
    /// An approval was postponed. Give the answers to [`Agent::resume`](crate::Agent::resume).
    ///
    /// Until then the history ends with calls that have no results. Starting any other run gives
    /// those calls up, and tells the model that they were interrupted. A
    /// [`Transcript`](crate::Transcript) does not keep the suspension, so store it yourself.
    Suspended(Suspension),
    /// It reached its limit on turns.
    TurnLimit,
    /// The session's budget ran out.
    Budget(BudgetLimit),
    /// The model kept making calls that it had made before, with the same results.
    Repeating,
    /// The answer was cut off at the limit on its length.
    MaxTokens,
    /// The model's context is full, and nothing more can be freed.
    ContextFull,
    /// The model refused.
    Refused,
    /// The model could not be reached, or failed.
    Failed(ModelError),
}

impl End {
    pub(crate) fn for_want_of_room(error: ContextError) -> Self {
        match error {
            ContextError::Full => Self::ContextFull,
            ContextError::Budget(limit) => Self::Budget(limit),
            ContextError::Refused(reason) => {
                Self::Interrupted { reason: format!("the context is full. {reason}") }
            }
            ContextError::Model(mut cause) => {
                cause.message = format!("it wrote no summary, which its context needs: {cause}");
                Self::Failed(cause)
            }
            other => Self::Failed(ModelError::new(ModelErrorKind::Request, other.to_string())),
        }
    }
}

impl std::fmt::Display for End {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Answered => f.write_str("The model has answered."),
            Self::Cancelled => f.write_str("The run was cancelled."),
            Self::Interrupted { reason } => write!(f, "The run was stopped: {reason}"),
            Self::Suspended(_) => f.write_str("The run is waiting for approval."),
            Self::TurnLimit => f.write_str("The run reached its limit on turns."),
            Self::Budget(limit) => write!(f, "The run ended because {limit}."),
            Self::Repeating => f.write_str("The model kept repeating calls without effect."),
            Self::MaxTokens => f.write_str("The answer was cut off at the limit on its length."),
            Self::ContextFull => f.write_str(
                "The model's context is full. If the last message was long, send a shorter one. \
                 Otherwise go back to an earlier message, start a new conversation, or use a model \
                 with a larger window.",
            ),
            Self::Refused => f.write_str("The model refused."),
            Self::Failed(error) => write!(f, "The model failed: {error}"),
        }
    }
}
