use serde_json::{Value, json};
use toolyard_core::{Model, ModelErrorKind, ModelReply, StopReason};
use toolyard_providers::Provider;

use crate::server::*;

pub(crate) fn recorded() -> Response {
    Response::stream(include_str!("../fixtures/openai_read.sse"))
}

pub(crate) fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn piece(index: u32, id: &str, name: &str, arguments: impl Into<Value>) -> Value {
    let function = json!({"name": name, "arguments": arguments.into()});
    delta(json!({"tool_calls": [{"index": index, "id": id, "function": function}]}))
}

pub(crate) async fn reply(chunks: &[Value], reason: &str) -> ModelReply {
    let finish = json!({"choices": [{"delta": {}, "finish_reason": reason}]});
    let server = Server::start([Response::events(&[chunks, &[finish]].concat())]).await;
    ask(server.openai()).await.unwrap()
}

#[tokio::test]
async fn a_real_models_stream_gives_its_call() {
    let reply = ask(Server::start([recorded()]).await.openai()).await.unwrap();
    let read = call("puxzeLYP0sL1l4BF9ushtsmyKrkvB4ai", "Read", json!({"file_path": "notes.txt"}));
    assert_eq!((json!(reply.message.content), reply.stop), (json!([read]), StopReason::ToolUse));
    let usage = reply.usage;
    assert_eq!((usage.input_tokens, usage.cache_read_tokens, usage.output_tokens), (1, 140, 33));
}

#[tokio::test]
async fn a_call_is_emitted_at_its_closing_brace_and_no_sooner() {
    let arguments = json!({"x": {"y": "}\"}\\"}});
    let letters = arguments.to_string().chars().map(String::from).collect::<Vec<_>>();
    let rest = letters.into_iter().map(|letter| piece(0, "", "", letter));
    let chunks: Vec<_> = [piece(0, "a", "T", "")].into_iter().chain(rest).collect();
    let server = Server::start([Response::events(&chunks).then_silence()]).await;
    assert_eq!(first_block(server.openai()).await, call("a", "T", arguments));
}

#[tokio::test]
async fn each_servers_way_of_sending_two_calls_gives_the_same_two() {
    let one = r#"{"x":1}"#;
    let two = r#"{"x":2}"#;
    let interleaved = vec![
        piece(0, "a", "T", ""),
        piece(1, "b", "T", two),
        piece(0, "", "", &one[..3]),
        piece(0, "", "", &one[3..]),
    ];
    let repeating = [("a", &one[..3]), ("a", &one[3..]), ("a", one), ("a", ""), ("b", two)];
    for (way, chunks) in [
        ("interleaved", interleaved),
        ("all at index 0", vec![piece(0, "a", "T", one), piece(0, "b", "T", two)]),
        ("no ids", vec![piece(0, "", "T", one), piece(0, "", "T", two)]),
        ("one id", vec![piece(0, "a", "T", one), piece(0, "a", "T", two)]),
        ("objects", vec![piece(0, "a", "T", json!({"x": 1})), piece(1, "b", "T", json!({"x": 2}))]),
        ("repeating itself", repeating.map(|(id, text)| piece(0, id, "T", text)).into()),
        (
            "placeholder",
            vec![piece(0, "a", "T", "{}"), piece(0, "", "", one), piece(1, "b", "T", two)],
        ),
    ] {
        let reply = reply(&chunks, "stop").await;
        let inputs: Vec<_> = reply.message.calls().map(|call| call.input.to_string()).collect();
        assert_eq!(
            (inputs, reply.stop),
            (vec![one.into(), two.into()], StopReason::ToolUse),
            "{way}"
        );
        assert!(reply.message.calls().all(|call| !call.id.is_empty()), "{way}");
    }
}

#[tokio::test]
async fn cut_off_arguments_never_become_an_object() {
    for (sent, reason, input) in [
        ("{\"x\":\"he", "length", json!("{\"x\":\"he")),
        ("", "length", json!("{")),
        ("", "tool_calls", json!({})),
    ] {
        let reply = reply(&[piece(0, "a", "T", sent)], reason).await;
        assert_eq!(json!(reply.message.content), json!([call("a", "T", input)]));
    }
}

#[tokio::test]
async fn a_refusal_is_the_reason_for_stopping() {
    let reply = reply(&[delta(json!({"refusal": "No."}))], "stop").await;
    assert_eq!((reply.message.text(), reply.stop), ("No.".into(), StopReason::Refusal));
    assert_eq!(reply.refusal.unwrap().explanation.unwrap(), "No.");
}

#[tokio::test]
async fn a_reply_goes_back_with_its_reasoning_its_extras_and_legal_arguments() {
    let function = json!({"name": "T", "arguments": "{\"x\":"});
    let chunks = [
        delta(json!({"reasoning_content": "Hm"})),
        delta(json!({"reasoning_content": "m.", "content": "Now."})),
        delta(json!({"tool_calls": [{"id": "a", "function": function, "extra_content": "sig"}]})),
    ];
    let answer = json!({"role": "user", "content": [
        {"type": "tool_result", "tool_use_id": "a", "is_error": true, "content": "Cut off."}]});
    let mut request = history(json!([reply(&chunks, "length").await.message, answer]));
    request.system = "Be brief.".into();
    request.tools = vec![json!({"type": "function"})];
    let server = Server::start([recorded()]).await;
    let provider = server.openai().with_key("made-up-key").unwrap().with_max_tokens(9);
    provider.with_field("stream_options", Value::Null).complete(&request).await.unwrap();

    let Request { head, body } = &server.requests()[0];
    assert!(head.starts_with("POST /v1/chat/completions "));
    assert!(head.contains("authorization: Bearer made-up-key\r\n"));
    let function = json!({"name": "T", "arguments": r#"{"invalid_arguments":"{\"x\":"}"#});
    assert_eq!(
        *body,
        json!({"model": "m", "stream": true, "max_tokens": 9, "tools": [{"type": "function"}],
            "messages": [
                {"role": "system", "content": "Be brief."},
                {"role": "assistant", "content": "Now.", "reasoning_content": "Hmm.", "tool_calls": [
                    {"id": "a", "type": "function", "function": function, "extra_content": "sig"}]},
                {"role": "tool", "tool_call_id": "a", "content": "Error: Cut off."}]})
    );
}

async fn sent_back(chunks: &[Value]) -> Value {
    let message = reply(chunks, "stop").await.message;
    body_sent(Provider::openai("m"), &history(json!([message]))).await["messages"][0].take()
}

#[tokio::test]
async fn whatever_is_attached_goes_back_joined() {
    let detail = |fields: Value| delta(json!({"reasoning_details": [fields], "channel": "final"}));
    let sealed =
        |id| json!({"type": "reasoning.encrypted", "data": "SEALED", "id": id, "index": 0});
    let sent = sent_back(&[
        delta(json!({"role": "assistant", "reasoning_content": "", "audio": null})),
        detail(json!({"type": "reasoning.text", "text": "ha", "format": "f", "index": 0})),
        detail(json!({"type": "reasoning.text", "text": "ha", "format": "f", "index": 0})),
        detail(json!({"type": "reasoning.text", "signature": "sig", "format": "f", "index": 0})),
        detail(json!({"type": "reasoning.text", "text": "Next", "index": 0})),
        piece(0, "a", "T", "{}"),
        detail(sealed("a")),
        detail(sealed("b")),
        delta(json!({"novel": {"vendor": {"seal": "x"}}})),
    ])
    .await;
    assert_eq!(
        sent["reasoning_details"],
        json!([
            {"type": "reasoning.text", "text": "haha", "signature": "sig", "format": "f", "index": 0},
            {"type": "reasoning.text", "text": "Next", "index": 0},
            sealed("a"),
            sealed("b")])
    );
    assert_eq!((&sent["reasoning_content"], &sent["channel"]), (&json!(""), &json!("final")));
    assert_eq!((&sent["novel"]["vendor"]["seal"], sent.get("audio")), (&json!("x"), None));
}

#[tokio::test]
async fn content_in_parts_is_read_and_goes_back_in_parts() {
    let thinking = |words| json!({"type": "thinking", "thinking": [text(words)]});
    let chunks = [
        delta(json!({"content": [thinking("H")]})),
        delta(json!({"content": [thinking("m."), text("Ye")]})),
        delta(json!({"content": "s."})),
    ];
    assert_eq!(reply(&chunks, "stop").await.message.text(), "Yes.");
    assert_eq!(sent_back(&chunks).await["content"], json!([thinking("Hm."), text("Yes.")]));
}

#[tokio::test]
async fn an_unknown_ending_is_no_answer_and_voids_its_calls() {
    for reason in ["error", "insufficient_system_resource"] {
        let finish = json!({"choices": [{"finish_reason": reason}]});
        let chunks = [delta(json!({"content": "Now."})), piece(0, "a", "T", r#"{"x":1}"#), finish];
        let provider = Server::start([Response::events(&chunks)]).await.openai();
        let error = ask(provider.clone()).await.unwrap_err();
        assert_eq!((error.kind, error.code.unwrap()), (ModelErrorKind::Aborted, reason.into()));
        assert!(!format!("{:?}", events_of(&provider, &question()).await).contains("ToolUse"));
    }
    assert_eq!(reply(&[], "eos").await.stop, StopReason::EndTurn);
}

#[tokio::test]
async fn an_ending_with_an_error_object_voids_its_calls_and_keeps_its_wait() {
    let error = json!({"code": 429, "message": "Slow down", "details": [{"retryDelay": "5s"}]});
    let ending = json!({"error": error, "choices": [{"finish_reason": "error"}]});
    let chunks = [piece(0, "a", "T", r#"{"x":1}"#), ending];
    let provider = Server::start([Response::events(&chunks)]).await.openai();
    let error = ask(provider.clone()).await.unwrap_err();
    assert_eq!(
        (error.kind, error.retry_after.unwrap().as_secs()),
        (ModelErrorKind::RateLimited, 5)
    );
    assert!(!format!("{:?}", events_of(&provider, &question()).await).contains("ToolUse"));
}

#[tokio::test]
async fn a_repeated_signature_and_a_label_that_changes_are_not_joined() {
    let chunks = ["analysis", "final"]
        .map(|channel| delta(json!({"thought_signature": "SIG", "channel": channel})));
    let sent = sent_back(&[&chunks[..], &[delta(json!({"content": "Yes."}))]].concat()).await;
    assert_eq!([&sent["thought_signature"], &sent["channel"]], ["SIG", "final"]);
}

#[tokio::test]
async fn usage_counts_reasoning_and_cache_writes_and_trusts_a_larger_total() {
    let usage = |total, reasoning| {
        json!({"usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": total,
            "prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30},
            "completion_tokens_details": {"reasoning_tokens": reasoning}}})
    };
    for (sent, output, reasoning) in [
        (usage(110, 4), 10, 4),
        (usage(150, 40), 50, 40),
        (usage(150, 0), 50, 40),
        (usage(1, 0), 10, 0),
    ] {
        let used = reply(&[sent], "stop").await.usage;
        assert_eq!(
            (used.input_tokens, used.cache_read_tokens, used.cache_write_tokens),
            (10, 60, 30)
        );
        assert_eq!((used.output_tokens, used.reasoning_tokens), (output, reasoning));
    }
}
