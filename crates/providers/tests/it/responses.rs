use serde_json::{Value, json};
use toolyard_core::{Model, ModelErrorKind, ModelEvent, ModelReply, StopReason};
use toolyard_providers::Provider;

use crate::server::*;

pub(crate) fn recorded() -> Response {
    Response::stream(include_str!("../fixtures/responses_read.sse"))
}

pub(crate) fn reasoning(sealed: &str) -> Value {
    json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": sealed})
}

pub(crate) fn message(id: &str, phase: &str, texts: &[&str]) -> Value {
    let part = |text| json!({"type": "output_text", "text": text, "annotations": []});
    json!({"type": "message", "id": id, "role": "assistant", "status": "completed", "phase": phase,
           "content": Vec::from_iter(texts.iter().map(part))})
}

pub(crate) fn function_call(status: &str) -> Value {
    json!({"type": "function_call", "id": "fc_1", "call_id": "a", "name": "T", "status": status,
           "arguments": r#"{"x":1}"#})
}

pub(crate) fn patch_call(status: &str) -> Value {
    json!({"type": "custom_tool_call", "id": "ctc_1", "call_id": "p", "name": "apply_patch",
           "status": status, "input": "*** Begin Patch\n"})
}

fn done(item: &Value) -> Value {
    json!({"type": "response.output_item.done", "item": item})
}

fn incomplete(reason: &str, output: Value) -> Value {
    let response = json!({"incomplete_details": {"reason": reason}, "output": output});
    json!({"type": "response.incomplete", "response": response})
}

async fn provider_for(events: &[Value]) -> Provider {
    Server::start([Response::events(events)]).await.responses().with_retries(0)
}

pub(crate) async fn reply(items: &[Value]) -> ModelReply {
    let mut events: Vec<_> = items.iter().map(done).collect();
    events.push(json!({"type": "response.completed", "response": {"output": items}}));
    ask(provider_for(&events).await).await.unwrap()
}

async fn input_sent(messages: Value) -> Value {
    body_sent(Provider::openai_responses("m"), &history(messages)).await["input"].take()
}

#[tokio::test]
async fn a_real_models_stream_gives_its_call() {
    let reply = ask(Server::start([recorded()]).await.responses()).await.unwrap();
    let calls: Vec<_> = reply.message.calls().collect();
    assert_eq!((calls.len(), &*calls[0].name, &reply.stop), (1, "Read", &StopReason::ToolUse));
    assert_eq!(calls[0].input["file_path"], "notes.txt");
    let usage = reply.usage;
    assert_eq!((usage.input_tokens, usage.cache_read_tokens, usage.output_tokens), (646, 3, 50));
}

#[tokio::test]
async fn a_request_is_stateless() {
    let server = Server::start([recorded()]).await;
    let mut request = question();
    request.system = "Be brief.".into();
    request.max_tokens = Some(99);
    server.responses().with_key("made-up-key").unwrap().complete(&request).await.unwrap();
    let Request { head, body } = &server.requests()[0];
    assert!(head.starts_with("POST /v1/responses ") && head.contains("Bearer made-up-key\r\n"));
    assert_eq!(
        *body,
        json!({"model": "m", "stream": true, "store": false, "instructions": "Be brief.",
               "max_output_tokens": 99,
               "input": [{"type": "message", "role": "user", "content": "Hello?"}]})
    );
}

#[tokio::test]
async fn every_item_goes_back_untouched_and_each_result_in_its_calls_kind() {
    let items = [
        reasoning("SEALED"),
        message("msg_1", "commentary", &["One.", "Two."]),
        message("msg_2", "commentary", &["Three."]),
        json!({"type": "novel", "deep": [null]}),
        function_call("completed"),
        patch_call("completed"),
    ];
    let reply = reply(&items).await;
    assert_eq!(reply.message.calls().last().unwrap().input, json!({"patch": "*** Begin Patch\n"}));

    let results = json!({"role": "user", "content": [
        {"type": "tool_result", "tool_use_id": "a", "content": [text("A cat."), image("QUJD")]},
        {"type": "tool_result", "tool_use_id": "p", "content": "No.", "is_error": true},
        text("Note.")]});
    let answers = [
        json!({"type": "function_call_output", "call_id": "a", "output": [
            {"type": "input_text", "text": "A cat."},
            {"type": "input_image", "image_url": "data:image/png;base64,QUJD", "detail": "auto"}]}),
        json!({"type": "custom_tool_call_output", "call_id": "p", "output": "Error: No."}),
        json!({"type": "message", "role": "user", "content": "Note."}),
    ];
    let sent = input_sent(json!([reply.message, results])).await;
    assert_eq!(sent, json!([&items[..], &answers].concat()));
}

#[tokio::test]
async fn a_call_is_emitted_while_the_model_is_still_writing() {
    let events = Response::events(&[done(&function_call("completed"))]);
    let server = Server::start([events.then_silence()]).await;
    assert_eq!(first_block(server.responses()).await["input"], json!({"x": 1}));
}

#[tokio::test]
async fn an_incomplete_call_has_no_input_that_could_run() {
    for events in [
        vec![done(&function_call("incomplete")), incomplete("max_output_tokens", json!([]))],
        vec![done(&patch_call("incomplete")), incomplete("max_output_tokens", json!([]))],
        vec![incomplete("max_output_tokens", json!([function_call("in_progress")]))],
    ] {
        let reply = ask(provider_for(&events).await).await.unwrap();
        let inputs: Vec<_> = reply.message.calls().map(|call| call.input.clone()).collect();
        assert_eq!((inputs, reply.stop), (vec![json!("{")], StopReason::MaxTokens));
    }
}

#[tokio::test]
async fn only_a_completed_response_is_an_answer() {
    let failed = |code| json!({"type": "response.failed", "response": {"error": {"code": code, "message": "No."}}});
    for (last, kind, code) in [
        (failed("server_error"), ModelErrorKind::Server, Some("server_error")),
        (failed("bio_policy"), ModelErrorKind::Request, Some("bio_policy")),
        (incomplete("steered", json!([])), ModelErrorKind::Aborted, Some("steered")),
        (
            json!({"type": "error", "code": "rate_limit_exceeded"}),
            ModelErrorKind::RateLimited,
            Some("rate_limit_exceeded"),
        ),
        (json!({"type": "response.in_progress"}), ModelErrorKind::Connection, None),
    ] {
        let events = [done(&message("msg_1", "final_answer", &["So"])), last];
        let error = ask(provider_for(&events).await).await.unwrap_err();
        assert_eq!((error.kind, error.code.as_deref()), (kind, code));
    }
}

#[tokio::test]
async fn a_refusal_keeps_its_details() {
    let mut refusing = message("msg_1", "final_answer", &[]);
    refusing["content"] = json!([{"type": "refusal", "refusal": "Not this."}]);
    let reply = reply(&[refusing]).await;
    assert_eq!(
        (reply.stop, reply.refusal.unwrap().to_string()),
        (StopReason::Refusal, "Not this.".into())
    );

    let filtered = ask(provider_for(&[incomplete("content_filter", json!([]))]).await).await;
    assert_eq!(filtered.unwrap().refusal.unwrap().category.unwrap(), "content_filter");
}

#[tokio::test]
async fn text_and_summaries_are_shown_once_as_they_come() {
    let delta = |kind: &str, text| json!({"type": format!("response.{kind}.delta"), "delta": text});
    let said = message("msg_1", "final_answer", &["Yes."]);
    let provider = provider_for(&[
        delta("reasoning_summary_text", "Hm."),
        delta("output_text", "Yes."),
        done(&said),
        json!({"type": "response.completed", "response": {"output": [said]}}),
    ])
    .await;
    let events = events_of(&provider, &question()).await;
    let shown = [ModelEvent::ThinkingDelta("Hm.".into()), ModelEvent::TextDelta("Yes.".into())];
    assert_eq!(events[..2], shown);
    assert!(matches!(events[2..], [ModelEvent::Block(_), ModelEvent::Stop(StopReason::EndTurn)]));
}

#[tokio::test]
async fn reasoning_that_led_to_nothing_is_not_sent_back() {
    let mut cut_off = reply(&[reasoning("SEALED")]).await.message;
    assert_eq!(input_sent(json!([cut_off])).await, json!([]));

    // What a person saw before they interrupted has no item of its own.
    cut_off.content.push(toolyard_core::Block::text("I wi"));
    let plain = json!({"type": "message", "role": "assistant", "content": "I wi"});
    assert_eq!(input_sent(json!([cut_off])).await, json!([plain]));
}

#[tokio::test]
async fn the_servers_own_call_id_goes_back_however_odd() {
    let mut item = function_call("completed");
    item["call_id"] = "functions.Read:0".into();
    let request = history(json!([reply(&[item]).await.message]));
    let server = Server::start([recorded()]).await;
    server.responses().complete(&request).await.unwrap();
    assert!(server.requests()[0].body.to_string().contains("functions.Read:0"));
}

#[tokio::test]
async fn the_end_of_a_response_can_take_back_a_call_that_looked_finished() {
    let done = json!({"type": "response.output_item.done", "item": function_call("in_progress")});
    let failed = json!({"error": {"code": "misalignment_policy_violation", "message": "No."}});
    let cut = json!({"incomplete_details": {"reason": "max_output_tokens"},
                     "output": [function_call("incomplete")]});
    for (kind, response) in [("response.failed", failed), ("response.incomplete", cut)] {
        let events = [done.clone(), json!({"type": kind, "response": response})];
        let provider = Server::start([Response::events(&events)]).await.responses();
        for event in events_of(&provider, &question()).await {
            if let toolyard_core::ModelEvent::Block(toolyard_core::Block::ToolUse(call)) = event {
                assert!(!call.input.is_object(), "{kind}: {call:?}");
            }
        }
    }
}
