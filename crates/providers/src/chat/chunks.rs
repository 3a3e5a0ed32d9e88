//! Reads a streamed reply, whose chunks each hold a delta: more text, reasoning or calls.

use serde_json::{Map, Value};
use toolyard_core::support::json::parse_with_calls;
use toolyard_core::wire::other_fields;
use toolyard_core::{Block, ModelEvent, StopReason, Usage};

use super::attachments;
use super::calls::Calls;
use crate::failure::Failure;
use crate::json::elements;
use crate::reply::{Decoder, Queue, refusal, stop_reason};
use crate::usage::{Counts, count};

/// The fields of a delta that the protocol defines. Any other is the server's own attachment.
const DEFINED: &[&str] =
    &["role", "content", "refusal", "tool_calls", "function_call", "annotations", "type", "index"];

#[derive(Default)]
pub(super) struct Chunks {
    attached: Map<String, Value>,
    text: String,
    calls: Calls,
    /// The words in which the model refused.
    refusal: Option<String>,
    stop: Option<StopReason>,
}

impl Decoder for Chunks {
    fn read(&mut self, data: &str, out: &mut Queue) -> Result<(), Failure> {
        if data == "[DONE]" {
            if self.stop.is_none() {
                self.finish("stop", out)?;
            }
            return self.end(out);
        }
        let chunk = parse_with_calls(data).map_err(Failure::protocol)?;
        let choice = &chunk["choices"][0];
        let fail = |error: &Value| {
            if choice["finish_reason"] == "error" {
                Failure::of_ending(error)
            } else {
                Failure::of_event(error)
            }
        };
        if !chunk["error"].is_null() || chunk["object"] == "error" {
            return Err(fail(&chunk));
        }
        if let Some(usage) = usage(&chunk["usage"]) {
            out.push_back(ModelEvent::Usage(usage));
        }
        if !choice["error"].is_null() {
            return Err(fail(choice));
        }
        self.read_delta(&choice["delta"], out)?;
        if let Some(reason) = choice["finish_reason"].as_str()
            && !reason.is_empty()
        {
            self.finish(reason, out)?;
        }
        Ok(())
    }

    fn end(&mut self, out: &mut Queue) -> Result<(), Failure> {
        let stop = self.stop.clone().ok_or_else(Failure::cut_short)?;
        self.flush(out)?;
        out.push_back(ModelEvent::Stop(match stop {
            // Ollama says `stop` despite calls.
            StopReason::EndTurn if !self.calls.is_empty() => StopReason::ToolUse,
            other => other,
        }));
        Ok(())
    }
}

impl Chunks {
    fn read_delta(&mut self, delta: &Value, out: &mut Queue) -> Result<(), Failure> {
        let mut pieces = other_fields(delta, DEFINED);
        let mut text = delta["content"].as_str().unwrap_or_default().to_owned();
        if let Some(parts) = delta["content"].as_array() {
            let (texts, others): (Vec<_>, Vec<_>) =
                parts.iter().cloned().partition(|part| part["type"] == "text");
            text.extend(texts.iter().filter_map(|part| part["text"].as_str()));
            pieces.insert("content".into(), others.into());
        }
        if let Some(thinking) = attachments::thinking_in(&pieces) {
            out.push_back(ModelEvent::ThinkingDelta(thinking));
        }
        attachments::merge(&mut self.attached, pieces);

        if let Some(words) = delta["refusal"].as_str()
            && !words.is_empty()
        {
            self.refusal.get_or_insert_default().push_str(words);
            text += words;
        }
        if !text.is_empty() {
            self.text += &text;
            out.push_back(ModelEvent::TextDelta(text));
        }
        for piece in elements(&delta["tool_calls"]) {
            self.end_prose(out);
            self.calls.add(piece);
            self.calls.emit_complete(out)?;
        }
        Ok(())
    }

    fn finish(&mut self, reason: &str, out: &mut Queue) -> Result<(), Failure> {
        let stop = stop_reason(reason)?;
        let is_filtered = stop == StopReason::Refusal;
        let is_refused = is_filtered || self.refusal.is_some();
        self.stop = Some(if is_refused { StopReason::Refusal } else { stop });
        self.flush(out)?;
        if is_refused {
            let category = if is_filtered { Some(reason) } else { None };
            out.push_back(refusal(category, self.refusal.as_deref()));
        }
        Ok(())
    }

    /// Passes on the attachments and the text so far as finished blocks.
    fn end_prose(&mut self, out: &mut Queue) {
        if !self.attached.is_empty() {
            let attached = std::mem::take(&mut self.attached);
            out.push_back(ModelEvent::Block(attachments::into_block(attached)));
        }
        if !self.text.is_empty() {
            out.push_back(ModelEvent::Block(Block::text(std::mem::take(&mut self.text))));
        }
    }

    fn flush(&mut self, out: &mut Queue) -> Result<(), Failure> {
        use StopReason::{ContextFull, MaxTokens, Refusal};
        self.end_prose(out);
        let was_cut_off = matches!(self.stop, Some(MaxTokens | ContextFull | Refusal));
        self.calls.emit_rest(was_cut_off, out)
    }
}

fn usage(sent: &Value) -> Option<Usage> {
    let counts = Counts {
        input: sent["prompt_tokens"].as_u64()?,
        cache_read: count(&sent["prompt_tokens_details"]["cached_tokens"]),
        cache_write: count(&sent["prompt_tokens_details"]["cache_write_tokens"]),
        output: count(&sent["completion_tokens"]),
        reasoning: count(&sent["completion_tokens_details"]["reasoning_tokens"]),
        total: count(&sent["total_tokens"]),
    };
    Some(counts.into_usage())
}
