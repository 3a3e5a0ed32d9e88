//! However a child ends, what it started ends too.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;
use tokio::sync::Notify;
use toolyard_core::{
    AnyTool, BoxError, Cancellation, Extension, Mode, ModelError, ModelErrorKind, NoInput,
    ToolCall, ToolSource, async_trait, build_tool,
};
use toolyard_dispatch::Session;
use toolyard_subagents::{InlineServers, McpConnector, Subagents};
use toolyard_test::ScriptedReply;

use crate::support::*;

/// Counts the servers that have been started and not shut down.
#[derive(Clone, Default)]
struct Servers(Arc<AtomicUsize>);

#[async_trait]
impl McpConnector for Servers {
    async fn connect(&self, inline: InlineServers) -> Result<Arc<dyn ToolSource>, BoxError> {
        assert_eq!(json!(inline.servers), json!({"db": {"command": "serve"}}));
        self.0.fetch_add(1, SeqCst);
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl ToolSource for Servers {
    fn tools(&self) -> Vec<AnyTool> {
        Vec::new()
    }

    fn revision(&self) -> u64 {
        0
    }

    async fn shutdown(&self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

/// State such as a family keeps. It holds a clone of `Stage::alive`.
struct Kept(#[allow(dead_code)] Arc<()>);

impl Extension for Kept {}

struct Stage {
    project: Project,
    session: Session,
    servers: Servers,
    alive: Arc<()>,
    /// Every session that has used `Keep`, for as long as anything holds it.
    states: Arc<std::sync::Mutex<Vec<std::sync::Weak<toolyard_core::SessionState>>>>,
    kept: Arc<Notify>,
}

/// Each script starts a background process, keeps some state, and then ends as its name says.
fn stage() -> Stage {
    let begin = || {
        uses("Bash", json!({"command": "exec sleep 600", "run_in_background": true}))
            .call("Keep", json!({}))
    };
    let failure = ModelError::new(ModelErrorKind::Request, "no");
    let mut project = project([
        ("done", vec![begin(), say("Done.")]),
        ("fail", vec![begin(), ScriptedReply::new().fail(failure)]),
        ("crash", vec![begin().call("Crash", json!({}))]),
        ("stall", vec![begin(), ScriptedReply::new().stall()]),
    ]);
    let servers = Servers::default();
    project.family = Subagents::new().mcp(servers.clone());
    project.model = project.model.clone().without_recording();
    project.agent_file("worker", "mcpServers:\n  db:\n    command: serve");
    let (alive, kept) = (Arc::new(()), Arc::new(Notify::new()));
    let states = Arc::<std::sync::Mutex<Vec<_>>>::default();
    let (token, signal, seen) = (Arc::downgrade(&alive), kept.clone(), states.clone());
    let keep = build_tool("Keep", move |_: NoInput, cx| {
        cx.session().extensions.insert(Kept(token.upgrade().unwrap()));
        seen.lock().unwrap().push(Arc::downgrade(cx.session()));
        signal.notify_one();
        async { Ok("Kept.") }
    });
    let crash = build_tool("Crash", |_: NoInput, _| async {
        Ok(toolyard_core::Reply::new("").with_follow_up("@@panic"))
    });
    let session = project.builder(|it| it.mode(Mode::BypassPermissions).tool(keep).tool(crash));
    Stage { session: session.build().unwrap(), project, servers, alive, states, kept }
}

impl Stage {
    /// Servers, extensions, sessions and processes.
    fn left(&self) -> [usize; 4] {
        let sessions =
            self.states.lock().unwrap().iter().filter(|it| it.strong_count() > 0).count();
        let in_project = |entry: &std::fs::DirEntry| {
            entry.path().join("cwd").read_link().is_ok_and(|cwd| cwd == self.project.dir)
        };
        let processes =
            std::fs::read_dir("/proc").into_iter().flatten().flatten().filter(in_project).count();
        [self.servers.0.load(SeqCst), Arc::strong_count(&self.alive) - 1, sessions, processes]
    }

    async fn run(&self, script: &str) -> String {
        let text = delegate(&self.session, "worker", script).await.text();
        self.kept.notified().await;
        text
    }

    async fn cancel(&self) -> String {
        let stop = Cancellation::new();
        let turn = self.session.turn([ToolCall::new("a", "Agent", task("worker", "stall"))]);
        let cancel = async {
            self.kept.notified().await;
            stop.cancel();
        };
        let (outcome, ()) = tokio::join!(turn.cancellation(stop.clone()).into_future(), cancel);
        outcome.results()[0].text()
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn every_ending_cleans_up_the_childs_things_and_none_of_the_parents() {
    let stage = stage();
    let sleep = json!({"command": "exec sleep 600", "run_in_background": true});
    call(&stage.session, "Bash", sleep).await;
    call(&stage.session, "Keep", json!({})).await;
    stage.kept.notified().await;
    let the_parents = [0, 1, 1, 1];

    for (script, expected) in
        [("done", "Done."), ("fail", "The model failed"), ("crash", "It crashed.")]
    {
        has(stage.run(script).await, expected);
        until(|| stage.left() == the_parents).await;
    }
    has(stage.cancel().await, "cancelled");
    until(|| stage.left() == the_parents).await;

    tokio::select! {
        _ = delegate(&stage.session, "worker", "stall") => panic!("it should stall"),
        () = until(|| stage.left() == [1, 2, 2, 2]) => {}
    }
    until(|| stage.left() == the_parents).await;
    assert_eq!(stage.session.state().jobs.list().len(), 1);
    stage.session.shutdown().await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn shutting_the_root_down_waits_for_its_children() {
    let stage = stage();
    let turn = stage.session.turn([ToolCall::new("a", "Agent", task("worker", "stall"))]);
    let turn = tokio::spawn(turn.into_future());
    until(|| stage.left() == [1, 1, 1, 1]).await;
    stage.session.shutdown().await;
    assert_eq!(stage.servers.0.load(SeqCst), 0);
    assert!(turn.await.unwrap().results()[0].is_error());
    until(|| stage.left() == [0; 4]).await;
}

/// Descriptors belong to the whole process, so the test runs again in one of its own.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_thousand_children_leave_nothing_behind() {
    const ALONE: &str = "TOOLYARD_TEST_ALONE";
    if std::env::var_os(ALONE).is_none() {
        let mut again = tokio::process::Command::new(std::env::current_exe().unwrap());
        again.args(["--exact", "endings::a_thousand_children_leave_nothing_behind"]);
        let output = again.env(ALONE, "1").kill_on_drop(true).output().await.unwrap();
        return has(String::from_utf8_lossy(&output.stdout), "ok. 1 passed");
    }
    let stage = stage();
    let descriptors = || std::fs::read_dir("/proc/self/fd").unwrap().count();
    let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
    // The first opens what the process keeps for good.
    stage.run("done").await;
    until(|| stage.left() == [0; 4] && tasks() == 0).await;
    let before = descriptors();
    for number in 1..=1_000 {
        match number % 10 {
            0 => has(stage.cancel().await, "cancelled"),
            _ => has(stage.run("done").await, "Done."),
        }
    }
    until(|| stage.left() == [0; 4] && tasks() == 0).await;
    until(|| descriptors() <= before).await;
    assert_eq!(stage.session.state().jobs.list().len(), 0);
    // A child that was still held would hold its parent.
    let root = Arc::downgrade(stage.session.state());
    drop(stage);
    assert_eq!(root.strong_count(), 0);
}

#[tokio::test]
async fn plan_mode_starts_no_agent_whose_server_is_a_program() {
    let mut project = project([]);
    project.family = Subagents::new().mcp(Servers::default());
    project.agent_file("served", "mcpServers: [{db: {command: serve}}]");
    has(delegate(&project.session(Mode::Plan), "served", "go").await.text(), "Plan mode is on");
    assert!(!delegate(&project.session(Mode::Default), "served", "go").await.is_error());
}
