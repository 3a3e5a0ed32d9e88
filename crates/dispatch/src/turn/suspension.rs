use serde::{Deserialize, Serialize};
use toolyard_core::{CallResult, PermissionRequest, ToolCall};

use crate::version::Version;

/// A turn that waits for answers. It serialises with a format version, so it can be
/// [resumed](crate::Session::resume) in another process.
///
/// Keep it where only the host can change it, and resume it once: a copy resumed again would run
/// the waiting calls again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Suspension {
    pub(crate) version: Version<1>,
    pub(crate) calls: Vec<SavedCall>,
    pub(crate) notices: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub(crate) enum SavedCall {
    Finished { result: CallResult },
    Pending { call: ToolCall, question: Box<Question> },
    NotStarted { call: ToolCall },
}

/// A request, and a digest of exactly what it was about.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Question {
    pub(crate) request: PermissionRequest,
    pub(crate) digest: String,
}

impl Suspension {
    /// The requests that wait for an answer, in call order.
    pub fn requests(&self) -> impl Iterator<Item = &PermissionRequest> {
        self.calls.iter().filter_map(|saved| match saved {
            SavedCall::Pending { question, .. } => Some(&question.request),
            _ => None,
        })
    }
}
