//! Writes messages as plain text, for the model that summarises them and for a file.

use std::sync::Arc;

use toolyard_core::{Block, Message, Role};

use crate::history::voice::own_words;

/// One block of a message.
pub(super) struct Entry {
    heading: &'static str,
    pub(super) text: String,
    /// It is a call's input or its result, of which a summary needs only the two ends.
    pub(super) is_bulk: bool,
}

impl Entry {
    /// Every line of the text is marked, so that nothing in a result can pass for a heading.
    pub(super) fn written_with(&self, text: &str) -> String {
        format!("{}:\n> {}\n", self.heading, text.replace('\r', "").replace('\n', "\n> "))
    }
}

/// Thinking and a provider's own blocks are left out.
pub(super) fn entries(messages: &[Arc<Message>]) -> Vec<Entry> {
    let mut entries = Vec::new();
    for message in messages {
        let from_user: Vec<_> = own_words(message).collect();
        for block in &message.content {
            let author = if message.role == Role::Assistant {
                "Agent"
            } else if from_user.iter().any(|own| std::ptr::eq(*own, block)) {
                "User"
            } else {
                "Notice"
            };
            let entry = match block {
                Block::ToolUse(call) => bulk("Call", format!("{} {}", call.name, call.input)),
                Block::ToolResult(result) => {
                    let texts: Vec<_> = result.content.iter().filter_map(text_of).collect();
                    bulk(if result.is_error { "Error" } else { "Result" }, texts.join("\n"))
                }
                _ => {
                    let Some(text) = text_of(block) else { continue };
                    Entry { heading: author, text, is_bulk: false }
                }
            };
            entries.push(entry);
        }
    }
    entries
}

fn bulk(heading: &'static str, text: String) -> Entry {
    Entry { heading, text, is_bulk: true }
}

fn text_of(block: &Block) -> Option<String> {
    if block.as_media().is_some() {
        return Some(format!("[One {}.]", block.kind()));
    }
    block.notice_text().or(block.as_text()).map(str::to_owned)
}
