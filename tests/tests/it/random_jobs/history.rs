//! What must be true of the history in every request, whatever the protocol.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde_json::json;
use toolyard::permissions::ClassifierRequest;
use toolyard::{Block, Conversation, Message, ModelRequest, ToolCall, ToolResult};

use super::tools::NOTE;
use super::user::{User, is_image};

/// The text of a summary that the model never finishes.
pub(super) const HALF_A_SUMMARY: &str = "This summary breaks off";

pub(super) fn check(history: &[Arc<Message>], user: &User) {
    check_users_voice(history, user);
    check_signatures(history);
    let mut open: Vec<&str> = Vec::new();
    for message in history {
        let answered: Vec<_> = results(message).map(|result| result.call_id.as_str()).collect();
        assert_eq!(answered, open, "the results do not answer the calls before them");
        open = message.calls().map(|call| call.id.as_str()).collect();
        assert!(!message.content.is_empty(), "a message is empty");
        assert!(!message.text().contains(HALF_A_SUMMARY), "an unfinished summary was kept");
    }
}

/// What the classifier takes for the user's words must be their messages, each once and in order.
fn check_users_voice(history: &[Arc<Message>], user: &User) {
    let mut request = ModelRequest::default();
    request.messages = history.to_vec();
    let call = ToolCall::new("id", "Work", json!({}));
    let heard = ClassifierRequest::from_conversation(&Conversation::new(request), call);

    let ledger = user.ledger();
    let entered = ledger.entered();
    let mut said = Vec::new();
    for message in entered.iter().filter(|message| !message.text().is_empty()) {
        if heard.user_messages.contains(&message.text()) || !ledger.is_set_aside(message) {
            said.push(message.text());
        } else {
            user.note("a message too large for the window is in a file");
        }
    }
    assert_eq!(heard.user_messages, said, "these are not the user's words");

    // Images may give way, but those that are left are in order, and none is there twice.
    let mut sent = entered.iter().flat_map(|message| &message.content);
    for image in history.iter().flat_map(|message| &message.content).filter(|it| is_image(it)) {
        assert!(sent.any(|block| block == image), "{image:?} is out of place");
    }
}

/// As with Anthropic's API, the signature of thinking covers all the messages before it.
pub(super) fn signature(history: &[Arc<Message>]) -> String {
    let mut hasher = DefaultHasher::new();
    for message in history {
        hash_blocks(&message.content, &mut hasher);
    }
    hasher.finish().to_string()
}

fn check_signatures(history: &[Arc<Message>]) {
    let mut hasher = DefaultHasher::new();
    for message in history {
        if let Block::Other(block) = &message.content[0]
            && block["type"] == "thinking"
        {
            assert_eq!(block["signature"], hasher.finish().to_string(), "the thinking is stale");
        }
        hash_blocks(&message.content, &mut hasher);
    }
}

fn hash_blocks(blocks: &[Block], hasher: &mut DefaultHasher) {
    for block in blocks {
        match block {
            Block::ToolUse(call) => call.id.hash(hasher),
            Block::ToolResult(result) => hash_blocks(&result.content, hasher),
            _ => (block.kind(), block.as_text(), block.as_media()).hash(hasher),
        }
    }
}

/// Read may say that the notes are unchanged only if the model can still see all of them. The
/// history ends with the results to check.
pub(super) fn check_latest_reads(history: &[Arc<Message>], user: &User) {
    let [.., reply, answer] = history else { return };
    let shows_notes =
        |result: &ToolResult| Block::join_text(&result.content).matches(NOTE).count() == 40;
    for (call, result) in reply.calls().zip(results(answer)) {
        if call.input["file_path"] == "notes.txt" && !result.is_error && !shows_notes(result) {
            user.note("Read says that a file is unchanged");
            let is_in_sight = history.iter().flat_map(|message| results(message)).any(shows_notes);
            assert!(is_in_sight, "Read refers to a result that is gone: {result:?}");
        }
    }
}

pub(super) fn results(message: &Message) -> impl Iterator<Item = &ToolResult> {
    message.content.iter().filter_map(|block| match block {
        Block::ToolResult(result) => Some(result),
        _ => None,
    })
}
