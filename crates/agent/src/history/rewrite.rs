//! What every rewrite of a history entails, whoever makes it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use toolyard_core::wire::Protocol;
use toolyard_core::{Block, Forgotten, Message, ToolResult};
use toolyard_dispatch::Session;

use super::voice::results;

/// Whether `new` starts with all of `old`, so that nothing has been rewritten.
pub(crate) fn only_grows(old: &[Arc<Message>], new: &[Arc<Message>]) -> bool {
    old.len() <= new.len()
        && old.iter().zip(new).all(|(old, new)| Arc::ptr_eq(old, new) || old == new)
}

/// Puts a short text in the place of a result's content.
pub(crate) fn put_stub(result: &mut ToolResult, stub: &str) {
    // A deferred tool stays loaded only while the history holds its reference.
    if loads_a_tool(result) {
        result.content.retain(is_tool_reference);
    } else {
        result.content = vec![Block::text(stub)];
    }
}

pub(crate) fn loads_a_tool(result: &ToolResult) -> bool {
    result.content.iter().any(is_tool_reference)
}

fn is_tool_reference(block: &Block) -> bool {
    block.kind() == "tool_reference"
}

/// Removes the thinking that a rewrite has made invalid. Anthropic's signature covers everything
/// before it. The other protocols need their thinking back even after a change.
pub(crate) fn drop_bound_thinking(messages: &mut Vec<Arc<Message>>) {
    let is_bound =
        |block: &Block| block.is_thinking() && block.private_to() == Some(Protocol::Anthropic);
    for message in messages.iter_mut() {
        if message.content.iter().any(is_bound) {
            Arc::make_mut(message).content.retain(|block| !is_bound(block));
        }
    }
    messages.retain(|message| !message.content.is_empty());
}

/// Tells the session of each result that `old` has and `new` lacks or has changed.
pub(crate) fn forget_lost_results(session: &Session, old: &[Arc<Message>], new: &[Arc<Message>]) {
    // Some servers use an id again in each reply.
    let mut kept: HashMap<&str, Vec<&ToolResult>> = HashMap::new();
    for result in new.iter().flat_map(|message| results(message)) {
        kept.entry(&result.call_id).or_default().push(result);
    }
    let mut lost = HashSet::new();
    for result in old.iter().flat_map(|message| results(message)) {
        if !kept.get(result.call_id.as_str()).is_some_and(|same_id| same_id.contains(&result)) {
            lost.insert(result.call_id.as_str());
        }
    }
    // Also if nothing is lost here: the session may have seen results that neither history has.
    let visible: Vec<_> = kept.into_keys().filter(|id| !lost.contains(id)).collect();
    session.keep_in_sight(&visible, !lost.is_empty());
    if !lost.is_empty() {
        session.forget(&Forgotten::Calls(lost.into_iter().map(str::to_owned).collect()));
    }
}

/// Whether each message answers exactly the calls of the one before it, as every API demands.
pub(crate) fn calls_and_results_pair(messages: &[Arc<Message>]) -> bool {
    let mut open: Vec<&str> = Vec::new();
    for message in messages {
        if !results(message).map(|result| result.call_id.as_str()).eq(open) {
            return false;
        }
        open = message.calls().map(|call| call.id.as_str()).collect();
    }
    open.is_empty() && !messages.is_empty()
}
