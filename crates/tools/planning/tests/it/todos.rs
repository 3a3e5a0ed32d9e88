use serde_json::{Value, json};
use toolyard_core::{ChildKind, FailureKind, Mode};
use toolyard_dispatch::Session;
use toolyard_planning::{TodoWrite, Todos};
use toolyard_test::ToolBench;

use crate::{call, failure};

fn shown(session: &Session) -> Vec<String> {
    let todos = session.state().extensions.get_or_default::<Todos>().list();
    todos.iter().map(ToString::to_string).collect()
}

fn one(content: &str) -> Value {
    json!({"todos": [{"content": content, "status": "pending"}]})
}

#[tokio::test]
async fn each_write_replaces_the_list_and_needs_no_approval_even_in_plan_mode() {
    let bench = ToolBench::builder().tool(TodoWrite::new()).mode(Mode::Plan).build().unwrap();
    bench.call("TodoWrite", one("Old")).await;
    let todos = json!([
        {"content": "Read", "status": "completed", "activeForm": "Reading"},
        {"content": "Fix", "status": "in_progress", "activeForm": "Fixing"},
        {"content": "Test", "status": "pending"},
    ]);
    let result = bench.call("TodoWrite", json!({"todos": todos})).await;
    assert_eq!(result.rendered.unwrap(), "1 of 3 done\n[x] Read\n[>] Fixing\n[ ] Test");
    assert_eq!(shown(bench.session()), ["[x] Read", "[>] Fixing", "[ ] Test"]);
}

#[tokio::test]
async fn bad_input_leaves_the_list_as_it_was() {
    let bench = ToolBench::new(TodoWrite::new()).unwrap();
    bench.call("TodoWrite", one("Keep")).await;
    let many = json!({"todos": vec![json!({"content": "x", "status": "pending"}); 101]});
    let status = json!({"todos": [{"content": "x", "status": "done"}]});
    for input in [one(" "), one(&"x".repeat(501)), many, status] {
        assert_eq!(failure(&bench.call("TodoWrite", input).await), Some(FailureKind::Invalid));
    }
    assert_eq!(shown(bench.session()), ["[ ] Keep"]);
}

#[tokio::test]
async fn a_sub_agent_has_a_fresh_list_of_its_own() {
    let bench = ToolBench::new(TodoWrite::new()).unwrap();
    bench.call("TodoWrite", one("Parent")).await;
    for kind in [ChildKind::Plain, ChildKind::Fork] {
        let child = bench.session().child("helper", kind).build().unwrap();
        assert_eq!(shown(&child), [""; 0]);
        call(&child, "TodoWrite", one("Child")).await;
        assert_eq!(shown(&child), ["[ ] Child"]);
        child.shutdown().await;
    }
    assert_eq!(shown(bench.session()), ["[ ] Parent"]);
}

#[tokio::test]
async fn a_snapshot_keeps_the_list_without_its_secrets() {
    let bench = ToolBench::builder().tool(TodoWrite::new()).session(|s| s.secret("hunter22"));
    let bench = bench.build().unwrap();
    bench.call("TodoWrite", one("Rotate hunter22")).await;
    let saved = serde_json::to_string(&bench.session().snapshot()).unwrap();
    assert!(!saved.contains("hunter22"));
    let restored = bench.runtime().session_builder(bench.dir());
    let restored = restored.restore(serde_json::from_str(&saved).unwrap()).build().unwrap();
    assert!(shown(&restored)[0].starts_with("[ ] Rotate "));
    assert_eq!(shown(&restored), shown(bench.session()));
}
