//! The newest turns: which of them stay whole, and step 3, for when even those are too large.

use std::sync::Arc;

use toolyard_core::support::{estimate_tokens, fair_share};
use toolyard_core::{Block, Message, Role};
use toolyard_dispatch::Session;

use super::room::Room;
use super::store::{SMALLEST_EXCERPT, excerpt};
use super::{lasting, media};
use crate::context::{NextRequest, Occasion};
use crate::history::rewrite::loads_a_tool;
use crate::history::voice::{is_media_of_a_result, results};

/// The index of the first message that stays whole. Those from there on take at most a quarter of
/// the room, but always include the model's latest reply, whose results it has yet to see. The one
/// exception is a reply that would not fit even with its results cut.
pub(super) fn start_of_whole_turns(next: &NextRequest<'_>, room: &Room) -> usize {
    let messages = &next.request.messages;
    let Some(latest_reply) = messages.iter().rposition(|message| message.role == Role::Assistant)
    else {
        return 0;
    };
    let mut start = (0..=latest_reply).rfind(|index| may_start_at(messages, *index)).unwrap_or(0);

    let savings =
        |piece: &Piece| piece.media_tokens + piece.text_tokens.saturating_sub(SMALLEST_EXCERPT);
    let savings: u64 = pieces(next, start).iter().map(savings).sum();
    let mut tokens: u64 = (start..messages.len()).map(|index| freeable_tokens(next, index)).sum();
    if room.lasting + tokens.saturating_sub(savings) > room.ceiling() {
        let mut later = latest_reply + 1..messages.len();
        return later.find(|index| may_start_at(messages, *index)).unwrap_or(messages.len());
    }

    let mut allowance = room.free() / 4;
    if next.occasion == Occasion::Demand {
        allowance = allowance.min(room.used.saturating_sub(room.lasting) / 4);
    }
    for index in (0..start).rev() {
        tokens += freeable_tokens(next, index);
        if tokens > allowance {
            break;
        }
        if may_start_at(messages, index) {
            start = index;
        }
    }
    start
}

/// A cut may not part results from their calls, nor a paused reply from its continuation.
fn may_start_at(messages: &[Arc<Message>], index: usize) -> bool {
    let is_reply = |index: usize| messages[index].role == Role::Assistant;
    let is_continuation = index > 0 && is_reply(index) && is_reply(index - 1);
    results(&messages[index]).next().is_none() && !is_continuation
}

/// The weight of the message at `index`, without its lasting blocks.
pub(super) fn freeable_tokens(next: &NextRequest<'_>, index: usize) -> u64 {
    let message = &next.request.messages[index];
    let scales = &next.with.scales;
    scales.blocks(&message.content).tokens - scales.blocks(lasting::blocks(next, index)).tokens
}

/// A result, a failed one's medium or a notice, which can be cut.
struct Piece {
    message: usize,
    position: usize,
    text_tokens: u64,
    media_tokens: u64,
}

fn pieces(next: &NextRequest<'_>, from: usize) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for (index, message) in next.request.messages.iter().enumerate().skip(from) {
        if message.role != Role::User {
            continue;
        }
        let lasting = lasting::blocks(next, index);
        for (position, block) in message.content.iter().enumerate() {
            let text = match block {
                Block::ToolResult(result) if !loads_a_tool(result) => {
                    Block::join_text(&result.content)
                }
                Block::Text { text, .. }
                    if !lasting.iter().any(|kept| std::ptr::eq(*kept, block)) =>
                {
                    text.clone()
                }
                _ if is_media_of_a_result(block, message) => String::new(),
                _ => continue,
            };
            let text_tokens = estimate_tokens(&text) as u64;
            let media_tokens = next.with.scales.block(block).tokens.saturating_sub(text_tokens);
            pieces.push(Piece { message: index, position, text_tokens, media_tokens });
        }
    }
    pieces
}

/// Cuts the results and notices after the message at `from`, until the request has at most
/// `ceiling` tokens. Media cannot be cut, so the first of them go whole, and the longest texts share
/// the room that is left.
pub(super) async fn cut_to_fit(next: &mut NextRequest<'_>, from: usize, ceiling: u64) {
    let excess = next.weight().tokens.saturating_sub(ceiling);
    if excess == 0 {
        return;
    }
    let all = pieces(next, from);
    let text_tokens: u64 = all.iter().map(|piece| piece.text_tokens).sum();
    let media_tokens: u64 = all.iter().map(|piece| piece.media_tokens).sum();
    let room = (text_tokens + media_tokens).saturating_sub(excess);
    media::drop_from_results(
        next,
        from,
        media_tokens,
        room.saturating_sub(text_tokens).max(room / 2),
    );

    let excess = next.weight().tokens.saturating_sub(ceiling) as usize;
    let all = pieces(next, from);
    let sizes: Vec<_> = all.iter().map(|piece| piece.text_tokens as usize).collect();
    let room = sizes.iter().sum::<usize>().saturating_sub(excess);
    let share = (fair_share(sizes, room) as u64).max(SMALLEST_EXCERPT);
    let session = next.session().clone();
    for piece in all.iter().filter(|piece| piece.text_tokens > share) {
        let message = Arc::make_mut(&mut next.request.messages[piece.message]);
        cut(&mut message.content[piece.position], share, &session).await;
    }
}

async fn cut(block: &mut Block, tokens: u64, session: &Session) {
    if let Block::ToolResult(result) = block {
        let text =
            excerpt(session, &result.call_id, Block::join_text(&result.content), tokens).await;
        result.content.retain(|inner| inner.as_text().is_none());
        result.content.insert(0, Block::text(text));
    } else {
        // Wrapped anew, so that it stays a notice however little of its start is kept.
        let text = block.notice_text().or(block.as_text()).unwrap_or_default().to_owned();
        *block = Block::notice(&excerpt(session, "notice", text, tokens).await);
    }
}
