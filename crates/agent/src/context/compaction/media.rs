//! Keeps a request within its API's limits on bytes, images and PDF pages.

use std::sync::Arc;

use toolyard_core::wire::Protocol;
use toolyard_core::{Block, Message, Role};

use super::lasting;
use crate::context::NextRequest;
use crate::context::weight::{Weight, all_blocks};
use crate::history::voice::{own_words, results};

const NO_ROOM: &str = "[An image or a document is left out here, since the request has no \
    room for it. If you need it, ask for it again, and for less at a time.]";
const ATTACHMENT_DROPPED: &str =
    "An image or a document that was attached to a message has been dropped to make room.";
/// Anthropic allows more images and pages to a model whose window is over this.
const SMALL_WINDOW: u64 = 200_000;
const MB: u64 = 1_000_000;

/// The most that one request may hold, as each vendor documents it. Tokens are not limited here.
pub(super) fn limits(next: &NextRequest<'_>) -> Weight {
    let info = next.with.model.info();
    let has_large_window = info.context_tokens.is_some_and(|window| window > SMALL_WINDOW);
    let (bytes, images, pages) = match info.dialect.protocol() {
        Protocol::Anthropic if has_large_window => (32 * MB, 600, 600),
        Protocol::Anthropic => (32 * MB, 100, 100),
        Protocol::Chat | Protocol::Responses => (50 * MB, 1_500, u64::MAX),
        Protocol::Gemini => (20 * MB, 3_000, 1_000),
    };
    let bytes = bytes.min(next.with.gauge.learned_max_bytes().unwrap_or(u64::MAX));
    Weight { tokens: u64::MAX, bytes, images, pages }
}

/// Drops the oldest media. Those that the model has seen go until half of the limit is free, so
/// that the next rewrite is far off. The newest go only as far as the limit demands.
pub(super) fn keep_within_api_limits(next: &mut NextRequest<'_>) {
    let messages = &next.request.messages;
    if !messages.iter().any(|message| has_media(message)) {
        return;
    }
    let limits = limits(next);
    let mut total = next.weight();
    let half_if_over = |used: u64, limit: u64| if used > limit { limit / 2 } else { limit };
    let goal = Weight {
        tokens: u64::MAX,
        bytes: half_if_over(total.bytes, limits.bytes),
        images: half_if_over(total.images, limits.images),
        pages: half_if_over(total.pages, limits.pages),
    };
    let seen = count_seen(messages);
    drop_oldest(next, 0..seen, &mut total, goal);
    drop_oldest(next, seen..next.request.messages.len(), &mut total, limits);
}

/// Drops the oldest media among the user's own messages, until what lasts has at most `tokens`.
pub(super) fn drop_old_attachments(next: &mut NextRequest<'_>, tokens: u64) {
    let mut total = Weight { tokens: lasting::weight(next).tokens, ..Weight::default() };
    let goal = Weight { tokens, ..Weight::default() };
    for index in 0..count_seen(&next.request.messages) {
        if own_words(&next.request.messages[index]).any(|block| block.as_media().is_some()) {
            drop_oldest(next, index..index + 1, &mut total, goal);
        }
    }
}

/// Drops the oldest media in the results after the message at `from`, which take `tokens` in all,
/// until they take at most `room`.
pub(super) fn drop_from_results(next: &mut NextRequest<'_>, from: usize, tokens: u64, room: u64) {
    let mut total = Weight { tokens, ..Weight::default() };
    let goal = Weight { tokens: room, ..Weight::default() };
    for index in from..next.request.messages.len() {
        if results(&next.request.messages[index]).next().is_some() {
            drop_oldest(next, index..index + 1, &mut total, goal);
        }
    }
}

/// Drops all the media that the user has attached to one message.
pub(super) fn drop_attachments_of(message: &mut Arc<Message>) {
    for block in &mut Arc::make_mut(message).content {
        if block.as_media().is_some() {
            *block = Block::notice(NO_ROOM);
        }
    }
}

/// How many of the messages the model has replied to.
fn count_seen(messages: &[Arc<Message>]) -> usize {
    messages.iter().rposition(|message| message.role == Role::Assistant).unwrap_or(0)
}

fn has_media(message: &Message) -> bool {
    message.role == Role::User && all_blocks(message).any(|block| block.as_media().is_some())
}

/// Drops each medium in these messages that brings `total` nearer to `goal`.
fn drop_oldest(
    next: &mut NextRequest<'_>,
    messages: std::ops::Range<usize>,
    total: &mut Weight,
    goal: Weight,
) {
    let scales = &next.with.scales;
    for message in &mut next.request.messages[messages] {
        let is_in_the_way = |block: &Block, total: &Weight| {
            block.as_media().is_some() && helps(scales.block(block), total, &goal)
        };
        if !has_media(message) || !all_blocks(message).any(|block| is_in_the_way(block, total)) {
            continue;
        }
        let is_attached = results(message).next().is_none();
        for block in &mut Arc::make_mut(message).content {
            // Beside the user's own words, the note must not pass for theirs.
            let (blocks, note) = match block {
                Block::ToolResult(result) => (&mut result.content[..], Block::text(NO_ROOM)),
                _ => (std::slice::from_mut(block), Block::notice(NO_ROOM)),
            };
            for block in blocks {
                if is_in_the_way(block, total) {
                    *total = total.without(scales.block(block));
                    *block = note.clone();
                    if is_attached && !next.warnings.iter().any(|it| it == ATTACHMENT_DROPPED) {
                        next.warnings.push(ATTACHMENT_DROPPED.to_owned());
                    }
                }
            }
        }
    }
}

fn helps(medium: Weight, total: &Weight, goal: &Weight) -> bool {
    total.tokens > goal.tokens
        || total.bytes > goal.bytes
        || (total.images > goal.images && medium.images > 0)
        || (total.pages > goal.pages && medium.pages > 0)
}
