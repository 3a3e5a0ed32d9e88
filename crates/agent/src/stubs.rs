//! Lets a tool replace earlier results in the history with short texts, called stubs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use toolyard_core::support::lock;
use toolyard_core::wire::Protocol;
use toolyard_core::{Block, Context, Extension, Forgotten, Message, ToolError};

/// Replaces earlier results with short texts when the current turn ends. Each item of `stubs` is
/// the id of a call and the text that takes the place of its result. The session
/// [forgets](toolyard_dispatch::Session::forget) that the model has seen those results.
///
/// This also removes all of Anthropic's thinking from the history. Its signature covers everything
/// before it, so the API would refuse it after the change.
///
/// # Errors
///
/// If no [`Agent`](crate::Agent) holds the call's conversation.
pub fn replace_results(
    cx: &Context,
    stubs: impl IntoIterator<Item = (String, String)>,
) -> Result<(), ToolError> {
    let extensions = &cx.session().extensions;
    let Some(waiting) = extensions.get::<Stubs>() else {
        return Err(ToolError::failed(
            "This program keeps the conversation itself, so results cannot be replaced. Go on without.",
        ));
    };
    let stubs: Vec<_> = stubs.into_iter().collect();
    let call_ids = stubs.iter().map(|(id, _)| id.clone()).collect();
    extensions.forget(&Forgotten::Calls(call_ids));
    lock(&waiting.0).extend(stubs);
    Ok(())
}

/// The texts that will replace results at the end of the turn, by call id.
#[derive(Default)]
pub(crate) struct Stubs(Mutex<HashMap<String, String>>);

impl Extension for Stubs {}

impl Stubs {
    /// Makes the waiting replacements, and says whether the history has changed.
    pub(crate) fn apply(&self, history: &mut Vec<Arc<Message>>) -> bool {
        let stubs = std::mem::take(&mut *lock(&self.0));
        let has_stub = |block: &Block| match block {
            Block::ToolResult(result) => stubs.contains_key(&result.call_id),
            _ => false,
        };
        let mut all_blocks = history.iter().flat_map(|message| &message.content);
        if stubs.is_empty() || !all_blocks.any(has_stub) {
            return false;
        }
        for message in history.iter_mut() {
            if message.content.iter().any(|block| has_stub(block) || is_bound_thinking(block)) {
                let content = &mut Arc::make_mut(message).content;
                content.retain(|block| !is_bound_thinking(block));
                for block in content {
                    replace(block, &stubs);
                }
            }
        }
        history.retain(|message| !message.content.is_empty());
        true
    }
}

fn replace(block: &mut Block, stubs: &HashMap<String, String>) {
    if let Block::ToolResult(result) = block
        && let Some(stub) = stubs.get(&result.call_id)
    {
        // A deferred tool stays loaded only while the history holds its `tool_reference`.
        result.content.retain(|block| block.kind() == "tool_reference");
        if result.content.is_empty() {
            result.content.push(Block::text(stub));
        }
    }
}

/// Whether this is thinking that becomes invalid when the history before it changes. Only
/// Anthropic's does. The other protocols need their thinking back even after a change.
fn is_bound_thinking(block: &Block) -> bool {
    block.is_thinking() && block.private_to() == Some(Protocol::Anthropic)
}
