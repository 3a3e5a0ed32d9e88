use serde_json::{Value, json};
use toolyard_core::{Model, ModelErrorKind, ModelReply, StopReason, Usage};
use toolyard_providers::Provider;

use crate::server::*;

pub(crate) fn recorded() -> Response {
    Response::stream(include_str!("../fixtures/anthropic_read.sse"))
}

pub(crate) fn block(index: u32, start: Value, deltas: &[Value]) -> Vec<Value> {
    let start = json!({"type": "content_block_start", "index": index, "content_block": start});
    let deltas =
        deltas.iter().map(|d| json!({"type": "content_block_delta", "index": index, "delta": d}));
    let stop = json!({"type": "content_block_stop", "index": index});
    [start].into_iter().chain(deltas).chain([stop]).collect()
}

pub(crate) fn arguments(text: &str) -> Value {
    json!({"type": "input_json_delta", "partial_json": text})
}

pub(crate) fn ending(reason: &str) -> Vec<Value> {
    let delta = json!({"type": "message_delta", "delta": {"stop_reason": reason}});
    vec![delta, json!({"type": "message_stop"})]
}

async fn reply(parts: &[Vec<Value>]) -> ModelReply {
    ask(Server::start([Response::events(&parts.concat())]).await.anthropic()).await.unwrap()
}

/// The messages that were sent, without cache breakpoints.
fn sent_messages(request: &Request) -> Value {
    let text = request.body["messages"].to_string();
    let mark = r#""cache_control":{"type":"ephemeral"}"#;
    text.replace(&format!("{mark},"), "").replace(&format!(",{mark}"), "").parse().unwrap()
}

#[tokio::test]
async fn a_real_models_stream_gives_its_call() {
    let reply = ask(Server::start([recorded()]).await.anthropic()).await.unwrap();
    let read = call("ejN5ZtEgGMwKJH2uGAJFCMvnCoc6eF9f", "Read", json!({"file_path": "notes.txt"}));
    assert_eq!(json!(reply.message.content), json!([read]));
    assert_eq!((reply.stop, reply.usage), (StopReason::ToolUse, Usage::new(141, 33)));
}

#[tokio::test]
async fn a_call_is_emitted_while_the_model_is_still_writing() {
    let events = block(0, call("a", "Read", json!({})), &[arguments("{\"x\""), arguments(":1}")]);
    let server = Server::start([Response::events(&events).then_silence()]).await;
    assert_eq!(first_block(server.anthropic()).await, call("a", "Read", json!({"x": 1})));
}

#[tokio::test]
async fn every_kind_of_block_is_assembled_and_goes_back_untouched() {
    let thinking = [
        json!({"type": "thinking_delta", "thinking": ""}),
        json!({"type": "signature_delta", "signature": "sig"}),
    ];
    let cited = [
        json!({"type": "citations_delta", "citation": {"url": "u"}}),
        json!({"type": "text_delta", "text": "Hé"}),
        json!({"type": "text_delta", "text": "llo"}),
    ];
    let search = json!({"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}});
    let reply = reply(&[
        block(0, json!({"type": "thinking", "thinking": ""}), &thinking),
        vec![json!({"type": "ping"}), json!({"type": "novel_event"})],
        block(1, search, &[arguments("{\"query\":\"q\"}")]),
        block(2, json!({"type": "novel", "deep": [null]}), &[]),
        block(3, text(""), &cited),
        ending("pause_turn"),
    ])
    .await;
    let message = json!({"role": "assistant", "content": [
        {"type": "thinking", "thinking": "", "signature": "sig"},
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "q"}},
        {"type": "novel", "deep": [null]},
        {"type": "text", "text": "Héllo", "citations": [{"url": "u"}]}]});
    assert_eq!((json!(reply.message), reply.stop), (message.clone(), StopReason::Paused));

    let server = Server::start([recorded()]).await;
    server.anthropic().complete(&history(json!([reply.message]))).await.unwrap();
    assert_eq!(server.requests()[0].body["messages"], json!([message]));
}

#[tokio::test]
async fn no_arguments_mean_an_empty_object_unless_the_reply_was_cut_off() {
    let bare = |index| block(index, call("a", "T", json!({})), &[arguments("")]);
    for (reason, last) in [("tool_use", json!({})), ("max_tokens", json!("{"))] {
        let reply = reply(&[bare(0), bare(1), ending(reason)]).await;
        let inputs: Vec<_> = reply.message.calls().map(|call| call.input.clone()).collect();
        assert_eq!(inputs, [json!({}), last]);
    }
}

#[tokio::test]
async fn broken_arguments_stay_text_and_still_make_a_legal_request() {
    let cut = block(0, call("a", "Write", json!({})), &[arguments("{\"x\":\"he")]);
    let reply = reply(&[block(1, text(""), &[]), cut, ending("max_tokens")]).await;
    assert_eq!(reply.message.calls().next().unwrap().input, "{\"x\":\"he");

    let server = Server::start([recorded()]).await;
    server.anthropic().complete(&history(json!([reply.message]))).await.unwrap();
    let legal = call("a", "Write", json!({"invalid_arguments": "{\"x\":\"he"}));
    assert_eq!(server.requests()[0].body["messages"][0]["content"], json!([legal]));
}

#[tokio::test]
async fn a_call_without_a_name_is_an_error() {
    let events = [block(0, json!({"type": "tool_use"}), &[arguments("{}")]), ending("tool_use")];
    let server = Server::start([Response::events(&events.concat())]).await;
    assert_eq!(ask(server.anthropic()).await.unwrap_err().kind, ModelErrorKind::Protocol);
}

#[tokio::test]
async fn a_request_has_its_headers_and_four_breakpoints() {
    let turn = |role, words| json!({"role": role, "content": words});
    let turns = ["user", "assistant", "user", "assistant", "user"].map(|role| turn(role, "x"));
    let mut request = history(json!(turns));
    request.system = "Be brief.".into();
    request.tools = vec![json!({"name": "A"}), json!({"name": "B", "defer_loading": true})];
    let server = Server::start([recorded()]).await;
    let provider = server.anthropic().with_key("made-up-key\n").unwrap().with_field("top_k", 1);
    provider.complete(&request).await.unwrap();

    let Request { head, body } = &server.requests()[0];
    for line in
        ["POST /v1/messages HTTP/1.1", "x-api-key: made-up-key", "anthropic-version: 2023-06-01"]
    {
        assert!(head.lines().any(|sent| sent == line), "{line}");
    }
    let mark = json!({"type": "ephemeral"});
    let marked = |words| json!([{"type": "text", "text": words, "cache_control": mark}]);
    let plain = |role| json!({"role": role, "content": [text("x")]});
    let user = json!({"role": "user", "content": marked("x")});
    assert_eq!(
        *body,
        json!({"model": "m", "max_tokens": 4096, "stream": true, "top_k": 1,
               "system": marked("Be brief."),
               "tools": [{"name": "A", "cache_control": mark}, {"name": "B", "defer_loading": true}],
               "messages": [plain("user"), plain("assistant"), user, plain("assistant"), user]})
    );
}

#[tokio::test]
async fn thinking_bound_to_another_history_is_left_out_for_good() {
    let refusal = r#"{"error":{"message":"thinking block is bound to a different conversation"}}"#;
    let server = Server::start([Response::status(400, &[], refusal), recorded()]).await;
    let provider = server.anthropic().with_retries(0);
    let thought = |signature| json!({"type": "thinking", "thinking": "", "signature": signature});
    let turn = |content| json!({"role": "assistant", "content": content});
    let user = json!({"role": "user", "content": [text("Go.")]});
    let old = turn(json!([thought("old"), {"type": "redacted_thinking", "data": "d"}, text("A")]));
    let new = turn(json!([thought("new"), text("B")]));

    provider.complete(&history(json!([user, old, user]))).await.unwrap();
    provider.complete(&history(json!([user, old, user, new, user]))).await.unwrap();
    let stripped = turn(json!([text("A")]));
    assert_eq!(
        server.requests().iter().map(sent_messages).collect::<Vec<_>>(),
        [
            json!([user, old, user]),
            json!([user, stripped, user]),
            json!([user, stripped, user, new, user])
        ]
    );

    let stubborn = Server::start([Response::status(400, &[], refusal)]).await;
    assert!(stubborn.anthropic().complete(&history(json!([user, old, user]))).await.is_err());
    assert_eq!(stubborn.requests().len(), 2);
}

#[test]
fn only_anthropics_own_service_is_taken_to_defer_and_search() {
    let own = Provider::anthropic("claude-opus-5-5");
    let other = own.clone().with_base_url("http://localhost:1").unwrap();
    let abilities =
        |p: &Provider| (p.info().deferred_tools, p.info().web_search, p.info().context_tokens);
    assert_eq!(abilities(&own), (true, true, Some(1_000_000)));
    assert_eq!(abilities(&other), (false, false, Some(1_000_000)));
}

#[tokio::test]
async fn no_call_is_passed_on_from_a_reply_that_fails_its_schema() {
    let one = |index| block(index, call("a", "T", json!({})), &[arguments("{\"x\":1}")]);
    let events = [one(0), one(1), ending("schema_enforcement_failed")].concat();
    let provider = Server::start([Response::events(&events)]).await.anthropic();
    assert_eq!(events_of(&provider, &question()).await, []);
    assert_eq!(ask(provider).await.unwrap_err().kind, ModelErrorKind::Aborted);
}

#[tokio::test]
async fn with_a_strict_tool_calls_wait_for_the_end_of_the_reply() {
    let events = block(0, call("a", "T", json!({})), &[arguments("{\"x\":1}")]);
    let server = Server::start([Response::events(&events).then_silence()]).await;
    let mut request = question();
    request.tools = vec![json!({"name": "T", "strict": true})];
    let mut stream = server.anthropic().stream(&request).await.unwrap();
    let first = futures_util::StreamExt::next(&mut stream);
    assert!(tokio::time::timeout(std::time::Duration::from_millis(300), first).await.is_err());
}

#[tokio::test]
async fn a_refusal_keeps_its_details_and_loses_its_calls() {
    let details = json!({"type": "refusal", "category": "cyber", "explanation": "Not this."});
    let end = json!({"type": "message_delta", "delta": {"stop_reason": "refusal", "stop_details": details},
                     "usage": {"output_tokens": 9, "output_tokens_details": {"thinking_tokens": 7}}});
    let reply = reply(&[block(0, call("a", "T", json!({"x": 1})), &[]), vec![end]]).await;
    assert_eq!((reply.stop, reply.message.content), (StopReason::Refusal, vec![]));
    assert_eq!(reply.refusal.unwrap().to_string(), "Not this. (cyber)");
    assert_eq!((reply.usage.total(), reply.usage.reasoning_tokens), (9, 7));
}
