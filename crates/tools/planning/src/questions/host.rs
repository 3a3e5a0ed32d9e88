//! The host's side of a question.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_core::{BoxError, ChildKind, Extension, Inherit, async_trait};

/// A question with options.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Question {
    /// The question, as a whole sentence.
    #[schemars(length(max = 2000))]
    pub question: String,
    /// A label of at most 12 characters, such as "Database".
    #[schemars(length(max = 12))]
    pub header: String,
    /// Two to four options.
    #[schemars(length(min = 2, max = 4))]
    pub options: Vec<Choice>,
    /// Whether several options may be chosen.
    #[serde(default)]
    pub multi_select: bool,
}

/// One option.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Choice {
    /// A few words.
    #[schemars(length(max = 200))]
    pub label: String,
    /// What choosing it means.
    #[serde(default)]
    #[schemars(length(max = 2000))]
    pub description: String,
    /// A sample of the result, such as code or a sketch, which the user may be shown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 20_000))]
    pub preview: Option<String>,
}

/// Questions that wait for a person. It serialises, so a web UI can carry it.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct QuestionRequest {
    /// The call's id.
    pub call_id: String,
    /// The sub-agent that asks.
    pub agent: Option<String>,
    /// One to four questions, with secrets masked.
    pub questions: Vec<Question>,
}

/// Puts questions to a person. No permission prompt of the conversation shows meanwhile.
#[async_trait]
pub trait Asker: Send + Sync {
    /// Returns a list for each question, in order: the labels chosen, the person's own words, or
    /// nothing if they skipped it. The future is dropped if the call is cancelled.
    async fn ask(&self, request: QuestionRequest) -> Result<Vec<Vec<String>>, BoxError>;
}

/// The session extension that brings [`AskUserQuestion`](crate::AskUserQuestion) into the pool.
/// Sub-agents share it.
pub struct Questions(pub(super) Box<dyn Asker>);

impl Questions {
    /// Questions go to `asker`.
    pub fn new(asker: impl Asker + 'static) -> Self {
        Self(Box::new(asker))
    }
}

impl Extension for Questions {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

impl std::fmt::Debug for Questions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Questions").finish_non_exhaustive()
    }
}
