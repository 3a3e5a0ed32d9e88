//! What no summary may take the place of.

use std::sync::Arc;

use toolyard_core::{Block, Message, Role};

use super::media;
use super::store::store;
use super::summary::is_summary;
use crate::context::CUT_OFF_NOTICE;
use crate::context::NextRequest;
use crate::context::weight::Weight;
use crate::history::rewrite::loads_a_tool;
use crate::history::voice::{as_the_user_sent, is_from_user, own_words, results};

/// The notice that starts a fork's own part of a conversation. Stored histories hold it, so it must
/// never change.
#[doc(hidden)] // For the tool that forks.
pub const FORK_MARKER: &str = "This conversation is a fork.";

/// Assumed where the window is not known, for how long a notice may be and still last.
const WINDOW_IF_UNKNOWN: u64 = 48_000;

/// The blocks of the message at `index` that stay word for word: the user's own, and the notices
/// that give the agent its task.
pub(super) fn blocks<'a>(next: &'a NextRequest<'_>, index: usize) -> Vec<&'a Block> {
    let message = &next.request.messages[index];
    let opens_a_sub_agent =
        index == 0 && next.session().state().agent.is_some() && is_only_notices(message);
    let opens_a_fork = message.content.iter().any(|block| block.notice_text() == Some(FORK_MARKER));
    if opens_a_sub_agent
        || (opens_a_fork && message.role == Role::User)
        || woke_the_agent(next, index)
    {
        return message.content.iter().filter(|block| block.is_notice()).collect();
    }
    own_words(message).collect()
}

/// Whether these notices started the latest run, as a scheduled prompt or a teammate's message does.
fn woke_the_agent(next: &NextRequest<'_>, index: usize) -> bool {
    let messages = &next.request.messages;
    let starts_a_run = |message: &Arc<Message>| is_from_user(message) || is_only_notices(message);
    if !is_only_notices(&messages[index]) || messages[index + 1..].iter().any(starts_a_run) {
        return false;
    }
    // A flood of notices is no task, and must not fill the window for good.
    let most = next.window().unwrap_or(WINDOW_IF_UNKNOWN) / 8;
    next.with.scales.blocks(&messages[index].content).tokens <= most
}

/// Not counting the notices that the loop itself adds in the middle of a run.
fn is_only_notices(message: &Message) -> bool {
    let is_news = |block: &Block| block.notice_text().is_some_and(|text| text != CUT_OFF_NOTICE);
    message.role == Role::User && message.content.iter().all(is_news) && !is_summary(message)
}

/// The weight of the blocks that cannot be freed, with the system prompt and the tools.
pub(super) fn weight(next: &NextRequest<'_>) -> Weight {
    let lasting = (0..next.request.messages.len()).flat_map(|index| blocks(next, index));
    let scales = &next.with.scales;
    scales.before_messages(&next.request) + scales.blocks(lasting)
}

/// What is left of the messages before `end` beside their summary, in order.
pub(super) fn messages(next: &NextRequest<'_>, end: usize) -> Vec<Arc<Message>> {
    let old = &next.request.messages[..end];
    let mut kept = Vec::new();
    for (index, message) in old.iter().enumerate() {
        if let Some(answer) = old.get(index + 1) {
            kept.extend(calls_that_load_tools(message, answer).into_iter().flatten());
        }
        let blocks = blocks(next, index);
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

    while weight(next).tokens > window / 10 * 9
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
        next.warnings.push(format!(
            "An earlier message was too long for the model, and was moved to {path}."
        ));
        let mut blocks: Vec<_> =
            message.content.iter().filter(|block| block.is_notice()).cloned().collect();
        blocks.push(Block::notice(&notice));
        next.request.messages[largest] = Arc::new(Message::new(Role::User, blocks));
    }
}
