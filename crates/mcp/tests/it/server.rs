use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use serde_json::{Value, json};
use toolyard_core::{Block, Cancellation, Context, NoInput, ToolError, build_tool};
use toolyard_dispatch::{EventKind, event_channel};
use toolyard_fs::{Edit, Read};
use toolyard_mcp::McpServer;

use crate::support::*;

const VERSIONS: [&str; 2] = ["2025-11-25", "2026-07-28"];

#[tokio::test]
async fn state_carries_over_and_read_never_says_unchanged() {
    for version in VERSIONS {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("a.txt"), "ALPHA\n").unwrap();
        let runtime = unrestricted().tool(Read::default()).tool(Edit::default());
        let mut wire = Wire::new(server(runtime, folder.path()), version, json!({})).await;
        let edit = json!({"file_path": "a.txt", "old_string": "ALPHA", "new_string": "BETA"});
        assert!(outcome(&wire.call("Edit", edit.clone()).await).0);
        for _ in 0..2 {
            assert!(
                outcome(&wire.call("Read", json!({"file_path": "a.txt"})).await)
                    .1
                    .contains("ALPHA")
            );
        }
        wire.call("Edit", edit).await;
        assert_eq!(fs::read_to_string(folder.path().join("a.txt")).unwrap(), "BETA\n");
        wire.close().await;
    }
}

#[tokio::test]
async fn an_unknown_tool_is_a_protocol_error_and_bad_input_is_not() {
    let runtime = unrestricted().tool(Read::default()).tool(Edit::default()).deny("Edit");
    let mut wire = Wire::new(server(runtime, Path::new(".")), VERSIONS[0], json!({})).await;
    assert_eq!(wire.call("Raed", json!({})).await["error"]["code"], -32602);
    assert!(outcome(&wire.call("Read", json!({})).await).0);
    assert!(outcome(&wire.call("Edit", json!({})).await).1.contains("denied"));
}

#[tokio::test]
async fn simultaneous_requests_obey_the_scheduler_and_keep_their_order() {
    let steps = Arc::new(AtomicUsize::new(0));
    let tool = build_tool("Step", move |_: NoInput, _| {
        let steps = steps.clone();
        async move {
            let began = steps.fetch_add(1, SeqCst);
            tokio::time::sleep(Duration::from_millis(10)).await;
            Ok([began, steps.fetch_add(1, SeqCst)])
        }
    });
    let mut wire =
        Wire::new(server(unrestricted().tool(tool), Path::new(".")), VERSIONS[0], json!({})).await;
    let mut ids = Vec::new();
    for _ in 0..3 {
        ids.push(wire.begin("tools/call", json!({"name": "Step"})).await);
    }
    for (id, steps) in ids.into_iter().zip(["[0,1]", "[2,3]", "[4,5]"]) {
        let reply = wire.receive().await;
        assert_eq!((&reply["id"], outcome(&reply).1), (&json!(id), steps));
    }
}

#[tokio::test]
async fn progress_goes_out_and_cancellation_comes_in() {
    for version in VERSIONS {
        let dropped = Cancellation::new();
        let signal = dropped.clone();
        let tool = build_tool("Wait", move |_: NoInput, cx: Context| {
            let guard = signal.cancel_on_drop();
            async move {
                let _guard = guard;
                cx.progress("waiting");
                std::future::pending::<()>().await;
                Ok(())
            }
        });
        let mut wire =
            Wire::new(server(unrestricted().tool(tool), Path::new(".")), version, json!({})).await;
        let id = wire
            .begin("tools/call", json!({"name": "Wait", "_meta": {"progressToken": "p"}}))
            .await;
        assert_eq!(
            wire.receive().await["params"],
            json!({"progressToken": "p", "progress": 1.0, "message": "waiting"})
        );
        wire.send(json!({"method": "notifications/cancelled", "params": {"requestId": id}})).await;
        eventually(|| dropped.is_cancelled()).await;
    }
}

#[tokio::test]
async fn the_client_is_told_when_the_pool_changes() {
    let script = Script::with_tools(json!([tool("late")]), |_| Act::Usual).await;
    let (folder, mut entry) = (tempfile::tempdir().unwrap(), script.entry.clone());
    entry["args"][1] =
        format!("until [ -e go ]; do sleep 0.02; done; {}", entry["args"][1].as_str().unwrap())
            .into();
    let upstream = client(json!({"srv": entry})).cwd(folder.path()).connect();
    let runtime = unrestricted().source(Arc::new(upstream)).defer_above(Some(0));
    let mut wire = Wire::new(server(runtime, folder.path()), VERSIONS[0], json!({})).await;
    assert_eq!(wire.request("tools/list", json!({})).await["result"]["tools"], json!([]));
    fs::write(folder.path().join("go"), "").unwrap();
    assert_eq!(wire.receive().await["method"], "notifications/tools/list_changed");
    let listed = wire.request("tools/list", json!({})).await;
    let names: Vec<_> =
        listed["result"]["tools"].as_array().unwrap().iter().map(|it| &it["name"]).collect();
    assert_eq!(names, ["ListMcpResourcesTool", "ReadMcpResourceTool", "mcp__srv__late"]);
}

#[tokio::test]
async fn a_call_with_half_a_surrogate_pair_is_answered_and_not_run() {
    for version in VERSIONS {
        let folder = tempfile::tempdir().unwrap();
        let runtime = unrestricted().tool(toolyard_fs::Write::default());
        let mut wire = Wire::new(server(runtime, folder.path()), version, json!({})).await;
        let write = |content| json!({"file_path": "a.txt", "content": content});
        let refusal = wire.call("Write", write(HALF)).await;
        let why = refusal["error"]["message"].as_str().unwrap();
        assert!(why.starts_with(r"`\ud83d` is half of a surrogate pair"), "{refusal}");
        assert!(!folder.path().join("a.txt").exists());
        assert!(!outcome(&wire.call("Write", write("whole")).await).0);
        assert_eq!(wire.request("no/such", json!({})).await["error"]["code"], -32601);
    }
}

#[tokio::test]
async fn the_host_gets_a_calls_events_as_well_as_the_client() {
    let tool = build_tool("Step", |_: NoInput, cx: Context| async move {
        cx.progress("halfway");
        Ok(())
    });
    let runtime = unrestricted().tool(tool).build().unwrap();
    let (sink, mut events) = event_channel();
    let ours = McpServer::new(move || Ok(runtime.session_builder(".").events(sink.clone())));
    let mut wire = Wire::new(ours, VERSIONS[0], json!({})).await;
    let news =
        wire.request("tools/call", json!({"name": "Step", "_meta": {"progressToken": 1}})).await;
    assert_eq!(news["params"]["message"], "halfway");
    wire.receive().await;
    let mut seen = std::iter::from_fn(|| events.try_recv());
    assert!(seen.any(|event| matches!(event.kind, EventKind::Progress(_))));
}

#[tokio::test]
async fn a_failure_keeps_its_image_and_the_data_that_the_client_can_take() {
    for version in VERSIONS {
        let tool = build_tool("Fail", |input: Value, _| async move {
            let error = ToolError::failed("It broke.").with_data(input["data"].clone());
            Err::<(), _>(error.with_media([Block::image("image/png", png(1, 1))]))
        });
        let tool = tool.with_schema(json!({"type": "object"}));
        let mut wire =
            Wire::new(server(unrestricted().tool(tool), Path::new(".")), version, json!({})).await;
        for (data, is_kept) in [
            (json!({"code": 7}), true),
            (json!([7]), version == VERSIONS[1]),
            (json!({"log": "x".repeat(40_000)}), false),
        ] {
            let reply = wire.call("Fail", json!({"data": data})).await;
            assert_eq!(outcome(&reply), (true, "It broke."));
            assert_eq!(reply["result"]["content"][1]["data"], png(1, 1));
            assert_eq!(reply["result"].get("structuredContent"), is_kept.then_some(&data));
        }
    }
}
