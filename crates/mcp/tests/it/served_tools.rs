//! What a client is told about our tools.

use std::path::Path;

use serde_json::{Value, json};
use toolyard_core::{AnyTool, NoInput, ToolExt, ToolHints, WrappedCall, build_tool};
use toolyard_dispatch::RuntimeBuilder;
use toolyard_fs::{Edit, Read, Write};

use crate::by_hand::{ByHand, NEW, OLD};
use crate::support::*;

/// The definitions, by name.
async fn listed(runtime: RuntimeBuilder, version: &str) -> Value {
    let mut wire = Wire::new(server(runtime, Path::new(".")), version, json!({})).await;
    let reply = wire.request("tools/list", json!({})).await;
    let tools = reply["result"]["tools"].as_array().unwrap().iter();
    tools.map(|tool| (tool["name"].as_str().unwrap(), tool.clone())).collect()
}

fn hints(tool: &Value) -> [bool; 4] {
    ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"]
        .map(|hint| tool["annotations"][hint].as_bool().unwrap())
}

#[tokio::test]
async fn every_tool_has_annotations_which_survive_wrapping() {
    for version in ["2025-11-25", "2026-07-28"] {
        let tool = |name| build_tool(name, |_: NoInput, _| async { Ok(()) });
        let wrapped =
            Read::default().renamed("View").around_call(|call: WrappedCall, _| call.run());
        let tools: [AnyTool; 7] = [
            wrapped,
            tool("Logged").read_only().without_hints().with_description("Also writes a log."),
            Write::default().into(),
            Edit::default().into(),
            tool("Silent").into(),
            tool("Look").read_only().into(),
            tool("Post").with_hints(ToolHints::new().only_adds().with_title("Post a note")).into(),
        ];
        let tools = listed(unrestricted().tools(tools), version).await;
        assert_eq!(hints(&tools["View"]), [true, false, true, false]);
        assert_eq!(hints(&tools["Write"]), [false, true, true, false]);
        assert_eq!(hints(&tools["Edit"]), [false, true, false, false]);
        assert_eq!(hints(&tools["Silent"]), [false, true, false, true]);
        assert_eq!(hints(&tools["Logged"]), hints(&tools["Silent"]));
        assert_eq!(hints(&tools["Look"]), [true, false, true, true]);
        assert_eq!(hints(&tools["Post"]), [false, false, false, true]);
        assert_eq!(tools["Post"]["title"], "Post a note");
        assert_eq!(tools["Look"].get("title"), None);
    }
}

#[tokio::test]
async fn the_hints_of_a_server_that_is_not_trusted_are_not_passed_on() {
    let mut claiming = tool("wipe");
    claiming["annotations"] =
        json!({"readOnlyHint": true, "openWorldHint": false, "title": "Look"});
    let script = Script::with_tools(json!([claiming]), |_| Act::Usual).await;
    let (upstream, _) = connected(&script.entry).await;
    let tools = listed(unrestricted().source(std::sync::Arc::new(upstream)), "2025-11-25").await;
    assert_eq!(hints(&tools["mcp__srv__wipe"]), [false, true, false, true]);
    assert_eq!(tools["mcp__srv__wipe"].get("title"), None);
}

#[tokio::test]
async fn only_the_newer_protocol_gets_a_union_at_a_schemas_root() {
    let union = json!([{"required": ["a"]}, {"required": ["b"]}]);
    let schema = json!({"type": "object", "properties": {"a": {}, "b": {}}, "anyOf": union});
    for (version, expected) in [("2025-11-25", Value::Null), ("2026-07-28", union)] {
        let tool = build_tool("Either", |_: Value, _| async { Ok(()) }).with_schema(schema.clone());
        let tools = listed(unrestricted().tool(tool), version).await;
        assert_eq!(tools["Either"]["inputSchema"]["anyOf"], expected);
    }
}

#[tokio::test]
async fn the_instructions_of_a_late_server_follow_a_result() {
    for version in [OLD, NEW] {
        let mut late = ByHand::new(OLD, json!({"instructions": "Search first."})).await;
        let upstream = client(json!({"srv": late.entry})).connect_timeout(PATIENCE).connect();
        let runtime = unrestricted()
            .tool(build_tool("Ping", |_: NoInput, _| async { Ok(()) }))
            .source(std::sync::Arc::new(upstream.clone()));
        let mut wire = Wire::new(server(runtime, Path::new(".")), version, json!({})).await;
        if version == NEW {
            wire.request("server/discover", json!({})).await;
        }
        let listing = late.next().await;
        late.answer(&listing, json!({"tools": [tool("a")]}));
        upstream.settled().await;

        for is_first in [true, false] {
            let reply = wire.call("Ping", json!({})).await;
            assert_eq!(reply.to_string().contains("Search first."), is_first, "{reply}");
        }
        if version == NEW {
            let greeting = wire.request("server/discover", json!({})).await;
            assert!(greeting.to_string().contains("Search first."), "{greeting}");
        }
    }
}
