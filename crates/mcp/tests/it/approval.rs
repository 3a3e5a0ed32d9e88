use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tempfile::TempDir;
use toolyard_core::{Access, Checkpointing, NoInput, PathAccess, Prepared, build_tool};
use toolyard_dispatch::Runtime;
use toolyard_fs::{Edit, Read, Write};

use crate::support::*;

async fn start(version: &str, capabilities: Value) -> (Wire, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let server =
        server(Runtime::builder().tool(Write::default()).tool(Read::default()), folder.path());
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

fn approve(form: &Value) -> Value {
    json!({"id": form["id"], "result": accept(json!({"allow": true}))})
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

    let is_refused = |reply: Value| reply["error"]["code"] == -32602;
    assert!(is_refused(wire.request("tools/call", retry("one", &json!("made up"))).await));
    let state = asks(wire.call("Write", write("one")).await);
    assert!(is_refused(wire.request("tools/call", retry("two", &state)).await));
    let state = asks(wire.call("Write", write("two")).await);
    let unanswered = json!({"name": "Write", "arguments": write("two"), "requestState": state});
    let state = asks(wire.request("tools/call", unanswered).await);
    assert_eq!(written(&folder), None);
    assert!(!outcome(&wire.request("tools/call", retry("two", &state)).await).0);
    assert_eq!(written(&folder).as_deref(), Some("two"));

    fs::remove_file(folder.path().join("a.txt")).unwrap();
    assert!(is_refused(wire.request("tools/call", retry("two", &state)).await));
    assert_eq!(written(&folder), None);
}

#[tokio::test]
async fn an_open_form_holds_up_no_read_and_its_answer_still_counts() {
    for allowed in [true, false] {
        let (mut wire, folder) = start("2025-11-25", json!({"elicitation": {}})).await;
        fs::write(folder.path().join("b.txt"), "BETA").unwrap();
        let form = wire.call("Write", write("x")).await;
        assert!(
            outcome(&wire.call("Read", json!({"file_path": "b.txt"})).await).1.contains("BETA")
        );
        assert_eq!(written(&folder), None);
        wire.send(json!({"id": form["id"], "result": accept(json!({"allow": allowed}))})).await;
        assert_eq!(outcome(&wire.receive().await).0, !allowed);
        assert_eq!(written(&folder).is_some(), allowed);
    }
}

#[tokio::test]
async fn a_form_that_was_open_while_its_file_changed_is_sent_again() {
    let (mut wire, folder) = start("2025-11-25", json!({"elicitation": {}})).await;
    let form = wire.call("Write", write("first")).await;
    fs::write(folder.path().join("a.txt"), "second").unwrap();
    wire.call("Read", json!({"file_path": "a.txt"})).await;
    wire.send(approve(&form)).await;
    let again = wire.receive().await;
    assert!(again["params"]["message"].as_str().unwrap().contains("-second"), "{again}");
    assert_eq!(written(&folder).as_deref(), Some("second"));
}

/// A client of three tools that note their runs. `Move` asks, `Save` does not, and `Shell` only reads
/// if its input says so.
async fn start_with_log() -> (Wire, Arc<Mutex<Vec<&'static str>>>) {
    let log = Arc::<Mutex<Vec<_>>>::default();
    let tool = |name: &'static str| {
        let log = log.clone();
        build_tool(name, move |_: Value, _| {
            log.lock().unwrap().push(name);
            std::future::ready(Ok(name))
        })
        .with_schema(json!({"type": "object", "properties": {"reads": {}}}))
    };
    let shell = tool("Shell").prepare_with(|input: Value, _| async move {
        let mut prepared = Prepared::new([]);
        prepared.read_only = true;
        prepared.concurrency_safe = input["reads"] == true;
        Ok(prepared)
    });
    let runtime =
        Runtime::builder().tool(tool("Move")).tool(tool("Save")).tool(shell).allow("Save");
    let ours = server(runtime, Path::new("."));
    (Wire::new(ours, "2025-11-25", json!({"elicitation": {}})).await, log)
}

#[tokio::test]
async fn a_call_that_changes_something_never_passes_an_open_form() {
    let (mut wire, log) = start_with_log().await;
    let form = wire.call("Move", json!({})).await;
    wire.begin("tools/call", json!({"name": "Save"})).await;
    // As `cd` is: it changes no file, but what the other calls mean.
    wire.begin("tools/call", json!({"name": "Shell"})).await;
    wire.call("Shell", json!({"reads": true})).await;
    assert_eq!(*log.lock().unwrap(), ["Shell"]);

    wire.send(approve(&form)).await;
    for _ in 0..3 {
        assert!(!outcome(&wire.receive().await).0);
    }
    assert_eq!(*log.lock().unwrap(), ["Shell", "Move", "Save", "Shell"]);
}

#[tokio::test]
async fn a_cancelled_call_leaves_the_line_and_never_runs() {
    let (mut wire, log) = start_with_log().await;
    let asking = wire.begin("tools/call", json!({"name": "Move"})).await;
    let form = wire.receive().await;
    let waiting = wire.begin("tools/call", json!({"name": "Save"})).await;
    wire.call("Shell", json!({"reads": true})).await;
    for id in [waiting, asking] {
        wire.send(json!({"method": "notifications/cancelled", "params": {"requestId": id}})).await;
    }
    while wire.receive().await["params"]["requestId"] != form["id"] {}
    wire.send(approve(&form)).await;

    let last = wire.begin("tools/call", json!({"name": "Save"})).await;
    while wire.receive().await["id"] != last {}
    assert_eq!(*log.lock().unwrap(), ["Shell", "Save"]);
}

#[tokio::test]
async fn edits_of_one_file_that_come_together_each_ask_once() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.txt"), "a b c").unwrap();
    let runtime = Runtime::builder().tool(Edit::default()).tool(Read::default());
    let ours = server(runtime, folder.path());
    let mut wire = Wire::new(ours, "2025-11-25", json!({"elicitation": {}})).await;
    wire.call("Read", json!({"file_path": "a.txt"})).await;
    for (old, new) in [("a", "1"), ("b", "2"), ("c", "3")] {
        let input = json!({"file_path": "a.txt", "old_string": old, "new_string": new});
        wire.begin("tools/call", json!({"name": "Edit", "arguments": input})).await;
    }
    let mut forms = 0;
    for _ in 0..6 {
        let message = wire.receive().await;
        if message["method"] == "elicitation/create" {
            forms += 1;
            wire.send(approve(&message)).await;
        }
    }
    assert_eq!(forms, 3);
    assert_eq!(written(&folder).as_deref(), Some("1 2 3"));
}

#[tokio::test]
async fn a_question_from_a_running_tool_is_not_put_off_for_another_call() {
    let folder = tempfile::tempdir().unwrap();
    let save = build_tool("Save", |_: NoInput, cx| async move {
        cx.call_tool("Write", write("x")).await;
        Ok(())
    });
    let runtime = Runtime::builder().tool(Write::default()).tool(Read::default());
    let ours = server(runtime.tool(save.harmless()), folder.path());
    let mut wire = Wire::new(ours, "2025-11-25", json!({"elicitation": {}})).await;
    let form = wire.call("Save", json!({})).await;
    wire.begin("tools/call", json!({"name": "Read", "arguments": {"file_path": "a.txt"}})).await;
    wire.request("ping", json!({})).await;
    wire.send(json!({"id": form["id"], "result": accept(json!({"allow": true}))})).await;
    assert!(!outcome(&wire.receive().await).0);
    assert_eq!(written(&folder).as_deref(), Some("x"));
}

#[tokio::test]
async fn a_form_says_that_a_call_cannot_be_undone_only_if_that_is_so() {
    let folder = tempfile::tempdir().unwrap();
    let remove = |name: &str, checkpointing| {
        let prepare = move |_: NoInput, _| async move {
            let prepared = Prepared::new([Access::Remove(PathAccess::file("a.txt"))]);
            Ok(prepared.with_checkpointing(checkpointing))
        };
        build_tool(name, |_: NoInput, _| async { Ok(()) }).prepare_with(prepare).destructive()
    };
    let runtime = Runtime::builder()
        .tool(remove("Kept", Checkpointing::ByTool))
        .tool(remove("Lost", Checkpointing::Never));
    let ours = server(runtime, folder.path());
    let mut wire = Wire::new(ours, "2025-11-25", json!({"elicitation": {}})).await;
    for (tool, is_final) in [("Kept", false), ("Lost", true)] {
        let form = wire.call(tool, json!({})).await;
        let message = form["params"]["message"].as_str().unwrap();
        assert_eq!(message.contains("cannot be undone"), is_final, "{message}");
        wire.send(approve(&form)).await;
        wire.receive().await;
    }
}
