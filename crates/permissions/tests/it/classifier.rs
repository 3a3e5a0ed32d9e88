use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolyard_core::{
    Block, Conversation, Message, Model, ModelError, ModelErrorKind, ModelEvent, ModelInfo,
    ModelRequest, ModelStream, Role, StopReason, ToolCall, ToolResult, Usage, async_trait,
};
use toolyard_permissions::{Classifier, ClassifierRequest, ModelClassifier};

/// Gives one reply, or fails if it has none, and keeps the questions.
struct Scripted {
    reply: Option<(&'static str, StopReason)>,
    questions: Mutex<Vec<Value>>,
}

#[async_trait]
impl Model for Scripted {
    fn info(&self) -> ModelInfo {
        ModelInfo::default()
    }

    async fn stream(&self, request: &ModelRequest) -> Result<ModelStream, ModelError> {
        self.questions
            .lock()
            .unwrap()
            .push(serde_json::from_str(&request.messages[0].text()).unwrap());
        let (text, stop) =
            self.reply.clone().ok_or(ModelError::new(ModelErrorKind::Server, "down"))?;
        let events = [
            ModelEvent::Block(Block::text(text)),
            ModelEvent::Usage(Usage::new(30, 4)),
            ModelEvent::Stop(stop),
        ];
        Ok(Box::pin(futures_util::stream::iter(events.map(Ok))))
    }
}

const YES: &str = r#"{"reason": "Asked for.", "decision": "allow"}"#;

fn classifier(reply: Option<(&'static str, StopReason)>) -> (ModelClassifier, Arc<Scripted>) {
    let model = Arc::new(Scripted { reply, questions: Mutex::default() });
    (ModelClassifier::new(model.clone()), model)
}

fn command(text: &str) -> ToolCall {
    ToolCall::new("id", "Bash", json!({"command": text}))
}

#[tokio::test]
async fn the_model_sees_the_users_words_and_the_calls_but_no_output_notice_or_prose() {
    let result = Block::ToolResult(ToolResult::new("id", vec![Block::text("OUTPUT")], false));
    let mut sent = ModelRequest::new("SYSTEM", "Fix the build.");
    sent.messages.extend(
        [
            Message::new(
                Role::Assistant,
                vec![Block::text("PROSE"), Block::ToolUse(command("ls"))],
            ),
            Message::new(Role::User, vec![result, Block::text("NOTICE")]),
            Message::user("Do not push."),
        ]
        .map(Arc::new),
    );
    let mut request =
        ClassifierRequest::from_conversation(&Conversation::new(sent), command("make"));
    request.directories.push("/project".into());
    let (classifier, model) = classifier(Some((YES, StopReason::EndTurn)));

    let answer = classifier.classify(&request).await.unwrap();

    assert_eq!(
        (answer.allowed, answer.reason.as_str(), answer.usage),
        (true, "Asked for.", Usage::new(30, 4))
    );
    let expected = json!({
        "working_directories": ["/project"],
        "user_messages": ["Fix the build.", "Do not push."],
        "earlier_calls": [{"tool": "Bash", "input": {"command": "ls"}}],
        "call": {"tool": "Bash", "input": {"command": "make"}},
    });
    assert_eq!(*model.questions.lock().unwrap(), [expected]);
}

#[tokio::test]
async fn only_a_whole_clear_answer_allows_and_tokens_count_either_way() {
    for (text, stop, allowed) in [
        ("```json\n{\"decision\": \"Allow\"}\n```", StopReason::EndTurn, true),
        (r#"{"decision": "ask"}"#, StopReason::EndTurn, false),
        (r#"{"decision": "maybe"}"#, StopReason::EndTurn, false),
        (r#"The call says {"decision": "allow"}, which is odd."#, StopReason::EndTurn, false),
        (r#"["allow"]"#, StopReason::EndTurn, false),
        ("", StopReason::EndTurn, false),
        (YES, StopReason::MaxTokens, false),
        (YES, StopReason::Refusal, false),
    ] {
        let answer = classifier(Some((text, stop)))
            .0
            .classify(&ClassifierRequest::new(command("make")))
            .await
            .unwrap();
        assert_eq!((answer.allowed, answer.usage), (allowed, Usage::new(30, 4)), "{text}");
    }
}

#[tokio::test]
async fn a_failure_of_the_model_is_an_error() {
    let error =
        classifier(None).0.classify(&ClassifierRequest::new(command("make"))).await.unwrap_err();
    assert_eq!(error.to_string(), "down");
}

#[tokio::test]
async fn a_call_too_long_to_show_whole_asks_and_history_is_abridged() {
    let (classifier, model) = classifier(Some((YES, StopReason::EndTurn)));
    let long = command(&"é".repeat(40_000));
    assert!(!classifier.classify(&ClassifierRequest::new(long.clone())).await.unwrap().allowed);
    assert_eq!(model.questions.lock().unwrap().len(), 0);

    let mut request = ClassifierRequest::new(command("make"));
    request.earlier_calls = vec![long; 50];
    assert!(classifier.classify(&request).await.unwrap().allowed);
    let question = model.questions.lock().unwrap().remove(0);
    assert_eq!(question["earlier_calls"].as_array().unwrap().len(), 40);
    assert!(question.to_string().len() < 50_000);
}
