use toolyard_core::{BudgetLimit, ModelError, Refusal, Usage};
use toolyard_dispatch::Suspension;

/// How a run ended, what the model said, and what it cost.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[must_use = "the run may have failed"]
pub struct Report {
    /// Why it ended.
    pub end: End,
    /// The last text that the model wrote in this run.
    pub text: String,
    /// The tokens that this run's own requests used. The session's budget counts sub-agents' too.
    pub usage: Usage,
    /// How many requests it made.
    pub turns: u32,
    /// Why the model [refused](End::Refused), if the server said.
    pub refusal: Option<Refusal>,
}

/// Why a run ended. `Display` says it in a sentence.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum End {
    /// The model has answered.
    Answered,
    /// The host cancelled the run, or the session ended.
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
    /// The model's context is full.
    ContextFull,
    /// The model refused.
    Refused,
    /// The model could not be reached, or failed.
    Failed(ModelError),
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
            Self::ContextFull => f.write_str("The model's context is full."),
            Self::Refused => f.write_str("The model refused."),
            Self::Failed(error) => write!(f, "The model failed: {error}"),
        }
    }
}
