//! Reads a streamed reply, whose events each hold whole parts: text, thoughts or calls.

use serde_json::{Value, json};
use toolyard_core::support::json::parse_with_calls;
use toolyard_core::wire::gemini::read_call;
use toolyard_core::wire::{Protocol, other_fields};
use toolyard_core::{Block, ModelEvent, StopReason, Usage};

use super::text::Text;
use crate::failure::Failure;
use crate::json::elements;
use crate::reply::{Decoder, Queue, refusal};
use crate::usage::{Counts, count};

/// The values of `finishReason` that mean a refusal.
const REFUSALS: &[&str] = &[
    "SAFETY",
    "RECITATION",
    "LANGUAGE",
    "BLOCKLIST",
    "PROHIBITED_CONTENT",
    "SPII",
    "IMAGE_SAFETY",
    "IMAGE_PROHIBITED_CONTENT",
    "IMAGE_RECITATION",
    "ESCALATION",
    "MODEL_ARMOR",
    "PUP_LIMITED_DISABLED",
];

#[derive(Default)]
pub(super) struct Events {
    text: Text,
    has_calls: bool,
    stop: Option<StopReason>,
}

impl Decoder for Events {
    fn read(&mut self, data: &str, out: &mut Queue) -> Result<(), Failure> {
        if data == "[DONE]" {
            return self.end(out);
        }
        let event = parse_with_calls(data).map_err(Failure::protocol)?;
        if !event["error"].is_null() || !event[0]["error"].is_null() {
            return Err(Failure::of_event(&event));
        }
        if let Some(usage) = usage(&event["usageMetadata"]) {
            out.push_back(ModelEvent::Usage(usage));
        }
        let feedback = &event["promptFeedback"];
        if let Some(reason) = feedback["blockReason"].as_str() {
            self.stop = Some(StopReason::Refusal);
            out.push_back(refusal(Some(reason), feedback["blockReasonMessage"].as_str()));
        }
        let candidate = &event["candidates"][0];
        for part in elements(&candidate["content"]["parts"]) {
            self.read_part(part, out)?;
        }
        let details = candidate["finishMessage"].as_str();
        match candidate["finishReason"].as_str().unwrap_or_default() {
            "" | "FINISH_REASON_UNSPECIFIED" => {}
            "STOP" => self.stop = Some(StopReason::EndTurn),
            "MAX_TOKENS" | "CONTINUATION" => self.stop = Some(StopReason::MaxTokens),
            reason if REFUSALS.contains(&reason) => {
                self.stop = Some(StopReason::Refusal);
                out.push_back(refusal(Some(reason), details));
            }
            reason => return Err(Failure::aborted(reason, details)),
        }
        Ok(())
    }

    fn end(&mut self, out: &mut Queue) -> Result<(), Failure> {
        let stop = self.stop.clone().ok_or_else(Failure::cut_short)?;
        self.end_text(out);
        out.push_back(ModelEvent::Stop(match stop {
            StopReason::EndTurn if self.has_calls => StopReason::ToolUse,
            other => other,
        }));
        Ok(())
    }
}

impl Events {
    fn read_part(&mut self, part: &Value, out: &mut Queue) -> Result<(), Failure> {
        if let Some(mut call) = read_call(part, "a call").map_err(Failure::protocol)? {
            // Keep everything that came with the call, to send it back. That includes its id if
            // Gemini gave one, so an id that we made up is never sent.
            let mut kept = std::mem::take(&mut call.extra);
            let function_fields = other_fields(&part["functionCall"], &["name", "args"]);
            kept.insert("functionCall".into(), function_fields.into());
            call.extra.insert(Protocol::Gemini.key().into(), kept.into());
            if call.input.is_null() {
                call.input = json!({});
            }
            self.has_calls = true;
            self.add_block(Block::ToolUse(call), out);
            return Ok(());
        }
        let keep = |kind: &str| Block::Other(json!({"type": kind, "part": part}));
        let Some(text) = part["text"].as_str() else {
            self.add_block(keep(Protocol::GEMINI_PART), out);
            return Ok(());
        };
        let fields = other_fields(part, &["text"]);
        if part["thought"] == true {
            out.push_back(ModelEvent::ThinkingDelta(text.into()));
            self.add_block(keep(Protocol::GEMINI_THOUGHT), out);
        } else if !text.is_empty() {
            out.push_back(ModelEvent::TextDelta(text.into()));
            self.text.push(text, fields);
        } else if !fields.is_empty() {
            // A signature may come on an empty part of its own.
            self.add_block(keep(Protocol::GEMINI_THOUGHT), out);
        }
        Ok(())
    }

    fn add_block(&mut self, block: Block, out: &mut Queue) {
        self.end_text(out);
        out.push_back(ModelEvent::Block(block));
    }

    fn end_text(&mut self, out: &mut Queue) {
        if !self.text.is_empty() {
            out.push_back(ModelEvent::Block(std::mem::take(&mut self.text).into_block()));
        }
    }
}

fn usage(sent: &Value) -> Option<Usage> {
    let reasoning = count(&sent["thoughtsTokenCount"]);
    let prompt = sent["promptTokenCount"].as_u64()?;
    let counts = Counts {
        input: prompt.saturating_add(count(&sent["toolUsePromptTokenCount"])),
        cache_read: count(&sent["cachedContentTokenCount"]),
        cache_write: 0,
        output: count(&sent["candidatesTokenCount"]).saturating_add(reasoning),
        reasoning,
        total: count(&sent["totalTokenCount"]),
    };
    Some(counts.into_usage())
}
