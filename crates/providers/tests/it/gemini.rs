use serde_json::{Value, json};
use toolyard_core::{Model, ModelErrorKind, ModelEvent, ModelReply, StopReason};
use toolyard_providers::Provider;

use crate::server::*;

fn event(part: &Value) -> Value {
    json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]})
}

fn stream(parts: &[Value], reason: &str) -> Response {
    let mut events: Vec<_> = parts.iter().map(event).collect();
    events.push(json!({
        "candidates": [{"finishReason": reason, "finishMessage": "Why."}],
        "usageMetadata": {"promptTokenCount": 100, "cachedContentTokenCount": 60,
                          "candidatesTokenCount": 5, "thoughtsTokenCount": 20, "totalTokenCount": 125}}));
    Response::events(&events)
}

pub(crate) fn answer() -> Response {
    stream(&[json!({"text": "Yes."})], "STOP")
}

pub(crate) async fn reply(parts: &[Value]) -> ModelReply {
    ask(Server::start([stream(parts, "STOP")]).await.gemini()).await.unwrap()
}

async fn contents_sent(model: &str, messages: Value) -> Value {
    body_sent(Provider::gemini(model), &history(messages)).await["contents"].take()
}

#[tokio::test]
async fn a_request_has_its_path_its_key_and_its_declarations() {
    let server = Server::start([answer()]).await;
    let mut request = question();
    request.system = "Be brief.".into();
    request.max_tokens = Some(99);
    request.tools = vec![json!({"name": "A"}), json!({"googleSearch": {}}), json!({"name": "B"})];
    let provider = server.gemini().with_field("generationConfig", json!({"temperature": 0}));
    let reply = provider.with_key("made-up-key").unwrap().complete(&request).await.unwrap();

    let Request { head, body } = &server.requests()[0];
    assert!(head.starts_with("POST /v1beta/models/m:streamGenerateContent?alt=sse "));
    assert!(head.contains("x-goog-api-key: made-up-key\r\n"));
    assert_eq!(
        *body,
        json!({"contents": [{"role": "user", "parts": [{"text": "Hello?"}]}],
               "systemInstruction": {"parts": [{"text": "Be brief."}]},
               "generationConfig": {"maxOutputTokens": 99, "temperature": 0},
               "tools": [{"functionDeclarations": [{"name": "A"}, {"name": "B"}]}, {"googleSearch": {}}]})
    );
    let used = reply.usage;
    assert_eq!((used.input_tokens, used.cache_read_tokens), (40, 60));
    assert_eq!((used.output_tokens, used.reasoning_tokens), (25, 20));
}

#[tokio::test]
async fn each_signature_goes_back_on_its_own_part_and_the_text_stays_whole() {
    let signed = json!({"text": "lo", "thoughtSignature": "b25l"});
    let thought = json!({"text": "Hm.", "thought": true});
    let last = json!({"text": "", "thoughtSignature": "dHdv"});
    let pieces =
        [json!({"text": "H"}), json!({"text": "él"}), signed.clone(), json!({"text": "!"})];
    let reply =
        reply(&[&[thought.clone()][..], &pieces, std::slice::from_ref(&last)].concat()).await;
    assert_eq!((reply.message.text(), &reply.stop), ("Héllo!".into(), &StopReason::EndTurn));
    assert_eq!(
        contents_sent("m", json!([reply.message])).await[0]["parts"],
        json!([thought, {"text": "Hél"}, signed, {"text": "!"}, last])
    );
}

#[tokio::test]
async fn results_name_their_function_and_echo_only_geminis_own_ids() {
    let calls = [
        json!({"functionCall": {"name": "A", "args": {"x": 1}, "id": "own"}, "thoughtSignature": "b25l"}),
        json!({"functionCall": {"name": "B", "args": {}}}),
    ];
    let reply = reply(&calls).await;
    assert_eq!(reply.stop, StopReason::ToolUse);
    let second = &reply.message.calls().last().unwrap().id;
    let results = json!({"role": "user", "content": [
        {"type": "tool_result", "tool_use_id": "own", "content": [text("A cat."), image("QUJD")]},
        {"type": "tool_result", "tool_use_id": second, "content": "No.", "is_error": true}]});
    let messages = json!([reply.message, results]);

    let picture = json!({"inlineData": {"mimeType": "image/png", "data": "QUJD"}});
    assert_eq!(
        contents_sent("gemini-3.8-flash", messages.clone()).await,
        json!([
            {"role": "model", "parts": calls},
            {"role": "user", "parts": [
                {"functionResponse": {"id": "own", "name": "A", "response": {"output": "A cat."},
                                      "parts": [picture]}},
                {"functionResponse": {"name": "B", "response": {"error": "No."}}}]}])
    );
    assert_eq!(contents_sent("gemini-2.5-pro", messages).await[1]["parts"][2], picture);
}

#[tokio::test]
async fn another_models_first_call_is_excused_from_its_signature() {
    let calls = [call("a", "2fa", json!({})), call("b", "T", json!({}))];
    assert_eq!(
        contents_sent("m", json!([{"role": "assistant", "content": calls}])).await[0]["parts"],
        json!([
            {"functionCall": {"name": "_2fa", "args": {}},
             "thoughtSignature": "skip_thought_signature_validator"},
            {"functionCall": {"name": "T", "args": {}}}])
    );
}

#[tokio::test]
async fn a_call_is_emitted_while_the_model_is_still_writing() {
    let events = Response::events(&[event(&json!({"functionCall": {"name": "T"}}))]);
    let server = Server::start([events.then_silence()]).await;
    assert_eq!(first_block(server.gemini()).await["input"], json!({}));
}

#[tokio::test]
async fn each_ending_has_its_meaning() {
    let parts = [json!({"text": "So"}), json!({"functionCall": {"name": "T"}})];
    let ending = async |reason| Server::start([stream(&parts, reason)]).await.gemini();
    assert_eq!(ask(ending("MAX_TOKENS").await).await.unwrap().stop, StopReason::MaxTokens);

    let refused = ask(ending("RECITATION").await).await.unwrap();
    assert_eq!((refused.message.calls().count(), refused.stop), (0, StopReason::Refusal));
    assert_eq!(refused.refusal.unwrap().to_string(), "Why. (RECITATION)");

    let error = ask(ending("MALFORMED_FUNCTION_CALL").await).await.unwrap_err();
    assert_eq!(error.kind, ModelErrorKind::Aborted);
    assert!(error.message.contains("`MALFORMED_FUNCTION_CALL`: Why."), "{error}");

    let unfinished = Server::start([Response::events(&[event(&parts[0])])]).await;
    assert_eq!(ask(unfinished.gemini()).await.unwrap_err().kind, ModelErrorKind::Connection);
}

#[tokio::test]
async fn a_blocked_prompt_is_a_refusal() {
    let blocked = json!({"promptFeedback": {"blockReason": "SAFETY"}});
    let provider = Server::start([Response::events(&[blocked])]).await.gemini();
    let events = events_of(&provider, &question()).await;
    assert!(
        matches!(&events[..], [ModelEvent::Refusal(said), ModelEvent::Stop(StopReason::Refusal)]
                 if said.to_string() == "SAFETY"),
        "{events:?}"
    );
}
