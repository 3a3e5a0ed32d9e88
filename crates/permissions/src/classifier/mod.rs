//! The last step of `auto` mode.

pub(crate) mod model;

use std::path::PathBuf;

use toolyard_core::{Block, BoxError, Conversation, Role, ToolCall, Usage, async_trait};

/// Chooses between allowing and asking, for a [classifiable](crate::Decision::classifiable) call.
#[async_trait]
pub trait Classifier: Send + Sync {
    /// Judges one call. The caller must take an error as an ask.
    async fn classify(&self, request: &ClassifierRequest) -> Result<Classification, BoxError>;
}

/// All that a classifier sees. Tool output is left out, since whoever wrote a file or a web page
/// must have no say in what is allowed.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ClassifierRequest {
    /// What the user wrote, oldest first.
    pub user_messages: Vec<String>,
    /// The calls before this one, oldest first.
    pub earlier_calls: Vec<ToolCall>,
    /// The call to judge.
    pub call: ToolCall,
    /// The session's working directories, if the caller gives them.
    pub directories: Vec<PathBuf>,
}

impl ClassifierRequest {
    /// A call with no history.
    pub fn new(call: ToolCall) -> Self {
        Self { user_messages: Vec::new(), earlier_calls: Vec::new(), call, directories: Vec::new() }
    }

    /// A call with the history that the model was sent. Results are left out, with the notices that
    /// follow them in the same message, and so is the model's own prose.
    pub fn from_conversation(conversation: &Conversation, call: ToolCall) -> Self {
        let mut request = Self::new(call);
        for message in &conversation.request().messages {
            if message.role == Role::User {
                let own_words =
                    message.content.iter().take_while(|block| block.kind() != "tool_result");
                let texts: Vec<_> = own_words
                    .filter(|block| !block.is_notice())
                    .filter_map(Block::as_text)
                    .collect();
                request.user_messages.extend((!texts.is_empty()).then(|| texts.join("\n")));
            } else {
                request.earlier_calls.extend(message.calls().cloned());
            }
        }
        request
    }
}

/// A classifier's answer.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Classification {
    /// The call may run without a prompt.
    pub allowed: bool,
    /// Why.
    pub reason: String,
    /// The tokens that it took to decide.
    pub usage: Usage,
}

impl Classification {
    /// The call may run.
    pub fn allow(reason: impl Into<String>) -> Self {
        Self { allowed: true, reason: reason.into(), usage: Usage::default() }
    }

    /// Somebody must approve the call.
    pub fn ask(reason: impl Into<String>) -> Self {
        Self { allowed: false, ..Self::allow(reason) }
    }
}
