//! A turn that waits for answers, in the form in which it is stored.

use serde::{Deserialize, Serialize};
use toolyard_core::{Answer, CallResult, PermissionRequest, ToolCall};

const VERSION: u64 = 1;

/// A turn that waits for answers. It serialises with a format version, so it can be
/// [resumed](crate::Session::resume) in another process.
///
/// Keep it where only the host can change it, and resume it once: a copy resumed again would run
/// the waiting calls again.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Suspension(#[serde(deserialize_with = "crate::version::read::<VERSION, _, _>")] Saved);

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Saved {
    version: u64,
    calls: Vec<SavedCall>,
    notices: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub(crate) enum SavedCall {
    Finished { result: Box<CallResult> },
    Pending { call: ToolCall, question: Box<Question> },
    NotStarted { call: ToolCall },
}

/// A request, and a digest of exactly what it was about.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Question {
    pub(crate) request: PermissionRequest,
    pub(crate) digest: String,
}

/// The answer that a call was given while its turn was suspended.
#[derive(Debug)]
pub(crate) struct LateAnswer {
    pub(crate) answer: Answer,
    /// The digest of the question that it answers.
    pub(crate) digest: String,
}

impl Suspension {
    pub(crate) fn new(calls: Vec<SavedCall>, notices: Vec<String>) -> Self {
        Self(Saved { version: VERSION, calls, notices })
    }

    pub(crate) fn into_parts(self) -> (Vec<SavedCall>, Vec<String>) {
        (self.0.calls, self.0.notices)
    }

    /// The requests that wait for an answer, in call order.
    pub fn requests(&self) -> impl Iterator<Item = &PermissionRequest> {
        self.0.calls.iter().filter_map(|saved| match saved {
            SavedCall::Pending { question, .. } => Some(&question.request),
            _ => None,
        })
    }
}
