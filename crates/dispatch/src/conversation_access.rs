//! What a session's tools can do with its conversation, which decides whether some are offered.

use toolyard_core::{ChildKind, Extension, Inherit, SessionState};

/// How far tools can reach the conversation. In a host's own loop a session has neither value,
/// because its tools are chosen before any turn shows whether it is given the conversation.
#[doc(hidden)] // For `toolyard-agent`, `toolyard-mcp`, `toolyard-subagents` and the binary.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConversationAccess {
    /// Another program keeps it.
    Never,
    /// toolyard's own loop keeps it, so tools can replace results too.
    Rewrite,
}

impl ConversationAccess {
    /// What is known of this session.
    pub fn of(session: &SessionState) -> Option<Self> {
        session.extensions.get::<Self>().as_deref().copied()
    }
}

impl Extension for ConversationAccess {
    fn inherit(kind: ChildKind) -> Inherit {
        // A fork must be offered exactly its parent's tools.
        if kind == ChildKind::Fork { Inherit::Shared } else { Inherit::Fresh }
    }
}
