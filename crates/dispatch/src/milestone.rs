//! The points of a conversation at which its hooks run.

use std::sync::Arc;

use toolyard_core::Message;

/// Something that has happened round the calls of a conversation, for
/// [`Session::run_hooks`](crate::Session::run_hooks).
#[derive(Debug, Clone)]
#[must_use]
pub struct Milestone {
    pub(crate) point: Point,
    pub(crate) kind: String,
    pub(crate) text: String,
    pub(crate) history: Option<Arc<[Arc<Message>]>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Point {
    Start,
    Prompt,
    Answer,
    BeforeSummary,
    AfterSummary,
    Notification,
    End,
}

impl Milestone {
    /// The conversation begins: `SessionStart`, or `SubagentStart` in a sub-agent. It happens once,
    /// so a later one only waits for the first. [`shutdown`](crate::Session::shutdown) then runs
    /// `SessionEnd`.
    pub fn start() -> Self {
        Self::new(Point::Start, "", "")
    }

    /// The user has written this, and the model has not seen it yet: `UserPromptSubmit`.
    pub fn prompt(text: &str) -> Self {
        Self::new(Point::Prompt, "", text)
    }

    /// The model has answered with this: `Stop`, or `SubagentStop` in a sub-agent.
    pub fn answer(text: &str) -> Self {
        Self::new(Point::Answer, "", text)
    }

    /// The history is about to be summarised: `PreCompact`. The trigger is `manual` or `auto`.
    pub fn before_summary(trigger: &str) -> Self {
        Self::new(Point::BeforeSummary, trigger, "")
    }

    /// The history has been summarised: `PostCompact`, and then `SessionStart` with `compact`.
    pub fn after_summary(trigger: &str, summary: &str) -> Self {
        Self::new(Point::AfterSummary, trigger, summary)
    }

    /// A person is wanted: `Notification`, of a kind such as `idle_prompt`. The session sees to
    /// those for its own prompts.
    pub fn notification(kind: &str, message: &str) -> Self {
        Self::new(Point::Notification, kind, message)
    }

    /// The conversation ends: `SessionEnd`, with a reason such as `clear`. It happens once, and
    /// `shutdown` gives the reason `other`.
    pub fn end(reason: &str) -> Self {
        Self::new(Point::End, reason, "")
    }

    /// Gives hooks the conversation so far. Without it they get the one that was given last.
    pub fn with_history(mut self, history: &[Arc<Message>]) -> Self {
        self.history = Some(history.into());
        self
    }

    fn new(point: Point, kind: &str, text: &str) -> Self {
        Self { point, kind: kind.to_owned(), text: text.to_owned(), history: None }
    }
}
