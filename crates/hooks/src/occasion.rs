//! The events by name, and what sets each apart.

use std::time::Duration;

use serde::{Deserialize, Serialize};

const USUAL_TIME: Duration = Duration::from_secs(600);
/// A person is waiting.
const PROMPT_TIME: Duration = Duration::from_secs(30);
/// The program is about to exit.
const END_TIME: Duration = Duration::from_millis(1500);
const LONGEST_END_TIME: Duration = Duration::from_secs(60);

/// Which event is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[doc(hidden)] // Only toolyard-dispatch runs hooks.
#[allow(clippy::exhaustive_enums, reason = "hidden items are not promised")]
pub enum Occasion {
    Pre,
    Approval,
    Success,
    Failure,
    SessionStart,
    UserPromptSubmit,
    Stop,
    SubagentStart,
    SubagentStop,
    PreCompact,
    PostCompact,
    SessionEnd,
    Notification,
}

impl Occasion {
    pub(crate) const ALL: [Self; 13] = [
        Self::Pre,
        Self::Approval,
        Self::Success,
        Self::Failure,
        Self::SessionStart,
        Self::UserPromptSubmit,
        Self::Stop,
        Self::SubagentStart,
        Self::SubagentStop,
        Self::PreCompact,
        Self::PostCompact,
        Self::SessionEnd,
        Self::Notification,
    ];

    /// The name that settings files use.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Pre => "PreToolUse",
            Self::Approval => "PermissionRequest",
            Self::Success => "PostToolUse",
            Self::Failure => "PostToolUseFailure",
            Self::SessionStart => "SessionStart",
            Self::UserPromptSubmit => "UserPromptSubmit",
            Self::Stop => "Stop",
            Self::SubagentStart => "SubagentStart",
            Self::SubagentStop => "SubagentStop",
            Self::PreCompact => "PreCompact",
            Self::PostCompact => "PostCompact",
            Self::SessionEnd => "SessionEnd",
            Self::Notification => "Notification",
        }
    }

    pub(crate) fn is_about_a_call(self) -> bool {
        matches!(self, Self::Pre | Self::Approval | Self::Success | Self::Failure)
    }

    pub(crate) fn is_a_stop(self) -> bool {
        matches!(self, Self::Stop | Self::SubagentStop)
    }

    pub(crate) fn is_only_at_the_root(self) -> bool {
        matches!(self, Self::SessionStart | Self::UserPromptSubmit | Self::SessionEnd)
    }

    /// Whether exit code 2 and `"decision": "block"` keep something from happening.
    pub(crate) fn can_be_blocked(self) -> bool {
        self.is_a_stop() || matches!(self, Self::Pre | Self::UserPromptSubmit | Self::PreCompact)
    }

    /// Whether a hook can forbid or withhold anything.
    pub(crate) fn can_restrict(self) -> bool {
        self.is_about_a_call() || self.can_be_blocked()
    }

    pub(crate) fn has_matcher(self) -> bool {
        !matches!(self, Self::UserPromptSubmit | Self::Stop)
    }

    /// Whether what a command prints, other than JSON, is a note for the model.
    pub(crate) fn takes_plain_text(self) -> bool {
        matches!(self, Self::SessionStart | Self::UserPromptSubmit)
    }

    /// How long a hook may take, if it has asked for `wanted`.
    pub(crate) fn time_limit(self, wanted: Option<Duration>) -> Duration {
        match self {
            Self::SessionEnd => wanted.unwrap_or(END_TIME).min(LONGEST_END_TIME),
            Self::UserPromptSubmit => wanted.unwrap_or(PROMPT_TIME),
            _ => wanted.unwrap_or(USUAL_TIME),
        }
    }
}
