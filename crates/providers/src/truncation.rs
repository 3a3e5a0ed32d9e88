//! Notices a server that drops part of its input without saying so, as Ollama does.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use toolyard_core::{Block, Usage};

use crate::outgoing::Outgoing;

/// The estimate here must err on the low side, or the warning would be given falsely. That rules out
/// `estimate_tokens`, which counts indentation in full and charges more for text outside ASCII.
const BYTES_PER_TOKEN: u64 = 4;
/// Below this, the estimate is too rough to go by.
const MIN_SENT_TOKENS: u64 = 2_000;

/// Compares one request's size with what the server says that it read.
pub(crate) struct TruncationCheck {
    sent_tokens: u64,
    /// A provider warns once.
    has_warned: Arc<AtomicBool>,
}

impl TruncationCheck {
    /// `None` where no warning could follow: the vendors' own services refuse what does not fit.
    pub(crate) fn new(sent: &Outgoing<'_>, has_warned: &Arc<AtomicBool>) -> Option<Self> {
        if sent.is_own_service || has_warned.load(Ordering::Relaxed) {
            return None;
        }
        let mut bytes = weight(sent.system.unwrap_or_default());
        for tool in sent.tools.iter().filter(|tool| tool["defer_loading"] != true) {
            bytes += weight(&tool.to_string());
        }
        for message in &sent.history {
            bytes += message.content.iter().map(block_weight).sum::<u64>();
        }
        Some(Self { sent_tokens: bytes / BYTES_PER_TOKEN, has_warned: Arc::clone(has_warned) })
    }

    pub(crate) fn warning(self, usage: Usage) -> Option<String> {
        let sent = self.sent_tokens;
        let read = usage.total() - usage.output_tokens;
        let is_far_fewer = read < sent * 6 / 10;
        // Windows are usually a power of two, and a prompt that was cut to fit is counted as that
        // number or one less. Such a count is a strong sign by itself, so it is enough that our low
        // estimate comes near it.
        let is_a_window = read.is_power_of_two() || read.saturating_add(1).is_power_of_two();
        let was_cut = is_far_fewer || (is_a_window && read < sent * 3 / 2);
        if read == 0 || sent < MIN_SENT_TOKENS || !was_cut {
            return None;
        }
        if self.has_warned.swap(true, Ordering::Relaxed) {
            return None;
        }
        let sign = if is_far_fewer {
            format!("where about {sent} were sent")
        } else {
            "which looks like the size of its window".to_owned()
        };
        Some(format!(
            "The server counted {read} tokens of input, {sign}, so it may be dropping messages. \
             Give the model a larger window; for Ollama, start the server with \
             OLLAMA_CONTEXT_LENGTH=65536."
        ))
    }
}

/// Thinking and media are not counted, since servers differ in what they make of them.
fn block_weight(block: &Block) -> u64 {
    match block {
        Block::Text { text, .. } => weight(text),
        Block::ToolUse(call) => weight(&call.input.to_string()),
        Block::ToolResult(result) => result.content.iter().map(block_weight).sum(),
        _ => 0,
    }
}

/// A text's length in bytes, where a run of equal bytes, such as an indent, counts as one.
fn weight(text: &str) -> u64 {
    text.as_bytes().chunk_by(|a, b| a == b).count() as u64
}
