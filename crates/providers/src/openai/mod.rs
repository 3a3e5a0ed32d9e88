//! OpenAI Chat Completions, and the servers that copy it.

mod calls;
mod chunks;

pub(crate) use chunks::Chunks;
use serde_json::{Value, json};
use toolyard_core::{Block, Dialect, Message, ModelInfo, ModelRequest};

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
    messages.extend(request.messages.iter().flat_map(|message| with_reasoning(message)));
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
