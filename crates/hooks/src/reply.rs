//! What one hook says.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolyard_core::{Block, Remember};

/// Ordered from the most lenient to the strictest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Decision {
    Allow,
    Ask,
    Defer,
    Deny,
}

/// What one hook says about one event. Parts that do not fit the event are ignored.
#[derive(Debug, Clone, Default, PartialEq)]
#[must_use]
pub struct HookReply {
    pub(crate) decision: Option<Decision>,
    pub(crate) reason: String,
    pub(crate) input: Option<Value>,
    pub(crate) rules: Vec<(String, Remember)>,
    pub(crate) output: Option<NewOutput>,
    pub(crate) context: Vec<String>,
    pub(crate) messages: Vec<String>,
    pub(crate) stop: Option<String>,
}

impl HookReply {
    /// No decision.
    pub fn none() -> Self {
        Self::default()
    }

    /// Skip the prompt. This never beats a deny rule, an ask rule, a safety check or plan mode.
    pub fn allow() -> Self {
        Self::none().deciding(Decision::Allow, "")
    }

    /// Ask a person, in every mode.
    pub fn ask(reason: impl Into<String>) -> Self {
        Self::none().deciding(Decision::Ask, reason)
    }

    /// Suspend the turn, so that the call can be answered later.
    pub fn defer() -> Self {
        Self::none().deciding(Decision::Defer, "")
    }

    /// Refuse the call or, once it has run, withhold its output. The model reads the reason. At an
    /// event of the conversation, it refuses a prompt, a stop or a summary.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self::none().deciding(Decision::Deny, reason)
    }

    /// Replaces the whole input, which is then validated and checked again.
    pub fn with_input(mut self, input: Value) -> Self {
        self.input = Some(input);
        self
    }

    /// Adds an allow rule, when allowing a permission request.
    pub fn with_rule(mut self, rule: impl Into<String>, remember: Remember) -> Self {
        self.rules.push((rule.into(), remember));
        self
    }

    /// Replaces the output, or a failure's message. A string is shown as it is. MCP content (a list
    /// of `text` blocks, or an object with one as `content`) is shown as those texts, and any other
    /// value as JSON.
    pub fn with_output(mut self, output: impl Into<Value>) -> Self {
        self.output = Some(NewOutput::of(output.into()));
        self
    }

    /// Adds a note for the model, which follows the turn's results.
    pub fn with_context(mut self, text: impl Into<String>) -> Self {
        self.context.push(text.into());
        self
    }

    /// Adds a message for the host. The model does not see it.
    pub fn with_message(mut self, text: impl Into<String>) -> Self {
        self.messages.push(text.into());
        self
    }

    /// Ends the turn. If the call has not run, it does not.
    pub fn with_stop(mut self, reason: impl Into<String>) -> Self {
        self.stop = Some(reason.into());
        self
    }

    pub(crate) fn deciding(self, decision: Decision, reason: impl Into<String>) -> Self {
        Self { decision: Some(decision), reason: reason.into(), ..self }
    }
}

/// What stands in for a tool's output. Nothing of the old one may be kept beside it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[doc(hidden)] // Only toolyard-dispatch runs hooks.
pub struct NewOutput {
    /// The output as JSON, for the host.
    pub data: Value,
    /// What the model reads.
    pub blocks: Vec<Block>,
}

impl NewOutput {
    pub(crate) fn of(data: Value) -> Self {
        let blocks = match &data {
            Value::String(text) => vec![Block::text(text)],
            other => text_blocks(other.get("content").unwrap_or(other))
                .unwrap_or_else(|| vec![Block::text(other.to_string())]),
        };
        Self { data, blocks }
    }
}

/// Only text passes as blocks: one unchecked image would ruin the conversation.
fn text_blocks(content: &Value) -> Option<Vec<Block>> {
    let blocks = content.as_array().filter(|blocks| !blocks.is_empty())?;
    let text =
        |block: &Value| block["text"].as_str().filter(|_| block["type"] == "text").map(Block::text);
    blocks.iter().map(text).collect()
}
