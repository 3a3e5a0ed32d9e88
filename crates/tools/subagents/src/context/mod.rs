//! Tools that show and shrink what the model is sent.

pub(crate) mod inspect;
pub(crate) mod snip;

use std::collections::HashMap;

use toolyard_agent::estimate_block_tokens;
use toolyard_core::support::clip_to_line;
use toolyard_core::{Block, Context, ModelRequest, ToolError};

/// What the model was sent for the reply that this call is in.
fn request(cx: &Context) -> Result<&ModelRequest, ToolError> {
    cx.conversation().map(|conversation| conversation.request()).ok_or_else(|| {
        ToolError::failed(
            "This program does not share the conversation with tools. Go on without this one.",
        )
    })
}

/// An earlier call's result.
struct Earlier<'a> {
    call_id: &'a str,
    tool: &'a str,
    input: String,
    tokens: usize,
}

/// Every result in the request, oldest first.
fn results(request: &ModelRequest) -> Vec<Earlier<'_>> {
    let mut calls = HashMap::new();
    let mut results = Vec::new();
    for block in request.messages.iter().flat_map(|message| &message.content) {
        if let Block::ToolUse(call) = block {
            calls.insert(&call.id, call);
        } else if let Block::ToolResult(result) = block
            && let Some(call) = calls.get(&result.call_id)
        {
            results.push(Earlier {
                call_id: &call.id,
                tool: &call.name,
                input: clip_to_line(&call.input.to_string(), 80),
                tokens: estimate_block_tokens(block),
            });
        }
    }
    results
}
