//! The results of a turn, and why it ended.

use serde_json::Value;
use toolyard_core::{Block, CallResult, Dialect, Message, ToolCall, ToolError};

use crate::stop::Stop;
use crate::suspension::Suspension;

/// The results of a turn, and why it ended.
#[derive(Debug, Clone)]
#[must_use = "the model is waiting for these results"]
pub struct Outcome {
    pub(crate) results: Vec<CallResult>,
    pub(crate) notices: Vec<String>,
    pub(crate) warnings: Vec<String>,
    pub(crate) stop: Stop,
    pub(crate) suspension: Option<Suspension>,
}

impl Outcome {
    /// One result per call, in call order.
    pub fn results(&self) -> &[CallResult] {
        &self.results
    }

    /// The results, by value.
    pub fn into_results(self) -> Vec<CallResult> {
        self.results
    }

    /// Text for the model that follows the results: from hooks, tools and the inbox.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// Messages for the person, such as a hook's failure.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Why the turn stopped.
    pub fn stop(&self) -> &Stop {
        &self.stop
    }

    /// What [`Session::resume`](crate::Session::resume) needs, if the turn was suspended. A host
    /// that will not resume may send the results as they are: the waiting calls have refusals.
    pub fn suspension(&self) -> Option<&Suspension> {
        self.suspension.as_ref()
    }

    /// The results and notices as the next message of the conversation.
    pub fn to_message(&self) -> Message {
        Message::of_results(&self.results, self.notices.iter().map(Block::text))
    }

    /// The messages to append to a history in that API's format: one for Anthropic and Gemini, one
    /// or more per result for OpenAI, and none if there is nothing to say.
    pub fn to_json(&self, dialect: Dialect) -> Vec<Value> {
        if self.results.is_empty() && self.notices.is_empty() {
            return Vec::new();
        }
        dialect.write_results(&self.results, &self.notices)
    }
}

/// The result of a call that failed.
pub(crate) fn failed(request: &ToolCall, error: ToolError) -> CallResult {
    let mut result = CallResult::for_call(request);
    result.content = vec![Block::text(error.message())];
    result.failure = Some(error.into_failure());
    result
}
