use std::collections::HashSet;

use serde_json::Value;
use toolyard_core::wire::CUT_OFF_ARGUMENTS;
use toolyard_core::{Block, ModelEvent, StopReason, Usage};

use super::items;
use crate::failure::Failure;
use crate::reply::{Decoder, Queue, refusal};
use crate::usage::{Counts, count};

#[derive(Default)]
pub(super) struct Events {
    finished_items: usize,
    call_ids: HashSet<String>,
    /// The text that has been shown, and whose item has not come yet.
    unfinished_text: String,
    has_shown_summary: bool,
    /// The words in which the model refused.
    refusal: Option<String>,
}

impl Decoder for Events {
    fn read(&mut self, data: &str, out: &mut Queue) -> Result<(), Failure> {
        if data == "[DONE]" {
            return self.end(out);
        }
        let event: Value = serde_json::from_str(data).map_err(Failure::protocol)?;
        let delta = event["delta"].as_str().unwrap_or_default();
        match event["type"].as_str().unwrap_or_default() {
            "response.output_text.delta" | "response.refusal.delta" => {
                self.unfinished_text += delta;
                out.push_back(ModelEvent::TextDelta(delta.into()));
            }
            "response.reasoning_summary_part.added" if self.has_shown_summary => {
                out.push_back(ModelEvent::ThinkingDelta("\n\n".into()));
            }
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                self.has_shown_summary = true;
                out.push_back(ModelEvent::ThinkingDelta(delta.into()));
            }
            "response.output_item.done" => self.add_item(&event["item"], out)?,
            kind @ ("response.completed" | "response.incomplete" | "response.failed") => {
                self.finish(kind, &event["response"], out)?;
            }
            kind if kind == "error" || !event["error"].is_null() => {
                return Err(Failure::of_event(&event));
            }
            _ => {}
        }
        Ok(())
    }

    /// A whole reply ends with an event of its own, after which nothing is read.
    fn end(&mut self, _: &mut Queue) -> Result<(), Failure> {
        Err(Failure::cut_short())
    }
}

impl Events {
    fn add_item(&mut self, item: &Value, out: &mut Queue) -> Result<(), Failure> {
        self.finished_items += 1;
        let was_shown =
            item["type"] == "message" && !std::mem::take(&mut self.unfinished_text).is_empty();
        for part in item["content"].as_array().into_iter().flatten() {
            if let Some(words) = part["refusal"].as_str() {
                self.refusal.get_or_insert_default().push_str(words);
            }
        }
        for block in items::into_blocks(item)? {
            match &block {
                Block::Text { text, .. } if !was_shown => {
                    out.push_back(ModelEvent::TextDelta(text.clone()));
                }
                Block::ToolUse(call) => {
                    self.call_ids.insert(call.id.clone());
                }
                _ => {}
            }
            out.push_back(ModelEvent::Block(block));
        }
        Ok(())
    }

    fn finish(&mut self, kind: &str, response: &Value, out: &mut Queue) -> Result<(), Failure> {
        if let Some(usage) = usage(&response["usage"]) {
            out.push_back(ModelEvent::Usage(usage));
        }
        let has_status = |status: &str| kind.ends_with(status) || response["status"] == status;
        if has_status("failed") {
            return Err(match response["error"] {
                Value::Null => Failure::aborted("failed", None),
                _ => Failure::of_ending(response),
            });
        }
        let is_incomplete = has_status("incomplete");
        let reason = response["incomplete_details"]["reason"].as_str().unwrap_or("incomplete");
        let is_filtered = is_incomplete && reason == "content_filter";
        if is_incomplete && !is_filtered && reason != "max_output_tokens" {
            return Err(Failure::aborted(reason, None));
        }
        if is_incomplete {
            spoil_unfinished_calls(response, out);
        }
        self.add_remaining_items(response, is_incomplete, out)?;

        let stop = if is_filtered || self.refusal.is_some() {
            out.push_back(refusal(is_filtered.then_some(reason), self.refusal.as_deref()));
            StopReason::Refusal
        } else if is_incomplete {
            StopReason::MaxTokens
        } else if self.call_ids.is_empty() {
            StopReason::EndTurn
        } else {
            StopReason::ToolUse
        };
        out.push_back(ModelEvent::Stop(stop));
        Ok(())
    }

    /// Adds what never had an event of its own, such as the item that was cut off.
    fn add_remaining_items(
        &mut self,
        response: &Value,
        is_incomplete: bool,
        out: &mut Queue,
    ) -> Result<(), Failure> {
        for item in response["output"].as_array().into_iter().flatten().skip(self.finished_items) {
            if item["call_id"].as_str().is_some_and(|id| self.call_ids.contains(id)) {
                continue;
            }
            let mut item = item.clone();
            if is_incomplete && item["call_id"].is_string() && item["status"] != "completed" {
                item["status"] = "incomplete".into();
            }
            self.add_item(&item, out)?;
        }
        if !self.unfinished_text.is_empty() {
            out.push_back(ModelEvent::Block(Block::text(std::mem::take(
                &mut self.unfinished_text,
            ))));
        }
        Ok(())
    }
}

/// A call that is still held back may turn out, in the final list of items, to be unfinished.
fn spoil_unfinished_calls(response: &Value, out: &mut Queue) {
    let items = response["output"].as_array().map(Vec::as_slice).unwrap_or_default();
    for event in out {
        if let ModelEvent::Block(Block::ToolUse(call)) = event
            && items.iter().any(|it| it["call_id"] == *call.id && it["status"] == "incomplete")
        {
            call.input = CUT_OFF_ARGUMENTS.into();
        }
    }
}

fn usage(sent: &Value) -> Option<Usage> {
    let counts = Counts {
        input: sent["input_tokens"].as_u64()?,
        cache_read: count(&sent["input_tokens_details"]["cached_tokens"]),
        cache_write: count(&sent["input_tokens_details"]["cache_write_tokens"]),
        output: count(&sent["output_tokens"]),
        reasoning: count(&sent["output_tokens_details"]["reasoning_tokens"]),
        total: count(&sent["total_tokens"]),
    };
    Some(counts.into_usage())
}
