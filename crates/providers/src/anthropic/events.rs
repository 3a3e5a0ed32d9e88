//! Reads a streamed reply. Each block has an event that starts it, deltas, and one that stops it.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use toolyard_core::support::json::parse_with_calls;
use toolyard_core::wire::{ANTHROPIC_CALL_FIELDS, CUT_OFF_ARGUMENTS, Protocol};
use toolyard_core::{Block, ModelEvent, StopReason, ToolCall, Usage};

use crate::failure::Failure;
use crate::reply::{Decoder, Queue, refusal, stop_reason};

#[derive(Default)]
pub(super) struct Events {
    /// The blocks that have started and not stopped, by index.
    open: BTreeMap<u64, OpenBlock>,
    /// A call that stopped without arguments. It may need none, or it may have been cut off, so it
    /// waits here until the next event shows which.
    bare_call: Option<OpenBlock>,
    usage: Usage,
    stop: Option<StopReason>,
}

struct OpenBlock {
    fields: Map<String, Value>,
    arguments: String,
}

impl Decoder for Events {
    fn read(&mut self, data: &str, out: &mut Queue) -> Result<(), Failure> {
        let mut event = parse_with_calls(data).map_err(Failure::protocol)?;
        let index = event["index"].as_u64().unwrap_or_default();
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => self.update_usage(&event["message"]["usage"], out),
            "content_block_start" => self.start_block(index, event["content_block"].take(), out)?,
            "content_block_delta" => {
                let Some(block) = self.open.get_mut(&index) else {
                    return Err(Failure::protocol(format!("block {index} never started")));
                };
                block.add_delta(&event["delta"], out);
            }
            "content_block_stop" => self.stop_block(index, out)?,
            "message_delta" => {
                self.update_usage(&event["usage"], out);
                self.read_stop_reason(&event["delta"], out)?;
            }
            "message_stop" => {
                self.stop.get_or_insert(StopReason::EndTurn);
                self.end(out)?;
            }
            _ if !event["error"].is_null() => return Err(Failure::of_event(&event)),
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, out: &mut Queue) -> Result<(), Failure> {
        let stop = self.stop.clone().ok_or_else(Failure::cut_short)?;
        self.release_bare_call(out)?;
        for block in std::mem::take(&mut self.open).into_values() {
            out.push_back(block.finish(self.was_cut_off())?);
        }
        out.push_back(ModelEvent::Stop(stop));
        Ok(())
    }
}

impl Events {
    fn start_block(&mut self, index: u64, block: Value, out: &mut Queue) -> Result<(), Failure> {
        self.release_bare_call(out)?;
        let Value::Object(fields) = block else {
            return Err(Failure::protocol("a block starts without `content_block`"));
        };
        if let Some(Value::String(text)) = fields.get("text")
            && !text.is_empty()
        {
            out.push_back(ModelEvent::TextDelta(text.clone()));
        }
        let earlier = self.open.insert(index, OpenBlock { fields, arguments: String::new() });
        if earlier.is_some() {
            return Err(Failure::protocol(format!("block {index} starts twice")));
        }
        Ok(())
    }

    fn stop_block(&mut self, index: u64, out: &mut Queue) -> Result<(), Failure> {
        self.release_bare_call(out)?;
        let Some(block) = self.open.remove(&index) else { return Ok(()) };
        if block.is_bare_call() {
            self.bare_call = Some(block);
        } else {
            out.push_back(block.finish(false)?);
        }
        Ok(())
    }

    fn read_stop_reason(&mut self, delta: &Value, out: &mut Queue) -> Result<(), Failure> {
        let Some(reason) = delta["stop_reason"].as_str() else { return Ok(()) };
        self.stop = Some(stop_reason(reason)?);
        self.release_bare_call(out)?;
        if reason == "refusal" {
            let details = &delta["stop_details"];
            out.push_back(refusal(details["category"].as_str(), details["explanation"].as_str()));
        }
        Ok(())
    }

    fn was_cut_off(&self) -> bool {
        use StopReason::{ContextFull, MaxTokens, Refusal};
        matches!(self.stop, Some(MaxTokens | ContextFull | Refusal))
    }

    fn release_bare_call(&mut self, out: &mut Queue) -> Result<(), Failure> {
        if let Some(call) = self.bare_call.take() {
            out.push_back(call.finish(self.was_cut_off())?);
        }
        Ok(())
    }

    /// Counts are cumulative, and an event may leave some out.
    fn update_usage(&mut self, usage: &Value, out: &mut Queue) {
        let so_far = &mut self.usage;
        for (field, count) in [
            ("input_tokens", &mut so_far.input_tokens),
            ("output_tokens", &mut so_far.output_tokens),
            ("cache_read_input_tokens", &mut so_far.cache_read_tokens),
            ("cache_creation_input_tokens", &mut so_far.cache_write_tokens),
        ] {
            if let Some(sent) = usage[field].as_u64() {
                *count = sent;
            }
        }
        if let Some(thinking) = usage["output_tokens_details"]["thinking_tokens"].as_u64() {
            so_far.reasoning_tokens = thinking;
        }
        if usage.is_object() {
            out.push_back(ModelEvent::Usage(self.usage));
        }
    }
}

impl OpenBlock {
    fn is_call(&self) -> bool {
        self.fields.get("type").is_some_and(|kind| kind == "tool_use")
    }

    /// Whether this is a call with no arguments, neither in its first event nor in its deltas.
    fn is_bare_call(&self) -> bool {
        let started_with_input = match self.fields.get("input") {
            None | Some(Value::Null) => false,
            Some(Value::Object(input)) => !input.is_empty(),
            Some(_) => true,
        };
        self.is_call() && !started_with_input && self.arguments.trim().is_empty()
    }

    fn add_delta(&mut self, delta: &Value, out: &mut Queue) {
        let text = |field: &str| delta[field].as_str().unwrap_or_default();
        match text("type") {
            "input_json_delta" => self.arguments += text("partial_json"),
            "citations_delta" => match self.fields.entry("citations").or_insert(Value::Null) {
                Value::Array(citations) => citations.push(delta["citation"].clone()),
                unset => *unset = vec![delta["citation"].clone()].into(),
            },
            "text_delta" => {
                self.append_strings(delta);
                out.push_back(ModelEvent::TextDelta(text("text").into()));
            }
            "thinking_delta" => {
                self.append_strings(delta);
                out.push_back(ModelEvent::ThinkingDelta(text("thinking").into()));
            }
            // A signature, or a new kind of delta, which is most likely built in the same way.
            _ => self.append_strings(delta),
        }
    }

    /// Appends each string in a delta to the block's field of the same name.
    fn append_strings(&mut self, delta: &Value) {
        let Value::Object(pieces) = delta else { return };
        for (name, piece) in pieces {
            if name != "type"
                && let Value::String(more) = piece
            {
                match self.fields.entry(name).or_insert(Value::Null) {
                    Value::String(so_far) => so_far.push_str(more),
                    unset => *unset = piece.clone(),
                }
            }
        }
    }

    fn finish(mut self, was_cut_off: bool) -> Result<ModelEvent, Failure> {
        if self.is_bare_call() {
            self.arguments = if was_cut_off { CUT_OFF_ARGUMENTS } else { "{}" }.into();
        }
        let is_call = self.is_call();
        if !self.arguments.trim().is_empty() {
            let call = ToolCall::from_text("", "", &self.arguments);
            // Our own calls keep broken arguments, so that the pipeline refuses them. The block of
            // a tool that the server runs goes back unchanged, so its input must be valid now.
            let input = if is_call { call.input } else { call.input_for_history() };
            self.fields.insert("input".into(), input);
        }
        match serde_json::from_value(self.fields.into()).map_err(Failure::protocol)? {
            Block::Other(_) if is_call => Err(Failure::protocol("a call has no id or no name")),
            Block::ToolUse(call) => Ok(ModelEvent::Block(Block::ToolUse(with_fields_marked(call)))),
            block => Ok(ModelEvent::Block(block)),
        }
    }
}

/// Moves the fields that Anthropic does not document under its key in `extra`. Left at the top of
/// `extra`, they would be taken for fields of Chat Completions.
fn with_fields_marked(mut call: ToolCall) -> ToolCall {
    let (documented, others): (Map<_, _>, Map<_, _>) = call
        .extra
        .into_iter()
        .partition(|(name, _)| ANTHROPIC_CALL_FIELDS.contains(&name.as_str()));
    call.extra = documented;
    if !others.is_empty() {
        call.extra.insert(Protocol::Anthropic.key().into(), others.into());
    }
    call
}
