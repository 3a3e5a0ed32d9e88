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
        if message.role != Role::Assistant {
            messages.extend(message.to_openai());
        } else if let Some(reply) = write_reply(message, outgoing.lessons) {
            messages.push(reply);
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

/// The field that limits the reply. Reasoning models refuse the older name, `max_tokens`, while
/// some servers do not know the newer one.
fn name_of_limit(outgoing: &Outgoing<'_>) -> &'static str {
    let is_reasoning_model =
        !matches!(outgoing.facts.thinking, Thinking::Unknown | Thinking::Never);
    if is_reasoning_model
        || outgoing.is_own_service
        || outgoing.lessons.has(&Lesson::MaxCompletionTokens)
    {
        "max_completion_tokens"
    } else {
        "max_tokens"
    }
}

/// A reply with what the server attached to it. `None` if it ended while the model was still
/// reasoning, since servers refuse an empty message.
fn write_reply(message: &Message, lessons: &Lessons) -> Option<Value> {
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
    let is_refused = |name: &String| lessons.has(&Lesson::RefusedField(name.clone()));
    attached.retain(|name, _| !is_refused(name));
    if lessons.has(&Lesson::ReasoningRequired) {
        attached.entry("reasoning_content").or_insert("".into());
    }
    // If the content came as a list of parts, the attachments hold every part but the text. That
    // list replaces the message's plain `content` below, so the text must rejoin it.
    if let Some(Value::Array(parts)) = attached.get_mut("content")
        && !text.is_empty()
    {
        parts.push(json!({"type": "text", "text": text}));
    }
    let mut written = message.to_openai().pop()?;
    if let Some(Value::Array(calls)) = written.get_mut("tool_calls") {
        for call in calls.iter_mut().filter_map(Value::as_object_mut) {
            call.retain(|name, _| !is_refused(name));
        }
    }
    written.as_object_mut()?.extend(attached);
    Some(written)
}
