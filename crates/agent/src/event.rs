use std::sync::Arc;
use std::time::Duration;

use toolyard_core::{Message, ModelError};

/// What a run tells its observer. Tools' events go to the session's or the run's event sink.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum AgentEvent<'a> {
    /// More of the model's text.
    #[non_exhaustive]
    Text {
        /// The new part.
        text: &'a str,
    },
    /// More of its thinking.
    #[non_exhaustive]
    Thinking {
        /// The new part.
        text: &'a str,
    },
    /// A message has been added to the history.
    Message(&'a Message),
    /// The history has changed other than by growing: room was made in it, a tool
    /// [replaced](crate::replace_results) old results, or it was [rewound](crate::Agent::rewind).
    #[non_exhaustive]
    Rewritten {
        /// The whole history as it is now.
        history: &'a [Arc<Message>],
    },
    /// The model is being asked for a summary, or for a portion of one. That may take a while.
    #[non_exhaustive]
    Summarising {},
    /// Room has been made in the context. It follows [`Rewritten`](Self::Rewritten).
    #[non_exhaustive]
    Compacted {
        /// The request's size before, in tokens.
        tokens_before: u64,
        /// Its size now.
        tokens: u64,
    },
    /// A request failed or its reply broke off, and the model will be asked again.
    #[non_exhaustive]
    Retrying {
        /// What went wrong.
        error: &'a ModelError,
        /// How long the run waits first.
        wait: Duration,
    },
    /// Something that the person should know, such as that a summary has failed.
    #[non_exhaustive]
    Warning {
        /// What it is.
        message: &'a str,
    },
}
