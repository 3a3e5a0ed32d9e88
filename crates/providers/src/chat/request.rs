use serde_json::{Map, Value, json};
use toolyard_core::{Message, Role};

use super::attachments::{self, attachments_in};
use crate::Thinking;
use crate::lessons::{Lesson, Lessons};
use crate::outgoing::Outgoing;

pub(super) fn body(outgoing: &Outgoing<'_>) -> Value {
    let mut messages = Vec::new();
    if let Some(system) = outgoing.system {
        messages.push(json!({"role": "system", "content": system}));
    }
    for message in &outgoing.history {
        match message.role {
            Role::Assistant => messages.extend(reply(message, outgoing.lessons)),
            _ => messages.extend(message.to_openai()),
        }
    }
    let mut body =
        json!({"model": outgoing.model, "stream": true, "stream_options": {"include_usage": true}});
    if !outgoing.tools.is_empty() {
        body["tools"] = outgoing.tools.into();
    }
    body["messages"] = messages.into();
    if let Some(tokens) = outgoing.max_tokens {
        body[name_of_limit(outgoing)] = tokens.into();
    }
    if let Some(effort) = outgoing.effort {
        body["reasoning_effort"] = effort.into();
    }
    outgoing.with_host_fields(body)
}

/// Reasoning models refuse the older name, and not every other server knows the newer.
fn name_of_limit(outgoing: &Outgoing<'_>) -> &'static str {
    let reasons = !matches!(outgoing.facts.thinking, Thinking::Unknown | Thinking::Never);
    if reasons || outgoing.is_own_service || outgoing.lessons.has(&Lesson::MaxCompletionTokens) {
        "max_completion_tokens"
    } else {
        "max_tokens"
    }
}

/// A reply with what the server attached to it. `None` if it ended while the model was still
/// reasoning, since servers refuse an empty message.
fn reply(message: &Message, lessons: &Lessons) -> Option<Value> {
    let text = message.text();
    if message.calls().next().is_none() && text.trim().is_empty() {
        return None;
    }
    let mut attached = Map::new();
    for block in &message.content {
        if let Some(fields) = attachments_in(block)
            && !lessons.refuses(block)
        {
            attachments::merge(&mut attached, fields);
        }
    }
    let is_taken = |name: &String| !lessons.has(&Lesson::RefusedField(name.clone()));
    attached.retain(|name, _| is_taken(name));
    if lessons.has(&Lesson::ReasoningRequired) {
        attached.entry("reasoning_content").or_insert("".into());
    }
    // The content came as a list of parts, of which all but the text were kept here.
    if let Some(Value::Array(parts)) = attached.get_mut("content")
        && !text.is_empty()
    {
        parts.push(json!({"type": "text", "text": text}));
    }
    let mut written = message.to_openai().pop()?;
    if let Some(Value::Array(calls)) = written.get_mut("tool_calls") {
        for call in calls.iter_mut().filter_map(Value::as_object_mut) {
            call.retain(|name, _| is_taken(name));
        }
    }
    written.as_object_mut()?.extend(attached);
    Some(written)
}
