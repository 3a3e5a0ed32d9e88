//! Lets a tool replace earlier results in the history with short texts, called stubs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use toolyard_core::support::lock;
use toolyard_core::{Block, Context, Extension, Forgotten, Message, ToolError};

use crate::history::rewrite::{drop_bound_thinking, put_stub};
use crate::history::voice::results;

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
    /// The history with the waiting replacements made, or `None` if they change nothing.
    pub(crate) fn apply(&self, history: &[Arc<Message>]) -> Option<Vec<Arc<Message>>> {
        let stubs = std::mem::take(&mut *lock(&self.0));
        let has_stub =
            |message: &Message| results(message).any(|it| stubs.contains_key(&it.call_id));
        if stubs.is_empty() || !history.iter().any(|message| has_stub(message)) {
            return None;
        }
        let mut history = history.to_vec();
        for message in history.iter_mut().filter(|message| has_stub(message)) {
            for block in &mut Arc::make_mut(message).content {
                if let Block::ToolResult(result) = block
                    && let Some(stub) = stubs.get(&result.call_id)
                {
                    put_stub(result, stub);
                }
            }
        }
        drop_bound_thinking(&mut history);
        Some(history)
    }
}
