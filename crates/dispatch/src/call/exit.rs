//! The ways in which a call ends without a result from its tool, and their wording.

use std::any::Any;

use toolyard_core::{FailureKind, PermissionRequest, ToolError};

use crate::suspension::Question;

/// Why a call did not run.
#[derive(Debug)]
pub(crate) enum Exit {
    Refused(ToolError),
    /// Its approval will be given later, so the turn is suspended.
    Postponed(Box<Question>),
    /// It comes after a postponed call.
    HeldBack,
}

impl From<ToolError> for Exit {
    fn from(error: ToolError) -> Self {
        Self::Refused(error)
    }
}

pub(crate) fn denied(reason: &str) -> ToolError {
    ToolError::denied(format!(
        "Permission denied: {} Do not try to get round this; if you need it, tell the user.",
        sentence(reason)
    ))
}

/// The refusal for a request that got no answer, because of `why`.
pub(crate) fn unanswered(request: &PermissionRequest, why: &str) -> ToolError {
    let next = match request.suggested_rules.as_slice() {
        [] => "Ask the user, or do it another way.".to_owned(),
        [rule] => format!("The user can allow it with the rule {rule}"),
        rules => format!("The user can allow it with the rules {}", rules.join(" and ")),
    };
    let reason = sentence(&request.reason);
    let message =
        format!("{} needs approval: {reason} {why}, so it did not run. {next}", request.tool);
    ToolError::new(FailureKind::NeedsApproval, message)
}

/// The answer to a call that had not started when the user wrote again.
pub(crate) fn skipped() -> ToolError {
    let message = "This call was skipped, because the user has sent a new message. Read that \
                   first, and call again only if it is still wanted.";
    ToolError::new(FailureKind::Cancelled, message)
}

/// A panic as an error. The panic's message may hold anything, so only the host sees it.
pub(crate) fn crashed(when: &str, panic: &(dyn Any + Send)) -> ToolError {
    let text = match panic.downcast_ref::<String>() {
        Some(text) => text.as_str(),
        None => panic.downcast_ref::<&str>().copied().unwrap_or("a panic"),
    };
    let message = format!("This call crashed {when}. Try another way, and tell the user.");
    ToolError::failed(message).with_source(text)
}

/// The text with a closing full stop.
fn sentence(text: &str) -> String {
    let text = text.trim();
    if text.ends_with(['.', '!', '?']) { text.to_owned() } else { format!("{text}.") }
}
