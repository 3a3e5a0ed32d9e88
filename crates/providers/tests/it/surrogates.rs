//! Half a surrogate pair costs at most the call that holds it.

use serde_json::{Value, json};
use toolyard_core::{Message, Model};
use toolyard_providers::Provider;

use crate::anthropic::{arguments, block};
use crate::server::*;

/// The reply to these events, in which `<` and `>` stand for the two halves of 😀.
async fn reply(provider: fn(&Server) -> Provider, events: &[Value]) -> Message {
    let body: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    let body = body.replace('<', r"\ud83d").replace('>', r"\ude00");
    let server = Server::start([Response::stream(&body)]).await;
    provider(&server).complete(&question()).await.unwrap().message
}

fn inputs(message: &Message) -> Vec<Value> {
    message.calls().map(|call| call.input.clone()).collect()
}

/// A pair that is cut between the pieces, and then a half that stays alone.
const TEXT: [&str; 3] = ["a<", ">b<", "c"];
const MENDED: &str = "a😀b\u{fffd}c";
/// Input that is still text is refused by the pipeline.
const REFUSED: &str = r#"{"x":"\ud83d"}"#;

#[tokio::test]
async fn anthropic() {
    let texts = TEXT.map(|text| json!({"type": "text_delta", "text": text}));
    let mut events = block(0, text(""), &texts);
    events.extend(block(1, call("a", "T", json!({})), &[r#"{"x":"<"#, r#""}"#].map(arguments)));
    events.extend(block(2, call("b", "T", json!({})), &[r#"{"x":"<"#, r#">"}"#].map(arguments)));
    events.extend(block(3, call("c", "T", json!({"x": "<"})), &[]));
    events.push(json!({"type": "message_stop"}));
    let message = reply(Server::anthropic, &events).await;
    assert_eq!(message.text(), MENDED);
    assert_eq!(inputs(&message), [json!(REFUSED), json!({"x": "😀"}), json!(REFUSED)]);
}

#[tokio::test]
async fn chat() {
    let chunk = |delta: Value| json!({"choices": [{"delta": delta}]});
    let mut events = Vec::from(TEXT.map(|text| chunk(json!({"content": text}))));
    for (index, piece) in [(0, r#"{"x":"<"}"#), (1, r#"{"x":"<"#), (1, r#">"}"#)] {
        let function = json!({"name": "T", "arguments": piece});
        events.push(chunk(json!({"tool_calls": [{"index": index, "function": function}]})));
    }
    events.push(json!({"choices": [{"finish_reason": "tool_calls"}]}));
    let message = reply(Server::openai, &events).await;
    assert_eq!(message.text(), MENDED);
    assert_eq!(inputs(&message), [json!(REFUSED), json!({"x": "😀"})]);
}

#[tokio::test]
async fn responses() {
    let output = json!([
        {"type": "function_call", "call_id": "a", "name": "T", "arguments": r#"{"x":"<"}"#},
        {"type": "custom_tool_call", "call_id": "b", "name": "apply_patch", "input": "+<"},
        {"type": "function_call", "call_id": "c", "name": "T", "arguments": r#"{"x":"<>"}"#},
    ]);
    let delta = |text| json!({"type": "response.output_text.delta", "delta": text});
    let mut events = Vec::from(TEXT.map(delta));
    events.push(json!({"type": "response.completed", "response": {"output": output}}));
    let message = reply(Server::responses, &events).await;
    assert_eq!(message.text(), MENDED);
    assert_eq!(inputs(&message), [json!(REFUSED), json!(r#""+\ud83d""#), json!({"x": "😀"})]);
}

#[tokio::test]
async fn gemini() {
    let event = |part: Value| json!({"candidates": [{"content": {"parts": [part]}}]});
    let mut events = Vec::from(TEXT.map(|text| event(json!({"text": text}))));
    for text in ["<", "<>"] {
        events.push(event(json!({"functionCall": {"name": "T", "args": {"x": text}}})));
    }
    events.push(json!({"candidates": [{"finishReason": "STOP"}]}));
    let message = reply(Server::gemini, &events).await;
    assert_eq!(message.text(), MENDED);
    assert_eq!(inputs(&message), [json!(REFUSED), json!({"x": "😀"})]);
}

#[tokio::test]
async fn an_error_that_quotes_a_half_keeps_its_message() {
    let body = r#"{"error":{"message":"Near \ud83d."}}"#;
    let server = Server::start([Response::status(400, &[], body)]).await;
    let error = ask(server.anthropic()).await.unwrap_err();
    assert!(error.message.contains(": Near \u{fffd}."), "{error}");
}
