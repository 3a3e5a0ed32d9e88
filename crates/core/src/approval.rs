use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::BoxError;

/// A call that waits for approval. It serialises, so a web UI can carry it.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PermissionRequest {
    /// The call's id.
    pub call_id: String,
    /// The tool's name; if it was renamed, its original one.
    pub tool: String,
    /// The input, normalised and with secrets masked.
    pub input: Value,
    /// The call as plain text.
    pub rendered: String,
    /// What the model says the call is for.
    pub description: Option<String>,
    /// The change as a unified diff.
    pub diff: Option<String>,
    /// What the person should know first.
    pub warnings: Vec<String>,
    /// Its tool says that it destroys something. [`undoable`](Self::undoable) says whether that can
    /// be brought back.
    pub destructive: bool,
    /// Whether an undo could take the call back.
    #[serde(skip_serializing_if = "Undoable::is_unknown")]
    pub undoable: Undoable,
    /// Why approval is needed.
    pub reason: String,
    /// Narrow rules that together would allow the call. Empty when no rule can.
    pub suggested_rules: Vec<String>,
    /// No rule, hook or classifier may approve this.
    pub needs_person: bool,
    /// The sub-agent that made the call.
    pub agent: Option<String>,
}

/// Whether an undo could take a call back, as far as can be said before it runs. A reason is a
/// sentence for the person.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(tag = "extent", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Undoable {
    /// All that it can change has a copy, or it changes nothing.
    Fully,
    /// What it changes in the working directories can be taken back, but it may do more.
    #[non_exhaustive]
    Partly {
        /// What would stay.
        reason: String,
    },
    /// It will destroy something that cannot be brought back, or nothing of it can be undone.
    #[non_exhaustive]
    No {
        /// What would stay.
        reason: String,
    },
    /// The request comes from a release that did not say, or said something that this one does not know.
    #[default]
    #[serde(other)]
    Unknown,
}

impl Undoable {
    /// A [`Partly`](Self::Partly).
    pub fn partly(reason: impl Into<String>) -> Self {
        Self::Partly { reason: reason.into() }
    }

    /// A [`No`](Self::No).
    pub fn no(reason: impl Into<String>) -> Self {
        Self::No { reason: reason.into() }
    }

    fn is_unknown(&self) -> bool {
        *self == Self::Unknown
    }
}

/// Where an approved rule is kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Remember {
    /// For this conversation.
    #[default]
    Conversation,
    /// In the project's uncommitted settings file.
    LocalSettings,
    /// In the project's shared settings file.
    ProjectSettings,
    /// In the user's settings file.
    UserSettings,
}

/// The answer to a [`PermissionRequest`].
///
/// It can add any rule, also to the settings files, so deserialise one only from a client that may
/// do that. For any other, take a yes or a no and build the answer yourself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "behavior", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Answer {
    /// Run the call.
    #[non_exhaustive]
    Allow {
        /// Run it with this input instead, which is validated and checked again.
        #[serde(default)]
        input: Option<Value>,
        /// Allow rules to add.
        #[serde(default)]
        rules: Vec<String>,
        /// Where to keep them.
        #[serde(default)]
        remember: Remember,
    },
    /// Refuse the call.
    #[non_exhaustive]
    Deny {
        /// What to tell the model.
        #[serde(default)]
        feedback: String,
        /// End the turn too.
        #[serde(default)]
        interrupt: bool,
    },
    /// Suspend the turn, so that it can be answered later.
    Defer,
}

impl Answer {
    /// Allow this call only.
    pub fn allow() -> Self {
        Self::allow_and_remember(Vec::new(), Remember::Conversation)
    }

    /// Allow, and add rules: usually the request's `suggested_rules`.
    pub fn allow_and_remember(rules: Vec<String>, remember: Remember) -> Self {
        Self::Allow { input: None, rules, remember }
    }

    /// Refuse, and tell the model why. The feedback may be empty.
    pub fn deny(feedback: impl Into<String>) -> Self {
        Self::Deny { feedback: feedback.into(), interrupt: false }
    }

    /// Refuse and end the turn.
    pub fn interrupt(feedback: impl Into<String>) -> Self {
        Self::Deny { feedback: feedback.into(), interrupt: true }
    }

    /// Changes the input that an allowed call runs with. Other answers stay as they are.
    #[must_use]
    pub fn with_input(mut self, changed: Value) -> Self {
        if let Self::Allow { input, .. } = &mut self {
            *input = Some(changed);
        }
        self
    }
}

/// Asks a person whether a call may run. A session shows one prompt at a time.
///
/// This one passes each request to a user interface, and waits for the answer:
///
/// ```
/// use tokio::sync::{mpsc, oneshot};
/// use toolyard_core::{Answer, BoxError, PermissionRequest, Prompter, async_trait};
///
/// struct Dialog(mpsc::Sender<(String, oneshot::Sender<bool>)>);
///
/// #[async_trait]
/// impl Prompter for Dialog {
///     async fn ask(&self, request: PermissionRequest) -> Result<Answer, BoxError> {
///         let (reply, clicked) = oneshot::channel();
///         self.0.send((format!("Allow {}?", request.rendered), reply)).await?;
///         if clicked.await? { Ok(Answer::allow()) } else { Ok(Answer::deny("")) }
///     }
/// }
/// ```
#[async_trait]
pub trait Prompter: Send + Sync {
    /// Asks. The future is dropped if the call is cancelled.
    ///
    /// # Errors
    ///
    /// If the person cannot be reached. The call is then refused.
    async fn ask(&self, request: PermissionRequest) -> Result<Answer, BoxError>;
}

/// Keeps approved rules beyond the conversation.
#[async_trait]
pub trait RuleStore: Send + Sync {
    /// Adds allow rules to the settings file that `remember` names.
    ///
    /// # Errors
    ///
    /// If they cannot be saved. They then hold for this conversation only.
    async fn add_allow_rules(&self, rules: &[String], remember: Remember) -> Result<(), BoxError>;

    /// As [`add_allow_rules`](Self::add_allow_rules), with the session that they were approved in.
    #[doc(hidden)] // For the facade's settings, whose project may be in a remote workspace.
    async fn add_allow_rules_for(
        &self,
        _session: &crate::SessionState,
        rules: &[String],
        remember: Remember,
    ) -> Result<(), BoxError> {
        self.add_allow_rules(rules, remember).await
    }
}
