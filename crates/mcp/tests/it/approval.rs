use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;
use toolyard_dispatch::Runtime;
use toolyard_fs::Write;

use crate::support::*;

async fn start(version: &str, capabilities: Value) -> (Wire, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let server = server(Runtime::builder().tool(Write::default()), folder.path());
    (Wire::new(server, version, capabilities).await, folder)
}

fn write(content: &str) -> Value {
    json!({"file_path": "a.txt", "content": content})
}

fn written(folder: &TempDir) -> Option<String> {
    fs::read_to_string(folder.path().join("a.txt")).ok()
}

fn accept(content: Value) -> Value {
    json!({"action": "accept", "content": content})
}

#[tokio::test]
async fn without_forms_an_ask_is_a_refusal_that_names_the_rule() {
    for version in ["2025-11-25", "2026-07-28"] {
        for capabilities in [json!({}), json!({"elicitation": {"url": {}}})] {
            let (mut wire, folder) = start(version, capabilities).await;
            let reply = wire.call("Write", write("x")).await;
            let (is_error, text) = outcome(&reply);
            assert!(
                is_error && text.contains("needs approval") && text.contains("rule Edit("),
                "{text}"
            );
            assert_eq!(written(&folder), None);
        }
    }
}

#[tokio::test]
async fn only_a_ticked_box_approves_and_a_rule_can_be_remembered() {
    let (mut wire, folder) = start("2025-11-25", json!({"elicitation": {}})).await;
    for (reply, allowed) in [
        (json!({"action": "decline", "content": {"allow": true}}), false),
        (accept(json!({})), false),
        (accept(json!({"allow": true, "remember": true})), true),
    ] {
        let question = wire.call("Write", write("NEW\n")).await;
        assert!(question["params"]["message"].as_str().unwrap().contains("+NEW"), "{question}");
        wire.send(json!({"id": question["id"], "result": reply})).await;
        assert_eq!(outcome(&wire.receive().await).0, !allowed);
        assert_eq!(written(&folder).is_some(), allowed);
    }
    wire.call("Write", write("again\n")).await;
    assert_eq!(written(&folder).as_deref(), Some("again\n"));
}

#[tokio::test]
async fn in_the_newer_protocol_an_answer_counts_once_and_for_its_own_call() {
    let (mut wire, folder) = start("2026-07-28", json!({"elicitation": {"form": {}}})).await;
    let retry = |content: &str, state: &Value| {
        let responses = json!({"approval": accept(json!({"allow": true}))});
        json!({"name": "Write", "arguments": write(content), "requestState": state, "inputResponses": responses})
    };
    let asks = |reply: Value| {
        assert_eq!(
            reply["result"]["inputRequests"]["approval"]["method"], "elicitation/create",
            "{reply}"
        );
        reply["result"]["requestState"].clone()
    };

    let state = asks(wire.request("tools/call", retry("one", &json!("made up"))).await);
    let state = asks(wire.request("tools/call", retry("two", &state)).await);
    assert_eq!(written(&folder), None);
    assert!(!outcome(&wire.request("tools/call", retry("two", &state)).await).0);
    assert_eq!(written(&folder).as_deref(), Some("two"));

    fs::remove_file(folder.path().join("a.txt")).unwrap();
    asks(wire.request("tools/call", retry("two", &state)).await);
    assert_eq!(written(&folder), None);
}
