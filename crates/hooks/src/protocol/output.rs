//! What a hook's output and exit code mean.

use serde_json::Value;
use toolyard_core::Remember;
use toolyard_core::support::clip_with_mark;

use super::printed::Printed;
use crate::reply::Decision;
use crate::{HookReply, Occasion};

pub(crate) const MAX_TEXT_CHARS: usize = 10_000;
pub(crate) const BLOCKING_EXIT_CODE: i32 = 2;

/// What a hook has said, and what went wrong with it. It may have both.
#[derive(Default)]
pub(crate) struct Heard {
    pub(crate) reply: HookReply,
    pub(crate) fault: Option<String>,
}

impl Heard {
    pub(crate) fn failure(fault: impl Into<String>) -> Self {
        Self { reply: HookReply::none(), fault: Some(fault.into()) }
    }
}

/// Reads the end of a command. `code` is `None` after a signal.
pub(crate) fn of_command(event: Occasion, code: Option<i32>, stdout: &str, stderr: &str) -> Heard {
    let printed = Printed::split(stdout, event.takes_plain_text());
    let mut heard = of_printed(event, &printed);
    let stderr = capped(stderr.trim());
    let detail = if stderr.is_empty() { String::new() } else { format!(": {stderr}") };
    let has_answered = printed.is_clean() && heard.fault.is_none();
    let reply = &mut heard.reply;
    match code {
        Some(0) if event.takes_plain_text() && heard.fault.is_none() => {
            reply.context.extend(Some(printed.text).filter(|text| !text.is_empty()));
        }
        Some(0) => {}
        Some(BLOCKING_EXIT_CODE) if event.can_be_blocked() => {
            if reply.decision != Some(Decision::Deny) || !stderr.is_empty() {
                reply.decision = Some(Decision::Deny);
                reply.reason = stderr;
            }
        }
        Some(BLOCKING_EXIT_CODE) if event == Occasion::Approval => {}
        Some(BLOCKING_EXIT_CODE) if event.is_about_a_call() => {
            reply.context.extend(non_blank(&stderr));
        }
        Some(_) if has_answered => {}
        Some(code) => heard.fault = Some(format!("exited with code {code}{detail}")),
        None => heard.fault = Some(format!("was ended by a signal{detail}")),
    }
    heard
}

/// Reads the body of a server's reply.
#[cfg(feature = "http")]
pub(crate) fn of_body(event: Occasion, body: &str) -> Heard {
    let printed = Printed::split(body, false);
    let mut heard = of_printed(event, &printed);
    let parsed = toolyard_core::support::json::parse(&printed.text);
    if !printed.text.is_empty() && !parsed.is_ok_and(|value| value.is_object()) {
        heard.fault.get_or_insert_with(|| "replied with something that is not JSON".to_owned());
    }
    heard
}

fn of_printed(event: Occasion, printed: &Printed) -> Heard {
    let mut reply = HookReply::none();
    let mut fault = printed.fault.clone();
    for answer in &printed.answers {
        if let Err(problem) = read(event, answer, &mut reply) {
            fault = Some(problem);
        }
    }
    if printed.is_clean() {
        return Heard { reply, fault };
    }
    // A hook may have shown the call's input, and the model can put JSON there. So amid other text
    // an answer can forbid, but not permit.
    let allows = reply.decision.take_if(|decision| *decision == Decision::Allow).is_some();
    let rewrites = reply.input.take().is_some();
    reply.rules.clear();
    if rewrites && reply.decision < Some(Decision::Ask) {
        let reason = "A hook wants to change the input, but its answer came amid other text.";
        reply = reply.deciding(Decision::Ask, reason);
    }
    if allows || rewrites {
        reply.messages.push(format!(
            "A {} hook printed other text beside its JSON, so it can neither allow the call nor \
             change its input. Make it print that text to stderr.",
            event.name()
        ));
    }
    Heard { reply, fault }
}

/// Fields are read one by one, so that a slip in one cannot cost the denial in another.
fn read(event: Occasion, output: &Value, reply: &mut HookReply) -> Result<(), String> {
    reply.messages.extend(text(&output["systemMessage"]));
    if output["continue"] == false {
        reply.stop = Some(text(&output["stopReason"]).unwrap_or_default());
    }
    let reason = &output["reason"];
    match output["decision"].as_str() {
        Some("block" | "deny") if event.can_be_blocked() => decide(reply, Decision::Deny, reason),
        Some("approve") if event == Occasion::Pre => decide(reply, Decision::Allow, reason),
        Some("block") if event.is_about_a_call() => reply.context.extend(text(reason)),
        _ => {}
    }

    // A guard that puts its denial in the wrong place still means it. An allow gets no such favour.
    let specific = &output["hookSpecificOutput"];
    for place in [output, specific] {
        if event == Occasion::Pre && place["permissionDecision"] == "deny" {
            decide(reply, Decision::Deny, &place["permissionDecisionReason"]);
        }
    }
    if event.can_be_blocked() && specific["decision"] == "block" {
        decide(reply, Decision::Deny, &specific["reason"]);
    }

    // An agent's file calls its `SubagentStop` hooks `Stop`.
    let fits = |name: &str| name == event.name() || (name == "Stop" && event.is_a_stop());
    if let Some(other) = specific["hookEventName"].as_str().filter(|name| !fits(name)) {
        return Err(format!("answered with the `hookEventName` {other}"));
    }
    if let Some(note) = specific["additionalContext"].as_str().filter(|it| !it.trim().is_empty()) {
        reply.context.push(note.to_owned());
    }
    match event {
        Occasion::Pre => {
            if let Some(input) = given(&specific["updatedInput"]) {
                reply.input = Some(input.clone());
            }
            if let Some(decision) = decision(specific, "permissionDecision")? {
                decide(reply, decision, &specific["permissionDecisionReason"]);
            }
        }
        Occasion::Approval => read_answer(&specific["decision"], reply)?,
        Occasion::Success | Occasion::Failure => {
            let output = given(&specific["updatedToolOutput"]);
            if let Some(output) = output.or_else(|| given(&specific["updatedMCPToolOutput"])) {
                reply.output = Some(crate::NewOutput::of(output.clone()));
            }
        }
        _ => {}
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
    non_blank(value.as_str()?)
}

/// The text within the limit on its length, unless it is blank.
pub(crate) fn non_blank(text: &str) -> Option<String> {
    (!text.trim().is_empty()).then(|| capped(text))
}

pub(crate) fn capped(text: &str) -> String {
    clip_with_mark(text, MAX_TEXT_CHARS, format_args!(" [cut at {MAX_TEXT_CHARS} characters]"))
}
