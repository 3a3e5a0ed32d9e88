use serde_json::{Value, json};
use toolyard_core::{Block, ModelEvent, StopReason, Usage};

use super::calls::Calls;
use super::{REASONING, REASONING_FIELDS};
use crate::failure::Failure;
use crate::reply::{Decoder, Queue};

#[derive(Default)]
pub(crate) struct Chunks {
    /// The field that it came in, and its text.
    reasoning: Option<(&'static str, String)>,
    text: String,
    calls: Calls,
    refused: bool,
    stop: Option<StopReason>,
}

impl Decoder for Chunks {
    fn read(&mut self, data: &str, out: &mut Queue) -> Result<(), Failure> {
        if data == "[DONE]" {
            self.stop.get_or_insert(StopReason::EndTurn);
            return self.end(out);
        }
        let chunk: Value = serde_json::from_str(data).map_err(Failure::protocol)?;
        if !chunk["error"].is_null() || chunk["object"] == "error" {
            return Err(Failure::of_event(&chunk));
        }
        let choice = &chunk["choices"][0];
        self.read_delta(&choice["delta"], out)?;
        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            self.stop = Some(stop_reason(reason));
            self.flush(out)?;
        }
        out.extend(usage(&chunk["usage"]).map(ModelEvent::Usage));
        Ok(())
    }

    fn end(&mut self, out: &mut Queue) -> Result<(), Failure> {
        let stop = self.stop.clone().ok_or_else(Failure::cut_short)?;
        self.flush(out)?;
        out.push_back(ModelEvent::Stop(match stop {
            _ if self.refused => StopReason::Refusal,
            // Ollama says `stop` despite calls.
            StopReason::EndTurn if !self.calls.is_empty() => StopReason::ToolUse,
            other => other,
        }));
        Ok(())
    }
}

impl Chunks {
    fn read_delta(&mut self, delta: &Value, out: &mut Queue) -> Result<(), Failure> {
        let text = |field: &str| delta[field].as_str().filter(|text| !text.is_empty());
        if let Some((field, more)) = REASONING_FIELDS.iter().find_map(|f| Some((*f, text(f)?))) {
            self.reasoning.get_or_insert((field, String::new())).1 += more;
            out.push_back(ModelEvent::ThinkingDelta(more.into()));
        }
        self.refused |= text("refusal").is_some();
        if let Some(more) = text("content").or(text("refusal")) {
            self.text += more;
            out.push_back(ModelEvent::TextDelta(more.into()));
        }
        for piece in delta["tool_calls"].as_array().into_iter().flatten() {
            self.end_prose(out);
            self.calls.add(piece);
            self.calls.emit_complete(out)?;
        }
        Ok(())
    }

    fn end_prose(&mut self, out: &mut Queue) {
        if let Some((field, text)) = self.reasoning.take() {
            out.push_back(ModelEvent::Block(Block::Other(json!({"type": REASONING, field: text}))));
        }
        if !self.text.is_empty() {
            out.push_back(ModelEvent::Block(Block::text(std::mem::take(&mut self.text))));
        }
    }

    fn flush(&mut self, out: &mut Queue) -> Result<(), Failure> {
        self.end_prose(out);
        let was_cut_off = matches!(self.stop, Some(StopReason::MaxTokens | StopReason::Refusal));
        self.calls.emit_rest(was_cut_off, out)
    }
}

fn stop_reason(reason: &str) -> StopReason {
    match reason {
        "stop" => StopReason::EndTurn,
        "tool_calls" => StopReason::ToolUse,
        "length" => StopReason::MaxTokens,
        "content_filter" => StopReason::Refusal,
        other => StopReason::Other(other.to_owned()),
    }
}

fn usage(sent: &Value) -> Option<Usage> {
    let prompt = sent["prompt_tokens"].as_u64()?;
    let cached = sent["prompt_tokens_details"]["cached_tokens"].as_u64().unwrap_or(0).min(prompt);
    let mut usage = Usage::new(prompt - cached, sent["completion_tokens"].as_u64().unwrap_or(0));
    usage.cache_read_tokens = cached;
    Some(usage)
}
