use std::sync::Arc;

use serde_json::{Value, json};
use toolyard_core::{BoxError, Model, ModelReply, ModelRequest, StopReason, ToolCall, async_trait};

use super::{Classification, Classifier, ClassifierRequest};

/// The call itself is never cut, since the harm could be in the part left out.
const MAX_CALL_BYTES: usize = 60_000;
/// Nor are the user's messages, since a prohibition could be.
const MAX_USER_BYTES: usize = 200_000;
const MAX_EARLIER_CALLS: usize = 40;
const MAX_EARLIER_CALL_BYTES: usize = 1_000;
/// Enough for a model that thinks before it answers.
const MAX_REPLY_TOKENS: u32 = 2_048;

/// A classifier that consults a model. Anything but a clear "allow" is an ask.
///
/// It sets no deadline of its own: drop the future to give up.
#[derive(Clone)]
pub struct ModelClassifier {
    model: Arc<dyn Model>,
}

impl ModelClassifier {
    /// A classifier that consults `model`.
    pub fn new(model: Arc<dyn Model>) -> Self {
        Self { model }
    }
}

impl std::fmt::Debug for ModelClassifier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("ModelClassifier").field(&self.model.info().name).finish()
    }
}

#[async_trait]
impl Classifier for ModelClassifier {
    async fn classify(&self, request: &ClassifierRequest) -> Result<Classification, BoxError> {
        if request.call.input.to_string().len() > MAX_CALL_BYTES {
            return Ok(Classification::ask("The call is too long for the classifier to review."));
        }
        if request.user_messages.iter().map(String::len).sum::<usize>() > MAX_USER_BYTES {
            return Ok(Classification::ask(
                "The user's messages are too long for the classifier to review.",
            ));
        }
        let mut question = ModelRequest::new(include_str!("prompt.md"), evidence(request));
        question.max_tokens = Some(MAX_REPLY_TOKENS);
        let reply = self.model.complete(&question).await?;
        let unclear = || Classification::ask("The classifier gave no clear answer.");
        Ok(Classification { usage: reply.usage, ..read_answer(&reply).unwrap_or_else(unclear) })
    }
}

/// As JSON, so that nothing in a call can pose as the user. The fields are in a fixed order, with
/// those that change least first, for the prompt cache.
fn evidence(request: &ClassifierRequest) -> String {
    let skipped = request.earlier_calls.len().saturating_sub(MAX_EARLIER_CALLS);
    let earlier: Value = request.earlier_calls[skipped..].iter().map(abridged).collect();
    let directories: Value =
        request.directories.iter().map(|path| path.to_string_lossy()).collect();
    format!(
        r#"{{"working_directories":{directories},"user_messages":{},"earlier_calls":{earlier},"call":{}}}"#,
        json!(request.user_messages),
        json!({"tool": request.call.name, "input": request.call.input}),
    )
}

fn abridged(call: &ToolCall) -> Value {
    let text = call.input.to_string();
    if text.len() <= MAX_EARLIER_CALL_BYTES {
        return json!({"tool": call.name, "input": call.input});
    }
    json!({"tool": call.name, "start_of_input": text[..text.floor_char_boundary(MAX_EARLIER_CALL_BYTES)]})
}

/// The whole reply must be the answer, so that one quoted from the call is never taken for it.
fn read_answer(reply: &ModelReply) -> Option<Classification> {
    let text = Some(reply.message.text()).filter(|_| reply.stop == StopReason::EndTurn)?;
    let unfenced = text.trim().trim_start_matches("```json").trim_matches('`');
    let answer: Value = serde_json::from_str(unfenced).ok()?;
    let reason = answer["reason"].as_str().unwrap_or("The classifier gave no reason.");
    match answer["decision"].as_str()?.to_ascii_lowercase().as_str() {
        "allow" => Some(Classification::allow(reason)),
        "ask" => Some(Classification::ask(reason)),
        _ => None,
    }
}
