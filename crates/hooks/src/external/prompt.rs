//! Running a hook that is a question to the session's model. It can object, but never allow.

use serde_json::Value;
use toolyard_core::ModelRequest;
use toolyard_core::support::{clip_to_line, json};

use super::recap::recap;
use crate::protocol::output::{Heard, non_blank};
use crate::{HookReply, HookSession, Occasion};

const PLACEHOLDER: &str = "$ARGUMENTS";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct PromptHook {
    pub(crate) prompt: String,
    /// The model is told of an objection to a call, and the turn goes on.
    pub(crate) continue_on_block: bool,
}

impl PromptHook {
    pub(super) fn describe(&self) -> String {
        format!("prompt: {}", clip_to_line(&self.prompt, 60))
    }

    pub(super) async fn ask(
        &self,
        event: Occasion,
        session: &HookSession,
        input: &Value,
    ) -> Result<Heard, String> {
        let state = &session.state;
        let model = state.model.as_ref().ok_or("cannot run, because the session has no model")?;
        state.budget.check().map_err(|limit| format!("cannot run, because {limit}"))?;
        let mut input = input.clone();
        state.secrets.mask_json(&mut input);
        let mut question = self.question(&input);
        // Whether the work is done cannot be told from the answer alone.
        if event.is_a_stop()
            && let Some(history) = &session.history
        {
            question += "\n\nThe latest part of the conversation:\n";
            question += &recap(history, &state.secrets);
        }
        let request = ModelRequest::new(include_str!("prompt.md").trim_end(), question);
        let answer = model.complete(&request).await;
        let answer = answer.map_err(|error| format!("got no answer from the model: {error}"))?;
        // If this goes over the budget, the session's next request is not made.
        let _ = state.budget.charge_tokens(answer.usage.total());

        let text = answer.message.text();
        let verdict = find_verdict(&text).ok_or_else(|| {
            format!("got an answer that has no verdict: {}", clip_to_line(&text, 200))
        })?;
        Ok(Heard { reply: self.reply(event, &verdict), fault: None })
    }

    fn question(&self, input: &Value) -> String {
        let input = input.to_string();
        let parts: Vec<String> =
            self.prompt.split(r"\$").map(|part| part.replace(PLACEHOLDER, &input)).collect();
        let question = parts.join("$");
        if question.contains(&input) { question } else { format!("{question}\n\n{input}") }
    }

    fn reply(&self, event: Occasion, verdict: &Value) -> HookReply {
        if verdict["ok"] == true {
            return HookReply::none();
        }
        let reason = verdict["reason"].as_str().and_then(non_blank);
        let reason = reason.unwrap_or_else(|| "A hook's condition is not met.".to_owned());
        let reply = match event {
            _ if event.is_a_stop() && verdict["impossible"] == true => HookReply::none()
                .with_message(format!("A hook's condition cannot be met: {reason}")),
            Occasion::Success | Occasion::Failure => HookReply::none().with_context(&reason),
            _ => HookReply::deny(&reason),
        };
        let ends_turn = matches!(event, Occasion::Pre | Occasion::Success);
        if ends_turn && !self.continue_on_block { reply.with_stop(reason) } else { reply }
    }
}

/// Models like to put a code fence round their JSON. Many prompts ask for a `decision`, as a command
/// gives it, and the model may obey them.
fn find_verdict(text: &str) -> Option<Value> {
    let object = text.get(text.find('{')?..=text.rfind('}')?)?;
    let mut verdict = json::parse(object).ok()?;
    if !verdict["ok"].is_boolean() {
        verdict["ok"] = match verdict["decision"].as_str()? {
            "approve" | "allow" => true.into(),
            "block" | "deny" => false.into(),
            _ => return None,
        };
    }
    Some(verdict)
}
