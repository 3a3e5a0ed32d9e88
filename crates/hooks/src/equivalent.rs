//! Shows one call to the hooks of other tools, as the calls that would do the same work.
//!
//! People guard their files with hooks for Edit and Write. A patch must not get past those. The same
//! goes for hooks for Bash, and a command that another tool runs.

use toolyard_core::Access;

use crate::event::Event;
use crate::reply::Decision;
use crate::{HookCall, HookReply, PendingApproval, ToolFailure, ToolSuccess};

/// An event about one of a call's equivalents.
#[allow(clippy::large_enum_variant, reason = "there is only one at a time")]
pub(crate) enum PartEvent {
    Pre(HookCall),
    Approval(PendingApproval),
    Success(ToolSuccess),
    Failure(ToolFailure),
}

impl PartEvent {
    /// `None` after a success that leaves no file at the part's path: a formatter or a linter would
    /// fail.
    pub(crate) fn new(whole: Event<'_>, part: &HookCall) -> Option<Self> {
        let call = part.clone();
        Some(match whole {
            Event::Pre(_) => Self::Pre(call),
            Event::Approval(pending) => {
                Self::Approval(PendingApproval { call, request: pending.request.clone() })
            }
            Event::Success(_) if is_gone_afterwards(part, whole.call()) => return None,
            Event::Success(success) => {
                let mut success = ToolSuccess { call, ..success.clone() };
                if let Some(data) = success.data.as_object_mut()
                    && let Some(path) = part.input.get("file_path")
                {
                    data.insert("file_path".to_owned(), path.clone());
                }
                Self::Success(success)
            }
            Event::Failure(failed) => {
                Self::Failure(ToolFailure { call, failure: failed.failure.clone() })
            }
        })
    }

    pub(crate) fn as_event(&self) -> Event<'_> {
        match self {
            Self::Pre(call) => Event::Pre(call),
            Self::Approval(pending) => Event::Approval(pending),
            Self::Success(success) => Event::Success(success),
            Self::Failure(failed) => Event::Failure(failed),
        }
    }

    /// What a reply about a part means for the whole call, which it can neither allow nor rewrite.
    pub(crate) fn for_whole_call(&self, mut reply: HookReply) -> HookReply {
        let part = self.as_event().call();
        reply.decision = reply.decision.filter(|decision| *decision != Decision::Allow);
        let rewrites = reply.input.take().is_some_and(|input| input != part.input);
        if !rewrites || reply.decision == Some(Decision::Deny) {
            return reply;
        }
        let what = match part.input.get("file_path") {
            Some(path) => format!("changes to {path}"),
            None => format!("the command {}", part.input["command"]),
        };
        let tool = part.tool.name();
        let reason = format!(
            "A hook adjusts {what}, which it can do only to a call of {tool}. Use that tool."
        );
        reply.deciding(Decision::Deny, reason)
    }
}

fn is_gone_afterwards(part: &HookCall, whole: &HookCall) -> bool {
    let has_same_path = |other: &&HookCall| other.input["file_path"] == part.input["file_path"];
    let last = whole.equivalents.iter().rfind(has_same_path).unwrap_or(part);
    matches!(last.cx.accesses(), [Access::Remove(_)])
}
