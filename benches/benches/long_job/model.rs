//! A model that counts its input, and refuses what is over its window.

use std::sync::{Arc, Mutex};

use toolyard_core::support::lock;
use toolyard_core::{Block, Message, ModelError, ModelErrorKind, ModelInfo, ModelRequest, Usage};
use toolyard_test::{ScriptedModel, ScriptedReply};

use crate::project::Project;

const WINDOW: u64 = 32_000;
const SUMMARY_SENTENCES: usize = 40;

#[derive(Default)]
pub(crate) struct Counts {
    /// Of all requests, including those for a summary.
    pub(crate) input_tokens: u64,
    /// The part of those with which the request before also started.
    pub(crate) repeated_tokens: u64,
    pub(crate) summaries: u32,
    pub(crate) refusals: u32,
    pub(crate) changes: u32,
    previous: ModelRequest,
}

pub(crate) fn working_on(project: Project, counts: Arc<Mutex<Counts>>) -> ScriptedModel {
    let project = Mutex::new(project);
    let script = move |request: &ModelRequest| {
        let mut counts = lock(&counts);
        let tokens = counts.add(request);
        if tokens > WINDOW {
            counts.refusals += 1;
            let error = ModelError::new(ModelErrorKind::InputTooLong, "the prompt is too long");
            return ScriptedReply::new().fail(error);
        }
        if request.tools.is_empty() {
            counts.summaries += 1;
            let sentence = "The modules that were read have been brought to their next revision. ";
            let summary = ScriptedReply::new().text(sentence.repeat(SUMMARY_SENTENCES));
            return summary.usage(Usage::new(tokens, 800));
        }
        let mut reply =
            ScriptedReply::new().text("That is as I expected, so here is the next step.");
        for (tool, input) in lock(&project).next_calls() {
            counts.changes += u32::from(matches!(tool, "Edit" | "Write"));
            reply = reply.call(tool, input);
        }
        reply.usage(Usage::new(tokens, 100))
    };
    let mut info = ModelInfo::default();
    info.context_tokens = Some(WINDOW);
    ScriptedModel::from_fn(script).with_info(info).without_recording()
}

impl Counts {
    /// Counts a request, and returns its tokens. Only whole messages count as repeated.
    fn add(&mut self, request: &ModelRequest) -> u64 {
        let previous = std::mem::replace(&mut self.previous, request.clone());
        let definitions: usize = request.tools.iter().map(|tool| tool.to_string().len()).sum();
        let mut tokens = tokens_in(request.system.len() + definitions);
        let mut is_repeated = request.system == previous.system && request.tools == previous.tools;
        if is_repeated {
            self.repeated_tokens += tokens;
        }
        for (index, message) in request.messages.iter().enumerate() {
            let more = message_tokens(message);
            tokens += more;
            is_repeated &= previous.messages.get(index) == Some(message);
            if is_repeated {
                self.repeated_tokens += more;
            }
        }
        self.input_tokens += tokens;
        tokens
    }
}

fn message_tokens(message: &Message) -> u64 {
    message.content.iter().map(|block| 10 + tokens_in(block_bytes(block))).sum()
}

fn block_bytes(block: &Block) -> usize {
    match block {
        Block::ToolUse(call) => call.name.len() + call.input.to_string().len(),
        Block::ToolResult(result) => result.content.iter().map(block_bytes).sum(),
        other => other.as_text().map_or(0, str::len),
    }
}

/// Code takes about 3.5 bytes a token. That is denser than the agent's own estimate, so the agent
/// has to learn from the counts, as it must with a real model.
fn tokens_in(bytes: usize) -> u64 {
    bytes as u64 * 2 / 7
}
