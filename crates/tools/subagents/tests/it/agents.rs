use std::sync::Arc;

use serde_json::json;
use tokio::sync::Barrier;
use toolyard_core::{Budget, FailureKind, Mode, NoInput, ToolCall, Usage, build_tool};
use toolyard_dispatch::{EventKind, Runtime, event_channel};
use toolyard_subagents::Subagents;
use toolyard_test::{ScriptedModel, ScriptedReply};

use crate::support::*;

const GENERAL: &str = "general-purpose";

#[tokio::test]
async fn a_child_returns_its_last_message_and_usage_and_shows_progress() {
    let look = say("Looking.").call("Read", json!({"file_path": "a.txt"})).usage(Usage::new(10, 1));
    let project = project([("look", vec![look, say("It says hi.").usage(Usage::new(20, 2))])]);
    project.write("a.txt", "hi");
    let (sink, mut events) = event_channel();
    let session = project.session(Mode::Default);
    let calls = [ToolCall::new("a", "Agent", task("explore", "look"))];
    let result = session.turn(calls).events(sink).await.into_results().remove(0);

    assert_eq!(result.text(), "It says hi.\n\n[Usage: 2 turns, 33 tokens]");
    assert_eq!(result.data["usage"], json!(Usage::new(30, 3)));
    let mut seen = Vec::new();
    while let Some(event) = events.recv().await {
        match event.kind {
            EventKind::Progress(progress) => seen.push(progress.text),
            EventKind::Finished(_) => seen.push(format!("{} {:?}", event.tool, event.agent)),
            _ => {}
        }
    }
    assert_eq!(seen, ["Looking.\n", "Read Some(\"Explore\")", "It says hi.\n", "Agent None"]);
}

#[tokio::test]
async fn the_tool_needs_a_model_and_the_extra_types_their_gate() {
    let bare = Subagents::new().add_to(Runtime::builder()).build().unwrap().session(".").unwrap();
    assert!(bare.pool().get("Agent").is_err());

    let project = project([("ask", vec![uses("ToolyardManual", json!({"page": "subagents"}))])]);
    let plain = project.builder(|runtime| runtime).build().unwrap();
    assert!(!description(&plain, "Agent").contains("verification"));
    assert_eq!(
        delegate(&plain, "verification", "ask").await.text(),
        "There is no agent type named \"verification\". Use one of: general-purpose, Explore, Plan."
    );

    let open = project.session(Mode::Default);
    has(description(&open, "Agent"), "- verification: ");
    let answer = delegate(&open, "toolyard-guide", "ask").await;
    let page = answer.data["text"].as_str().unwrap();
    assert!(page.starts_with("# Sub-agents") && page.contains("`toolyard-guide`"), "{page}");
    assert_eq!(tool_names(&project.request("ask").tools), ["Read", "ToolyardManual"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn children_run_side_by_side_and_cannot_lose_an_update() {
    let script = |old: &str| {
        let read = || uses("Read", json!({"file_path": "list.txt"}));
        let edit = || {
            uses("Edit", json!({"file_path": "list.txt", "old_string": old, "new_string": "done"}))
        };
        // Both have read before either edits, and both try again after the other has.
        let meet = || uses("Meet", json!({}));
        vec![read(), meet(), edit(), meet(), read(), edit()]
    };
    let project = project([("a", script("first")), ("b", script("second"))]);
    let barrier = Arc::new(Barrier::new(2));
    let meet = build_tool("Meet", move |_: NoInput, _| {
        let barrier = barrier.clone();
        async move { Ok(barrier.wait().await.is_leader()) }
    });
    let session = project.builder(|it| it.mode(Mode::AcceptEdits).tool(meet.harmless()));
    let session = session.build().unwrap();
    for _ in 0..20 {
        project.write("list.txt", "first\nsecond\n");
        let outcome =
            session.turn(["a", "b"].map(|it| ToolCall::new(it, "Agent", task(GENERAL, it)))).await;
        assert!(outcome.results().iter().all(|result| !result.is_error()), "{outcome:?}");
        assert_eq!(project.read("list.txt"), "done\ndone\n");
    }
}

#[tokio::test]
async fn a_background_child_reports_to_the_inbox() {
    let project = project([("work", vec![say("All done.")])]);
    let session = project.session(Mode::Default);
    let input = with(task(GENERAL, "work"), "run_in_background", true);
    let outcome = session.turn([ToolCall::new("a", "Agent", input)]).await;
    let id = outcome.results()[0].data["task_id"].as_str().unwrap();
    assert!(session.state().jobs.get(id).unwrap().wait().await.success);
    let notices = [outcome.notices(), &session.state().inbox.take()].concat();
    let report = "All done.\n\n[Usage: 1 turn, 0 tokens]";
    assert_eq!(notices, [format!("Background job {id} (A test) has finished.\n{report}")]);
}

#[tokio::test]
async fn nesting_stops_at_three_even_with_one_place_per_scheduler() {
    let project = project([("nest", vec![uses("Agent", task(GENERAL, "nest"))])]);
    let session = project.builder(|runtime| runtime.max_concurrency(1)).build().unwrap();
    let text = delegate(&session, GENERAL, "nest").await.text();
    has(&text, "Agent is not available");
    assert_eq!(text.matches("[Usage").count(), 3);
}

#[tokio::test]
async fn the_host_sets_how_deep_agents_nest() {
    let mut project = project([("nest", vec![uses("Agent", task(GENERAL, "nest"))])]);
    project.family = project.family.max_depth(1);
    let text = delegate(&project.session(Mode::Default), GENERAL, "nest").await.text();
    assert!(!tool_names(&project.request("nest").tools).contains(&"Agent"));
    assert_eq!(text.matches("[Usage").count(), 1);
}

#[tokio::test]
async fn the_host_sets_how_many_agents_run_at_once() {
    let mut project = project([("stall", vec![ScriptedReply::new().stall()])]);
    project.family = project.family.max_running(2);
    let session = project.session(Mode::Default);
    let start = || call(&session, "Agent", with(task(GENERAL, "stall"), "run_in_background", true));
    assert!(!start().await.is_error());
    assert!(!start().await.is_error());
    has(start().await.text(), "2 agents are running, which is the limit");
    session.shutdown().await;
}

#[tokio::test]
async fn the_twenty_first_agent_is_refused_until_one_has_ended() {
    let project = project([("stall", vec![ScriptedReply::new().stall()])]);
    let session = project.session(Mode::Default);
    let start = || call(&session, "Agent", with(task(GENERAL, "stall"), "run_in_background", true));
    let first = start().await;
    for _ in 1..20 {
        assert!(!start().await.is_error());
    }
    has(start().await.text(), "20 agents are running, which is the limit");
    assert!(!call(&session, "TaskStop", first.data).await.is_error());
    assert!(!start().await.is_error());
    session.shutdown().await;
}

#[tokio::test]
async fn children_spend_the_roots_budget() {
    let project = project([("spend", vec![runs("echo a").usage(Usage::new(500, 0))])]);
    let session = project.builder(|it| it).budget(Budget::new().with_tokens(100)).build().unwrap();
    has(delegate(&session, GENERAL, "spend").await.text(), "budget of tokens is spent");
    assert!(session.state().budget.check().is_err());
}

#[tokio::test]
async fn a_plain_child_has_read_nothing_and_its_parent_forgets_nothing() {
    let project = project([("write", vec![writes("a.txt")])]);
    project.write("a.txt", "old\n");
    let session = project.permissive();
    call(&session, "Read", json!({"file_path": "a.txt"})).await;
    delegate(&session, GENERAL, "write").await;
    assert_eq!(project.read("a.txt"), "old\n");
    call(&session, "Write", json!({"file_path": "a.txt", "content": "mine"})).await;
    assert_eq!(project.read("a.txt"), "mine");
}

#[tokio::test]
async fn a_file_sets_tools_model_skills_and_turns() {
    let mut project = project([]);
    let small = ScriptedModel::new([runs("echo 1"), runs("echo 2"), runs("echo 3")]);
    project.family = Subagents::new().model("small", Arc::new(small.clone()));
    let fields = "tools: Read, Bash, Write\ndisallowedTools: [Write]\nmodel: small\nmaxTurns: 2";
    project.agent_file("worker", &format!("{fields}\nskills: style"));
    project.write(".toolyard/skills/style/SKILL.md", "Use tabs.");
    let session = project.permissive();

    let result = delegate(&session, "worker", "go").await;
    assert_eq!(result.failure.as_ref().unwrap().kind, FailureKind::Failed);
    has(result.text(), "limit on turns");
    let requests = small.requests();
    assert_eq!((requests.len(), tool_names(&requests[0].tools)), (2, vec!["Bash", "Read"]));
    has(&requests[0].system, "Be worker.");
    has(&requests[0].system, "Use tabs.");

    let other = call(&session, "Agent", with(task(GENERAL, "go"), "model", "huge")).await;
    assert_eq!(other.data["notes"], json!(["It ran on your model, since none is named `huge`."]));
}
