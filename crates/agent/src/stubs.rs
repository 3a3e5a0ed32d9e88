//! The one edit that a tool can make to the history.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use toolyard_core::wire::Protocol;
use toolyard_core::{Block, Context, Extension, Forgotten, Message, ToolError};

/// Replaces earlier results with short texts, given by call id, when the call's turn ends. Each call
/// keeps a result, and the session [forgets](toolyard_dispatch::Session::forget) that they were seen.
///
/// Anthropic's signature covers everything before it, so its thinking so far leaves the history too.
///
/// # Errors
///
/// If no [`Agent`](crate::Agent) holds the call's conversation.
pub fn replace_results(
    cx: &Context,
    stubs: impl IntoIterator<Item = (String, String)>,
) -> Result<(), ToolError> {
    let extensions = &cx.session().extensions;
    let waiting = extensions.get::<Stubs>().ok_or_else(|| {
        ToolError::failed("This program keeps the conversation itself, so results cannot be replaced. Go on without.")
    })?;
    let stubs: Vec<_> = stubs.into_iter().collect();
    extensions.forget(&Forgotten::Calls(stubs.iter().map(|(id, _)| id.clone()).collect()));
    waiting.lock().extend(stubs);
    Ok(())
}

/// The replacements that wait for the end of the turn.
#[derive(Default)]
pub(crate) struct Stubs(Mutex<HashMap<String, String>>);

impl Extension for Stubs {}

impl Stubs {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Says whether the history has changed.
    pub(crate) fn apply(&self, history: &mut Vec<Arc<Message>>) -> bool {
        let stubs = std::mem::take(&mut *self.lock());
        let is_chosen = |block: &Block| matches!(block, Block::ToolResult(result) if stubs.contains_key(&result.call_id));
        if stubs.is_empty() || !history.iter().any(|each| each.content.iter().any(is_chosen)) {
            return false;
        }
        for message in history.iter_mut() {
            if message.content.iter().any(|block| is_chosen(block) || is_bound_thinking(block)) {
                let content = &mut Arc::make_mut(message).content;
                content.retain(|block| !is_bound_thinking(block));
                content.iter_mut().for_each(|block| replace(block, &stubs));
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
        // A reference is what keeps a deferred tool loaded.
        result.content.retain(|block| block.kind() == "tool_reference");
        if result.content.is_empty() {
            result.content.push(Block::text(stub));
        }
    }
}

/// Only Anthropic signs thinking together with the history before it. The other protocols need
/// theirs back whatever has changed.
fn is_bound_thinking(block: &Block) -> bool {
    block.is_thinking() && block.private_to() == Some(Protocol::Anthropic)
}
