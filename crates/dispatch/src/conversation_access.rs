//! What a session's tools can do with its conversation, which decides whether some are offered.

use toolyard_core::{ChildKind, Extension, Inherit, SessionState};

/// How far tools can reach the conversation. A session has none of these until that is known.
#[doc(hidden)] // For `toolyard-agent`, `toolyard-mcp` and `toolyard-subagents`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum ConversationAccess {
    /// Another program keeps it.
    Never,
    /// The host gives it to its turns.
    Read,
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
