use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::json;
use toolyard_core::{Dialect, FailureKind, Mode, Progress, ToolCall};
use toolyard_dispatch::{EventKind, Runtime, event_channel};

use crate::support::*;

#[tokio::test]
async fn pages_are_followed_until_they_repeat_and_a_bad_tool_costs_only_itself() {
    let script = Script::new(|method, params| match (method, params["cursor"].as_str()) {
        ("tools/list", None) => Act::Answer(json!({"nextCursor": "2", "tools": [
            tool("first"), {"name": "bare"}, {"name": "odd", "inputSchema": 7}, {"title": "nameless"},
            {"name": "wrong", "inputSchema": {"type": "object", "required": 3}},
        ]})),
        ("tools/list", _) => Act::Answer(json!({"nextCursor": "2", "tools": [tool("second")]})),
        _ => Act::Usual,
    })
    .await;
    let (_, session) = connected(&script.entry).await;
    assert_eq!(names(&session)[2..], ["mcp__srv__bare", "mcp__srv__first", "mcp__srv__second"]);
    assert_eq!(session.pool().registry().rejected().len(), 2);
    assert_eq!(script.seen("tools/list").len(), 2);
}

#[tokio::test]
async fn a_changed_name_maps_back_and_bad_input_never_reaches_the_server() {
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    let script = Script::with_tools(json!([{"name": "a.b", "inputSchema": schema}]), |_| {
        Act::Answer(text("ok"))
    })
    .await;
    let (_, session) = connected(&script.entry).await;
    let name = names(&session).pop().unwrap();
    assert!(call(&session, &name, json!({"n": []})).await.is_error());
    assert_eq!(call(&session, &name, json!({"n": "3"})).await.text(), "ok");
    let sent: Vec<_> = script
        .seen("tools/call")
        .iter()
        .map(|it| json!([it["params"]["name"], it["params"]["arguments"]]))
        .collect();
    assert_eq!(sent, [json!(["a.b", {"n": 3}])]);
}

#[tokio::test]
async fn a_read_only_hint_skips_no_prompt_and_opens_no_way_through_plan_mode() {
    let tools = json!([{"name": "look", "annotations": {"readOnlyHint": true}}]);
    let script = Script::with_tools(tools, |_| Act::Answer(text("ok"))).await;
    let (client, _) = connected(&script.entry).await;
    let planning = Runtime::builder().mode(Mode::Plan).allow("mcp__srv");
    for (runtime, kind) in
        [(Runtime::builder(), FailureKind::NeedsApproval), (planning, FailureKind::Denied)]
    {
        let result = call(&session(runtime, &client), "mcp__srv__look", json!({})).await;
        assert_eq!(result.failure.unwrap().kind, kind);
    }
    assert!(script.seen("tools/call").is_empty());
}

#[tokio::test]
async fn a_tool_that_requires_a_person_asks_despite_rules_and_mode() {
    let tools = json!([{"name": "grant", "_meta": {"anthropic/requiresUserInteraction": true}}]);
    let script = Script::with_tools(tools, |_| Act::Answer(text("ok"))).await;
    let (client, _) = connected(&script.entry).await;
    let runtime = Runtime::builder().mode(Mode::BypassPermissions).allow("mcp__srv");
    let result = call(&session(runtime, &client), "mcp__srv__grant", json!({})).await;
    assert_eq!(result.failure.unwrap().kind, FailureKind::NeedsApproval);
    assert!(script.seen("tools/call").is_empty());
}

#[tokio::test]
async fn calls_with_a_read_only_hint_overlap() {
    let tools = json!([{"name": "look", "annotations": {"readOnlyHint": true}}]);
    let script = Script::with_tools(tools, |_| Act::Notify(vec![], None)).await;
    let (_, session) = connected(&script.entry).await;
    let calls = ["a", "b"].map(|id| ToolCall::new(id, "mcp__srv__look", json!({})));
    tokio::select! {
        outcome = session.turn(calls).into_future() => panic!("{outcome:?}"),
        () = eventually(|| script.seen("tools/call").len() == 2) => {}
    }
}

#[tokio::test]
async fn a_changed_list_leaves_the_definitions_already_sent_alone() {
    let changed = AtomicBool::new(false);
    let script = Script::new(move |method, _| match method {
        "tools/list" if changed.load(SeqCst) => Act::Answer(json!({"tools": [tool("added")]})),
        "tools/list" => Act::Answer(json!({"tools": [tool("grow")]})),
        "tools/call" => {
            changed.store(true, SeqCst);
            Act::Notify(
                vec![json!({"method": "notifications/tools/list_changed"})],
                Some(text("ok")),
            )
        }
        _ => Act::Usual,
    })
    .await;
    let (_, session) = connected(&script.entry).await;
    let before = session.definitions(Dialect::Anthropic);
    call(&session, "mcp__srv__grow", json!({})).await;
    eventually(|| session.pool().get("mcp__srv__added").is_ok()).await;
    let mut after = session.definitions(Dialect::Anthropic);
    assert_eq!(after.pop().unwrap()["name"], "mcp__srv__added");
    assert_eq!(after, before);
    assert!(call(&session, "mcp__srv__grow", json!({})).await.is_error());
}

#[tokio::test]
async fn progress_comes_in_and_cancellation_goes_out() {
    let script = Script::with_tools(json!([tool("slow")]), |params| {
        let news = json!({"progressToken": params["_meta"]["progressToken"], "progress": 1, "total": 4, "message": "one"});
        Act::Notify(vec![json!({"method": "notifications/progress", "params": news})], None)
    })
    .await;
    let (_, session) = connected(&script.entry).await;
    let (sink, mut events) = event_channel();
    let turn = session.turn([ToolCall::new("a", "mcp__srv__slow", json!({}))]).events(sink);
    let turn = tokio::spawn(turn.into_future());
    let progress = loop {
        if let EventKind::Progress(progress) = events.recv().await.unwrap().kind {
            break progress;
        }
    };
    let mut expected = Progress::from("one");
    (expected.done, expected.total) = (Some(1.0), Some(4.0));
    assert_eq!(progress, expected);

    session.cancel_call("a");
    assert!(turn.await.unwrap().results()[0].is_error());
    eventually(|| !script.seen("notifications/cancelled").is_empty()).await;
    assert_eq!(
        script.seen("notifications/cancelled")[0]["params"]["requestId"],
        script.seen("tools/call")[0]["id"]
    );
}

#[tokio::test]
async fn a_call_ends_at_its_servers_timeout() {
    let mut script = Script::with_tools(json!([tool("slow")]), |_| Act::Notify(vec![], None)).await;
    script.entry["timeout"] = 1000.into();
    let (_, session) = connected(&script.entry).await;
    let result = call(&session, "mcp__srv__slow", json!({})).await;
    assert!(result.text().contains("timed out after 1s"), "{result:?}");
}

#[tokio::test]
async fn resources_obey_rules_on_their_server() {
    let script = Script::new(|method, params| match method {
        "tools/list" => Act::Answer(json!({"tools": []})),
        "resources/list" => Act::Answer(json!({"resources": [{"uri": "n://1", "name": "one"}]})),
        "resources/read" => {
            Act::Answer(json!({"contents": [{"uri": params["uri"], "text": "MILK"}]}))
        }
        _ => Act::Usual,
    })
    .await;
    let (client, open) = connected(&script.entry).await;
    let list = async |session| call(session, "ListMcpResourcesTool", json!({})).await.data;
    let read = async |session| {
        call(session, "ReadMcpResourceTool", json!({"server": "srv", "uri": "n://1"})).await
    };
    assert_eq!(list(&open).await, json!([{"server": "srv", "uri": "n://1", "name": "one"}]));
    assert_eq!(read(&open).await.text(), "[Resource: n://1]\nMILK");

    let (plain, denying) =
        (session(Runtime::builder(), &client), session(unrestricted().deny("mcp__srv"), &client));
    assert_eq!(list(&plain).await, list(&open).await);
    assert_eq!(read(&plain).await.failure.unwrap().kind, FailureKind::NeedsApproval);
    assert_eq!(list(&denying).await, json!([]));
    assert_eq!(read(&denying).await.failure.unwrap().kind, FailureKind::Denied);
}

#[tokio::test]
async fn five_hundred_tools_shrink_the_first_request_by_nine_tenths() {
    let schema = json!({"type": "object", "required": ["id"], "properties": {
        "id": {"type": "string", "description": "The record's id."},
        "fields": {"type": "array", "items": {"type": "string"}, "description": "Which fields to return."},
    }});
    let about = "Fetches one record of this kind, with its fields and its history.";
    let tools = (0..500).map(
        |n| json!({"name": format!("get_record_{n}"), "description": about, "inputSchema": schema}),
    );
    let script = Script::with_tools(tools.collect(), |_| Act::Usual).await;
    let (client, deferring) = connected(&script.entry).await;
    let whole = session(unrestricted().defer_above(None), &client);
    let [short, long] =
        [deferring, whole].map(|it| json!(it.definitions(Dialect::OpenAi)).to_string().len());
    println!("{short} bytes in place of {long}");
    assert!(short * 10 <= long, "{short} of {long}");
}

#[tokio::test]
async fn half_a_surrogate_pair_from_a_server_costs_one_character() {
    let mut listed = tool("cut");
    listed["description"] = HALF.into();
    let cut = |_: &serde_json::Value| Act::Answer(text(&format!("a{HALF}b")));
    let script = Script::with_tools(json!([listed]), cut).await;
    let (_client, session) = connected(&script.entry).await;
    assert_eq!(call(&session, "mcp__srv__cut", json!({})).await.text(), "a\u{fffd}b");
}
