//! Keeps a conversation within its model's window and its API's limits.
//!
//! A [`ContextKeeper`] learns sizes and limits from the server's answers, and runs a
//! [`ContextStrategy`] before each request. [`Compaction`] is the ready-made strategy.

mod compaction;
mod error;
mod gauge;
mod hooks;
mod keeper;
mod strategy;
mod weight;

pub use compaction::{Compaction, FORK_MARKER};
pub use error::ContextError;
pub use keeper::{ContextKeeper, Fitted};
pub use strategy::{ContextStrategy, NextRequest, Occasion};
pub use weight::estimate_block_tokens;

/// What the model is told when room has been made after its reply filled the window.
pub(crate) const CUT_OFF_NOTICE: &str = "Your last reply was cut off, because your context was full. There is \
    room now. Give that reply again, whole.";
