//! The JSON that a hook is sent.

use serde_json::{Value, json};
use toolyard_core::host::ShellLocator;
use toolyard_core::{Block, FailureKind};

use super::{response, transcript};
use crate::event::Event;
use crate::external::External;
use crate::{ConversationEvent, HookSession, Occasion};

/// Adds the fields that every event has to its own.
pub(crate) async fn complete(mut input: Value, hook: &External, session: &HookSession) -> Value {
    let occasion = hook.occasion;
    let state = &session.state;
    let locator = state.extensions.get::<ShellLocator>();
    let moved = locator.and_then(|locator| (locator.0)(state, &session.cwd));
    input["session_id"] = json!(state.id);
    // A worker puts in the path of its own copy.
    input["transcript_path"] = json!("");
    if !hook.runs_in_workspace() {
        input["transcript_path"] = json!(transcript::path(session).await);
        if session.is_remote() {
            input["is_remote"] = json!(true);
        }
    }
    input["cwd"] = json!(moved.as_ref().unwrap_or(&session.cwd).to_string_lossy());
    input["permission_mode"] = json!(session.mode);
    input["hook_event_name"] = json!(occasion.name());
    if let Some(agent) = &state.agent {
        input["agent_id"] = json!(agent.id);
        input["agent_type"] = json!(session.agent_types().first());
    }
    if occasion == Occasion::SubagentStop {
        input["agent_transcript_path"] = input["transcript_path"].clone();
    }
    input
}

pub(crate) fn about_conversation(event: &ConversationEvent) -> Value {
    let ConversationEvent { kind, text, .. } = event;
    match event.occasion {
        Occasion::SessionStart => match event.session.state.model_info.name.as_str() {
            "" => json!({"source": kind}),
            model => json!({"source": kind, "model": model}),
        },
        Occasion::UserPromptSubmit => json!({"prompt": text}),
        Occasion::Stop | Occasion::SubagentStop => {
            json!({"stop_hook_active": event.was_sent_back, "last_assistant_message": text})
        }
        Occasion::PreCompact => json!({"trigger": kind, "custom_instructions": ""}),
        Occasion::PostCompact => json!({"trigger": kind, "compact_summary": text}),
        Occasion::SessionEnd => json!({"reason": kind}),
        Occasion::Notification => json!({"notification_type": kind, "message": text}),
        _ => json!({}),
    }
}

pub(crate) fn about_call(event: Event<'_>) -> Value {
    let call = event.call();
    let mut input = json!({"tool_name": call.tool.name(), "tool_input": call.input});
    if !matches!(event, Event::Approval(_)) {
        input["tool_use_id"] = json!(call.cx.call_id());
    }
    match event {
        Event::Pre(_) => {}
        Event::Approval(pending) => {
            input["permission_suggestions"] = suggestions(&pending.request.suggested_rules);
        }
        Event::Success(success) => {
            input["tool_response"] = response::public(success);
            input["tool_response_text"] = Block::join_text(&success.blocks).into();
            input["duration_ms"] = json!(u64::try_from(success.duration.as_millis()).ok());
        }
        Event::Failure(failed) => {
            input["error"] = json!(failed.failure.message);
            input["is_interrupt"] = json!(failed.failure.kind == FailureKind::Cancelled);
        }
    }
    input
}

fn suggestions(rules: &[String]) -> Value {
    let split = |rule: &String| match rule.strip_suffix(')').and_then(|rule| rule.split_once('(')) {
        Some((tool, content)) => json!({"toolName": tool, "ruleContent": content}),
        None => json!({"toolName": rule}),
    };
    let rules: Vec<Value> = rules.iter().map(split).collect();
    if rules.is_empty() {
        return json!([]);
    }
    json!([{"type": "addRules", "rules": rules, "behavior": "allow", "destination": "session"}])
}
