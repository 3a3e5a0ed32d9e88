//! OpenAI Chat Completions, and the servers that copy it.

mod calls;
mod chunks;

pub(crate) use chunks::Chunks;
use serde_json::{Value, json};
use toolyard_core::{Block, Dialect, Message, ModelInfo, ModelRequest, Role};

use crate::history::{Demands, mended};

/// The type of a block that keeps a server's reasoning, under the field that it came in.
pub(crate) const REASONING: &str = "openai_reasoning";
const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];

pub(crate) fn info(name: &str) -> ModelInfo {
    let mut info = ModelInfo::default();
    info.name = name.to_owned();
    info.dialect = Dialect::OpenAi;
    info
}

pub(crate) fn body(
    name: &str,
    request: &ModelRequest,
    max_tokens: Option<u32>,
    is_own_service: bool,
) -> Value {
    let mut messages = Vec::new();
    if !request.system.trim().is_empty() {
        messages.push(json!({"role": "system", "content": request.system}));
    }
    let history = mended(&request.messages, Demands::PlainNames);
    messages.extend(history.iter().filter(|m| !is_silent(m)).flat_map(|m| with_reasoning(m)));
    let mut body =
        json!({"model": name, "stream": true, "stream_options": {"include_usage": true}});
    if !request.tools.is_empty() {
        body["tools"] = request.tools.clone().into();
    }
    body["messages"] = messages.into();
    if let Some(tokens) = max_tokens {
        // OpenAI has retired the older name, and not every other server knows the newer.
        body[if is_own_service { "max_completion_tokens" } else { "max_tokens" }] = tokens.into();
    }
    body
}

/// A reply that ended while the model was still reasoning. Servers refuse an empty message.
fn is_silent(message: &Message) -> bool {
    message.role == Role::Assistant
        && message.calls().next().is_none()
        && message.text().trim().is_empty()
}

fn with_reasoning(message: &Message) -> Vec<Value> {
    let mut written = message.to_openai();
    for block in message.content.iter().filter(|block| block.kind() == REASONING) {
        let (Block::Other(kept), Some(first)) = (block, written.first_mut()) else { continue };
        for field in REASONING_FIELDS {
            if let Some(more) = kept[field].as_str() {
                first[field] =
                    format!("{}{more}", first[field].as_str().unwrap_or_default()).into();
            }
        }
    }
    written
}
