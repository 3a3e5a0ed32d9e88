//! Step 1: old results give way to stubs.

use std::sync::Arc;

use futures_util::future::join_all;
use toolyard_core::{Block, ToolResult};
use toolyard_dispatch::Session;

use super::reminders::Reminders;
use super::store::store;
use crate::context::NextRequest;
use crate::history::rewrite::{loads_a_tool, put_stub};
use crate::history::voice::is_media_of_a_result;

const STUB_START: &str = "[Cleared to make room.";
const MEDIA_STUB: &str = "[Cleared to make room. It was not kept.]";
/// About what a stub takes. A result is cleared only if it takes twice that.
const STUB_TOKENS: u64 = 50;
const STORED_AT_ONCE: usize = 16;

/// The results that can be cleared.
pub(super) struct Clearing {
    /// For each, the index of its message and its own index there.
    places: Vec<(usize, usize)>,
    /// The tokens that clearing them would free.
    pub(super) gain: u64,
}

impl Clearing {
    /// Chooses among the results before the message at `whole_from`.
    pub(super) fn plan(next: &NextRequest<'_>, whole_from: usize, reminders: &Reminders) -> Self {
        let mut clearing = Self { places: Vec::new(), gain: 0 };
        let messages = &next.request.messages[..whole_from];
        for (index, message) in messages.iter().enumerate().skip(1) {
            for (position, block) in message.content.iter().enumerate() {
                if is_media_of_a_result(block, message) {
                    let tokens = next.with.scales.block(block).tokens;
                    clearing.places.push((index, position));
                    clearing.gain += tokens.saturating_sub(STUB_TOKENS);
                }
                let Block::ToolResult(result) = block else { continue };
                let tokens = next.with.scales.block(block).tokens;
                // A tool with a reminder has results that must last, as a skill's instructions must.
                // They stay until a summary brings the reminder in their place.
                let call = messages[index - 1].calls().find(|call| call.id == result.call_id);
                let must_last = call.is_some_and(|call| reminders.has_one_from(&call.name));
                if tokens > 2 * STUB_TOKENS
                    && !must_last
                    && !loads_a_tool(result)
                    && !is_stub(result)
                {
                    clearing.places.push((index, position));
                    clearing.gain += tokens - STUB_TOKENS;
                }
            }
        }
        clearing
    }

    pub(super) async fn carry_out(self, next: &mut NextRequest<'_>) {
        // Several at once, since in a remote session each one waits for the link.
        for places in self.places.chunks(STORED_AT_ONCE) {
            let mut storing = Vec::new();
            for &(index, position) in places {
                let block = &next.request.messages[index].content[position];
                storing.push(stub_for(block, next.session()));
            }
            let stubs = join_all(storing).await;
            for (&(index, position), stub) in places.iter().zip(stubs) {
                match &mut Arc::make_mut(&mut next.request.messages[index]).content[position] {
                    Block::ToolResult(result) => put_stub(result, &stub),
                    media => *media = Block::text(stub),
                }
            }
        }
    }
}

/// A stub with a long path may be over the size for clearing.
fn is_stub(result: &ToolResult) -> bool {
    let [Block::Text { text, .. }] = &result.content[..] else { return false };
    text.starts_with(STUB_START) && !text.contains('\n') && text.len() < 2_000
}

/// Stores a result's text, and says where it is.
async fn stub_for(block: &Block, session: &Session) -> String {
    let Block::ToolResult(result) = block else { return MEDIA_STUB.to_owned() };
    let text = Block::join_text(&result.content);
    let mut stub = STUB_START.to_owned();
    if !text.is_empty() {
        stub += &match store(session, &result.call_id, text).await {
            Ok(path) => format!(" Its text is in {path} ."),
            Err(error) => format!(" Its text could not be stored: {error}."),
        };
    }
    if result.content.iter().any(|block| block.as_media().is_some()) {
        stub += " Its images and documents were not kept.";
    }
    stub + "]"
}
