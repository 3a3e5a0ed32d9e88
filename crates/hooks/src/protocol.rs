//! What a command hook reads on stdin, and what its output and exit code mean.

use serde_json::{Value, json};
use toolyard_core::support::clip_with_mark;
use toolyard_core::support::json::parse_with_calls;
use toolyard_core::{Block, FailureKind, Remember};

use crate::HookReply;
use crate::event::Event;
use crate::reply::Decision;

const MAX_TEXT_CHARS: usize = 10_000;
const BLOCKING_EXIT_CODE: i32 = 2;

pub(crate) fn input(event: Event<'_>, transcript: &str) -> Value {
    let call = event.call();
    let session = call.cx.session();
    let mut input = json!({
        "session_id": session.id,
        "transcript_path": transcript,
        "cwd": call.cx.cwd().to_string_lossy(),
        "permission_mode": call.cx.policy().mode(),
        "hook_event_name": event.name(),
        "tool_name": call.tool.name(),
        "tool_input": call.input,
    });
    if let Some(agent) = &session.agent {
        input["agent_id"] = json!(agent.id);
        input["agent_type"] = json!(agent.name);
    }
    if !matches!(event, Event::Approval(_)) {
        input["tool_use_id"] = json!(call.cx.call_id());
    }
    match event {
        Event::Pre(_) => {}
        Event::Approval(pending) => {
            input["permission_suggestions"] = suggestions(&pending.request.suggested_rules);
        }
        Event::Success(success) => {
            input["tool_response"] = crate::response::public(success);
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

/// What the hook said, and what went wrong with it. `code` is `None` after a signal.
pub(crate) fn reply(
    event: &str,
    code: Option<i32>,
    stdout: &str,
    stderr: &str,
) -> (HookReply, Option<String>) {
    let mut reply = HookReply::none();
    let stdout = stdout.trim_start_matches('\u{feff}').trim();
    let unreadable = stdout.starts_with('{').then(|| read(event, stdout, &mut reply).err());
    let stderr = capped(stderr.trim());
    let detail = if stderr.is_empty() { String::new() } else { format!(": {stderr}") };
    let crashed = match (code, event) {
        (Some(0), _) | (Some(BLOCKING_EXIT_CODE), "PermissionRequest") => None,
        (Some(BLOCKING_EXIT_CODE), "PreToolUse") => {
            if reply.decision != Some(Decision::Deny) || !stderr.is_empty() {
                reply = reply.deciding(Decision::Deny, stderr);
            }
            None
        }
        (Some(BLOCKING_EXIT_CODE), _) => {
            reply.context.extend(Some(stderr).filter(|text| !text.is_empty()));
            None
        }
        (Some(code), _) => Some(format!("exited with code {code}{detail}")),
        (None, _) => Some(format!("was ended by a signal{detail}")),
    };
    (reply, crashed.or(unreadable.flatten()))
}

/// Fields are read one by one, so that a slip in one cannot cost the denial in another.
fn read(event: &str, stdout: &str, reply: &mut HookReply) -> Result<(), String> {
    let output = parse_with_calls(stdout)
        .map_err(|error| format!("printed something that is not valid JSON: {error}"))?;
    reply.messages.extend(text(&output["systemMessage"]));
    if output["continue"] == false {
        reply.stop = Some(text(&output["stopReason"]).unwrap_or_default());
    }
    match (event, output["decision"].as_str()) {
        ("PreToolUse", Some("block" | "deny")) => decide(reply, Decision::Deny, &output["reason"]),
        ("PreToolUse", Some("approve")) => decide(reply, Decision::Allow, &output["reason"]),
        (_, Some("block")) => reply.context.extend(text(&output["reason"])),
        _ => {}
    }

    // A guard that puts its denial in the wrong place still means it. An allow gets no such favour.
    if event == "PreToolUse" && output["permissionDecision"] == "deny" {
        decide(reply, Decision::Deny, &output["permissionDecisionReason"]);
    }

    let specific = &output["hookSpecificOutput"];
    if let Some(other) = specific["hookEventName"].as_str().filter(|name| *name != event) {
        return Err(format!("answered with the `hookEventName` {other}"));
    }
    reply.context.extend(text(&specific["additionalContext"]));
    match event {
        "PreToolUse" => {
            reply.input = given(&specific["updatedInput"]).cloned();
            if let Some(decision) = decision(specific, "permissionDecision")? {
                decide(reply, decision, &specific["permissionDecisionReason"]);
            }
        }
        "PermissionRequest" => read_answer(&specific["decision"], reply)?,
        _ => {
            let output = given(&specific["updatedToolOutput"]);
            let output = output.or_else(|| given(&specific["updatedMCPToolOutput"]));
            reply.output = output.cloned().map(crate::NewOutput::of);
        }
    }
    Ok(())
}

fn read_answer(answer: &Value, reply: &mut HookReply) -> Result<(), String> {
    let Some(decision) = decision(answer, "behavior")? else { return Ok(()) };
    decide(reply, decision, &answer["message"]);
    reply.input = given(&answer["updatedInput"]).cloned();
    if decision == Decision::Deny && answer["interrupt"] == true {
        reply.stop = Some(reply.reason.clone());
    }
    for update in answer["updatedPermissions"].as_array().into_iter().flatten() {
        if update["type"] != "addRules" || update["behavior"] != "allow" {
            let skipped = "A hook's permission update was skipped: hooks can only add allow rules.";
            reply.messages.push(skipped.to_owned());
            continue;
        }
        let place = match update["destination"].as_str() {
            Some("localSettings") => Remember::LocalSettings,
            Some("projectSettings") => Remember::ProjectSettings,
            Some("userSettings") => Remember::UserSettings,
            _ => Remember::Conversation,
        };
        for rule in update["rules"].as_array().into_iter().flatten() {
            reply.rules.push(match (rule["toolName"].as_str(), &rule["ruleContent"]) {
                (Some(tool), Value::String(content)) => (format!("{tool}({content})"), place),
                (Some(tool), Value::Null) => (tool.to_owned(), place),
                _ => return Err(format!("gave {rule}, which is not a rule")),
            });
        }
    }
    Ok(())
}

fn decision(object: &Value, field: &str) -> Result<Option<Decision>, String> {
    let Some(value) = given(&object[field]) else { return Ok(None) };
    match value.as_str() {
        Some("allow") => Ok(Some(Decision::Allow)),
        Some("ask") => Ok(Some(Decision::Ask)),
        Some("defer") => Ok(Some(Decision::Defer)),
        Some("deny") => Ok(Some(Decision::Deny)),
        _ => Err(format!("gave {value} as `{field}`, which takes allow, ask, defer or deny")),
    }
}

/// A hook may decide in both the old field and the new; the stricter holds.
fn decide(reply: &mut HookReply, decision: Decision, reason: &Value) {
    if reply.decision <= Some(decision) {
        reply.decision = Some(decision);
        reply.reason = text(reason).unwrap_or_default();
    }
}

fn given(value: &Value) -> Option<&Value> {
    (!value.is_null()).then_some(value)
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.trim().is_empty()).map(capped)
}

fn capped(text: &str) -> String {
    clip_with_mark(text, MAX_TEXT_CHARS, format_args!(" [cut at {MAX_TEXT_CHARS} characters]"))
}
