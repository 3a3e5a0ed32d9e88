//! What no summary may take the place of.

use std::sync::Arc;

use toolyard_core::{Block, Message, Role};

use super::media;
use super::store::store;
use super::summary::is_summary;
use crate::context::NextRequest;
use crate::history::rewrite::loads_a_tool;
use crate::history::voice::{as_the_user_sent, is_from_user, own_words, results};

/// The notice that starts a fork's own part of a conversation. Stored histories hold it, so it must
/// never change.
#[doc(hidden)] // For the tool that forks.
pub const FORK_MARKER: &str = "This conversation is a fork.";

/// The blocks of the message at `index` that stay word for word: the user's own, and the notices
/// that give a sub-agent its task.
pub(super) fn blocks(index: usize, message: &Message) -> Vec<&Block> {
    let is_opening = index == 0 && !is_from_user(message) && !is_summary(message);
    let is_a_task = is_opening || message.content.contains(&Block::notice(FORK_MARKER));
    if message.role == Role::User && is_a_task {
        return message.content.iter().filter(|block| block.is_notice()).collect();
    }
    own_words(message).collect()
}

/// The weight of everything that cannot be freed.
pub(super) fn tokens(next: &NextRequest<'_>) -> u64 {
    let messages = next.request.messages.iter().enumerate();
    let lasting = messages.flat_map(|(index, message)| blocks(index, message));
    let scales = &next.with.scales;
    scales.before_messages(&next.request).tokens + scales.blocks(lasting).tokens
}

/// What is left of the old messages beside their summary, in order.
pub(super) fn messages(old: &[Arc<Message>]) -> Vec<Arc<Message>> {
    let mut kept = Vec::new();
    for (index, message) in old.iter().enumerate() {
        if let Some(answer) = old.get(index + 1) {
            kept.extend(calls_that_load_tools(message, answer).into_iter().flatten());
        }
        let blocks = blocks(index, message);
        if blocks.len() == message.content.len() {
            kept.push(message.clone());
        } else if !blocks.is_empty() {
            kept.push(Arc::new(Message::new(Role::User, blocks.into_iter().cloned().collect())));
        }
    }
    kept
}

/// An API that loads tools by itself keeps one loaded only while the history holds the result that
/// refers to it.
fn calls_that_load_tools(reply: &Message, answer: &Message) -> Option<[Arc<Message>; 2]> {
    let mut calls = Vec::new();
    let mut answers = Vec::new();
    for result in results(answer).filter(|result| loads_a_tool(result)) {
        let call = reply.calls().find(|call| call.id == result.call_id)?;
        calls.push(Block::ToolUse(call.clone()));
        answers.push(Block::ToolResult(result.clone()));
    }
    if calls.is_empty() {
        return None;
    }
    Some([Message::new(Role::Assistant, calls), Message::new(Role::User, answers)].map(Arc::new))
}

/// A message that was too long for the model would fail every later run too. So once the user has
/// written again, it is moved to a file, and a notice says where it is. This happens only to a
/// message that the model has never answered, and only if the user's messages cannot fit otherwise.
pub(super) async fn set_aside_unanswered(next: &mut NextRequest<'_>, window: u64) {
    let messages = &next.request.messages;
    // After a summary, answered messages also have no reply after them.
    let is_after_an_answer =
        |message: &Arc<Message>| message.role == Role::Assistant || is_summary(message);
    let first = messages.iter().rposition(is_after_an_answer).map_or(0, |index| index + 1);
    let mut unanswered: Vec<_> =
        (first..messages.len()).filter(|index| is_from_user(&messages[*index])).collect();
    unanswered.pop();
    unanswered.sort_by_key(|index| next.with.scales.blocks(own_words(&messages[*index])).tokens);

    while tokens(next) > window / 10 * 9
        && let Some(largest) = unanswered.pop()
    {
        let is_the_cause = |next: &NextRequest<'_>| {
            next.with.scales.blocks(own_words(&next.request.messages[largest])).tokens > window / 20
        };
        if !is_the_cause(next) {
            return;
        }
        // The words beside an image may well fit without it.
        media::drop_attachments_of(&mut next.request.messages[largest]);
        if !is_the_cause(next) {
            continue;
        }
        let message = next.request.messages[largest].clone();
        let text = as_the_user_sent(&message).text();
        let Ok(path) = store(next.session(), "message", text).await else { return };
        let notice = format!(
            "The user sent a message here that is too long for your context. Its text is in {path} ; \
             Grep it, or Read it with offset and limit."
        );
        let mut blocks: Vec<_> =
            message.content.iter().filter(|block| block.is_notice()).cloned().collect();
        blocks.push(Block::notice(&notice));
        next.request.messages[largest] = Arc::new(Message::new(Role::User, blocks));
    }
}
