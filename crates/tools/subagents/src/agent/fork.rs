//! A child that inherits the conversation.

use std::sync::Arc;

use toolyard_agent::FORK_MARKER;
use toolyard_core::{
    Block, ChildKind, Context, Conversation, Extension, Inherit, Message, Role, ToolError,
    ToolResult,
};
use toolyard_dispatch::ConversationAccess;
use toolyard_registry::Gate;

use crate::child::Opening;
use crate::teams::coordinator;

pub(crate) const NAME: &str = "fork";
pub(super) const MAX_TURNS: u32 = 200;
/// The same for every call and every fork, so that siblings share their prefix.
const PLACEHOLDER: &str = "The agent that you were forked from gets this result.";

/// Marks the session of a fork, and those of its descendants.
pub(super) struct InFork;

impl Extension for InFork {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

pub(super) fn gate() -> Gate {
    let is_interactive = Gate::predicate(|session| session.interactive);
    // A description cannot change once it is sent, so a host that has not said yet gets forks.
    let may_share = Gate::predicate(|session| {
        ConversationAccess::of(session) != Some(ConversationAccess::Never)
    });
    Gate::all([Gate::flag("fork"), is_interactive, may_share, !coordinator::gate()])
}

/// The exchange to inherit, if this call may fork.
pub(super) fn source(cx: &Context) -> Result<&Conversation, ToolError> {
    let marker = Block::notice(FORK_MARKER);
    let is_marked =
        |message: &Arc<Message>| message.role == Role::User && message.content.contains(&marker);
    let has_marker =
        cx.conversation().is_some_and(|it| it.request().messages.iter().any(is_marked));
    if has_marker || cx.session().extensions.get::<InFork>().is_some() {
        return Err(ToolError::invalid(
            "A fork cannot fork again. Do the work with your own tools.",
        ));
    }
    cx.conversation().ok_or_else(|| {
        ToolError::invalid("This program does not share the conversation, so there is none to fork. Use another subagent_type.")
    })
}

/// The parent's request, then its reply, then a message that differs only in its last block.
pub(super) async fn opening(conversation: &Conversation, directive: &str) -> Opening {
    let request = conversation.request();
    let reply = conversation.reply().await;
    let result = |id| Block::ToolResult(ToolResult::new(id, vec![Block::text(PLACEHOLDER)], false));
    let notices =
        [FORK_MARKER, include_str!("fork_rules.md").trim_end(), directive].map(Block::notice);
    let blocks = reply.calls().map(|call| result(&call.id)).chain(notices).collect();
    let mut history = request.messages.clone();
    history.extend([reply, Arc::new(Message::new(Role::User, blocks))]);
    Opening::Inherited { system: request.system.clone(), history, max_tokens: request.max_tokens }
}
