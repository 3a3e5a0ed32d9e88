//! Why a turn stops, and when one failure stops the rest of it.

use toolyard_core::BudgetLimit;

/// Why a turn stopped. Whatever the reason, each call has a result.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// Every call had its turn. Some may have failed.
    Finished,
    /// The host cancelled the turn, or the session ended.
    Cancelled,
    /// The turn's deadline passed.
    Deadline,
    /// The session's budget ran out.
    Budget(BudgetLimit),
    /// A hook or a person ended the turn.
    #[non_exhaustive]
    Interrupted {
        /// Why.
        reason: String,
    },
    /// An approval will be given later; see [`Outcome::suspension`](crate::Outcome::suspension).
    Suspended,
}

/// When a failed call cancels its unfinished siblings in a [`StreamingTurn`](crate::StreamingTurn).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Cascade {
    /// Whenever its tool says so, as Bash does.
    #[default]
    Declared,
    /// When its tool says so and the call was not read-only.
    OnlyChanges,
    /// Never.
    Off,
}
