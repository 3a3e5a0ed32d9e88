//! Tells the user's own words from everything else that travels in a user-role message.

use toolyard_core::{Block, Message, Role, ToolResult};

/// The blocks that the user wrote or attached. The classifier of `auto` mode goes by the same rule:
/// notices are not theirs, nor are results and whatever follows those.
pub(crate) fn own_words(message: &Message) -> impl Iterator<Item = &Block> {
    let blocks = if message.role == Role::User { &message.content[..] } else { &[] };
    let before_results = blocks.iter().take_while(|block| block.kind() != "tool_result");
    before_results.filter(|block| !block.is_notice())
}

pub(crate) fn is_from_user(message: &Message) -> bool {
    own_words(message).next().is_some()
}

/// The message with only the user's own blocks.
pub(crate) fn as_the_user_sent(message: &Message) -> Message {
    Message::new(Role::User, own_words(message).cloned().collect())
}

pub(crate) fn results(message: &Message) -> impl Iterator<Item = &ToolResult> {
    message.content.iter().filter_map(|block| match block {
        Block::ToolResult(result) => Some(result),
        _ => None,
    })
}

/// Whether a block of this message is a failed call's image or document. Those follow the results.
pub(crate) fn is_media_of_a_result(block: &Block, message: &Message) -> bool {
    block.as_media().is_some() && results(message).next().is_some()
}

/// APIs refuse blank text.
pub(crate) fn is_blank_text(block: &Block) -> bool {
    block.as_text().is_some_and(|text| text.trim().is_empty())
}
