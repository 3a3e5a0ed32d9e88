//! Reads a streamed reply. Deltas are only shown: the blocks are made from the finished items.

use std::collections::HashSet;

use serde_json::Value;
use toolyard_core::support::json::parse_with_calls;
use toolyard_core::wire::CUT_OFF_ARGUMENTS;
use toolyard_core::{Block, ModelEvent, StopReason, Usage};

use super::items;
use crate::failure::Failure;
use crate::json::elements;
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
        let event = parse_with_calls(data).map_err(Failure::protocol)?;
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

    /// A whole reply ends with an event such as `response.completed`, and reading stops there. So
    /// reaching the end of the body means that the reply was cut short.
    fn end(&mut self, _: &mut Queue) -> Result<(), Failure> {
        Err(Failure::cut_short())
    }
}

impl Events {
    fn add_item(&mut self, item: &Value, out: &mut Queue) -> Result<(), Failure> {
        self.finished_items += 1;
        let mut was_shown = false;
        if item["type"] == "message" {
            was_shown = !self.unfinished_text.is_empty();
            self.unfinished_text.clear();
        }
        for part in elements(&item["content"]) {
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
            if response["error"].is_null() {
                return Err(Failure::aborted("failed", None));
            }
            return Err(Failure::of_ending(response));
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
            let category = if is_filtered { Some(reason) } else { None };
            out.push_back(refusal(category, self.refusal.as_deref()));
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
        for item in elements(&response["output"]).iter().skip(self.finished_items) {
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
            let text = std::mem::take(&mut self.unfinished_text);
            out.push_back(ModelEvent::Block(Block::text(text)));
        }
        Ok(())
    }
}

/// The final list of items may show that a call which is still in the queue is unfinished. Such a
/// call gets arguments that the pipeline refuses.
fn spoil_unfinished_calls(response: &Value, out: &mut Queue) {
    let items = elements(&response["output"]);
    for event in out {
        if let ModelEvent::Block(Block::ToolUse(call)) = event
            && items.iter().any(|item| item["call_id"] == call.id && item["status"] == "incomplete")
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
