use std::collections::BTreeMap;

use serde_json::{Map, Value};
use toolyard_core::wire::{ANTHROPIC_CALL_FIELDS, CUT_OFF_ARGUMENTS, Protocol};
use toolyard_core::{Block, ModelEvent, StopReason, ToolCall, Usage};

use crate::failure::Failure;
use crate::reply::{Decoder, Queue, refusal, stop_reason};

#[derive(Default)]
pub(super) struct Events {
    open: BTreeMap<u64, OpenBlock>,
    /// A call that ended without arguments. What comes next shows whether it was cut off.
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
        let mut event: Value = serde_json::from_str(data).map_err(Failure::protocol)?;
        let index = event["index"].as_u64().unwrap_or_default();
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => self.count(&event["message"]["usage"], out),
            "content_block_start" => {
                self.release_bare_call(out)?;
                let Value::Object(fields) = event["content_block"].take() else {
                    return Err(Failure::protocol("a block starts without `content_block`"));
                };
                if let Some(text) = fields.get("text").and_then(Value::as_str) {
                    out.extend((!text.is_empty()).then(|| ModelEvent::TextDelta(text.into())));
                }
                if self.open.insert(index, OpenBlock { fields, arguments: String::new() }).is_some()
                {
                    return Err(Failure::protocol(format!("block {index} starts twice")));
                }
            }
            "content_block_delta" => {
                let never_started = || Failure::protocol(format!("block {index} never started"));
                self.open.get_mut(&index).ok_or_else(never_started)?.extend(&event["delta"], out);
            }
            "content_block_stop" => {
                self.release_bare_call(out)?;
                match self.open.remove(&index) {
                    Some(block) if block.is_bare_call() => self.bare_call = Some(block),
                    Some(block) => out.push_back(block.finish(false)?),
                    None => {}
                }
            }
            "message_delta" => {
                self.count(&event["usage"], out);
                if let Some(reason) = event["delta"]["stop_reason"].as_str() {
                    self.stop = Some(stop_reason(reason)?);
                    self.release_bare_call(out)?;
                }
                if event["delta"]["stop_reason"] == "refusal" {
                    let details = &event["delta"]["stop_details"];
                    out.push_back(refusal(
                        details["category"].as_str(),
                        details["explanation"].as_str(),
                    ));
                }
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
    fn count(&mut self, usage: &Value, out: &mut Queue) {
        let so_far = &mut self.usage;
        for (field, count) in [
            ("input_tokens", &mut so_far.input_tokens),
            ("output_tokens", &mut so_far.output_tokens),
            ("cache_read_input_tokens", &mut so_far.cache_read_tokens),
            ("cache_creation_input_tokens", &mut so_far.cache_write_tokens),
        ] {
            *count = usage[field].as_u64().unwrap_or(*count);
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
    fn is_bare_call(&self) -> bool {
        let input = self.fields.get("input").filter(|input| !input.is_null());
        self.fields.get("type").is_some_and(|kind| kind == "tool_use")
            && self.arguments.trim().is_empty()
            && input.is_none_or(|input| input.as_object().is_some_and(Map::is_empty))
    }

    fn extend(&mut self, delta: &Value, out: &mut Queue) {
        let text = |field: &str| delta[field].as_str().unwrap_or_default();
        match text("type") {
            "input_json_delta" => self.arguments += text("partial_json"),
            "citations_delta" => match self.fields.entry("citations").or_insert(Value::Null) {
                Value::Array(citations) => citations.push(delta["citation"].clone()),
                none => *none = vec![delta["citation"].clone()].into(),
            },
            // Text, thinking and signatures, and any new kind that is built like them.
            kind => {
                let fields = delta.as_object().into_iter().flatten().filter(|(k, _)| *k != "type");
                for (field, more) in fields.filter_map(|(k, more)| Some((k, more.as_str()?))) {
                    match self.fields.entry(field).or_insert(Value::Null) {
                        Value::String(so_far) => so_far.push_str(more),
                        none => *none = more.into(),
                    }
                }
                match kind {
                    "text_delta" => out.push_back(ModelEvent::TextDelta(text("text").into())),
                    "thinking_delta" => {
                        out.push_back(ModelEvent::ThinkingDelta(text("thinking").into()));
                    }
                    _ => {}
                }
            }
        }
    }

    fn finish(mut self, was_cut_off: bool) -> Result<ModelEvent, Failure> {
        if self.is_bare_call() {
            self.arguments = if was_cut_off { CUT_OFF_ARGUMENTS } else { "{}" }.into();
        }
        let is_call = self.fields.get("type").is_some_and(|kind| kind == "tool_use");
        if !self.arguments.trim().is_empty() {
            let call = ToolCall::from_text("", "", &self.arguments);
            // Nothing looks at a server tool's input again before it is sent back.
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

/// Left loose, a field that Anthropic does not document would be taken for Chat Completions'.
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
