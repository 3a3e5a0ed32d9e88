use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use toolyard_core::support::lock;
use toolyard_core::{Answer, BoxError, PermissionRequest, Prompter, async_trait};

/// A [`Prompter`] that gives set answers and records what it was asked. Clones share both.
#[derive(Debug, Clone)]
pub struct RecordingPrompter {
    answers: Arc<Mutex<VecDeque<Answer>>>,
    afterwards: Option<Answer>,
    requests: Arc<Mutex<Vec<PermissionRequest>>>,
}

impl RecordingPrompter {
    /// Gives these answers in order, and then fails.
    pub fn new(answers: impl IntoIterator<Item = Answer>) -> Self {
        let answers = Arc::new(Mutex::new(answers.into_iter().collect()));
        Self { answers, afterwards: None, requests: Arc::default() }
    }

    /// Gives this answer every time.
    pub fn always(answer: Answer) -> Self {
        Self { afterwards: Some(answer), ..Self::new([]) }
    }

    /// What it has been asked so far.
    pub fn requests(&self) -> Vec<PermissionRequest> {
        lock(&self.requests).clone()
    }
}

#[async_trait]
impl Prompter for RecordingPrompter {
    async fn ask(&self, request: PermissionRequest) -> Result<Answer, BoxError> {
        lock(&self.requests).push(request);
        let answer = lock(&self.answers).pop_front().or_else(|| self.afterwards.clone());
        answer.ok_or_else(|| "the recording prompter has run out of answers".into())
    }
}
