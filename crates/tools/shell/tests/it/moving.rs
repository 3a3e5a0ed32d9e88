//! What is kept open when the session moves to another directory, as it does for a worktree.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use toolyard_core::{AnyTool, ContextChange, Mode, Reply, ToolCall, build_tool};
use toolyard_dispatch::Session;
use toolyard_shell::Bash;

use crate::fixture::*;

#[derive(Deserialize, JsonSchema)]
struct Destination {
    path: String,
}

fn session(project: &Project, tool: impl Into<AnyTool>) -> Session {
    std::fs::create_dir(project.work.join("tree")).unwrap();
    let mover = build_tool("Move", |to: Destination, _| async move {
        Ok(Reply::new(()).with_change(ContextChange::WorkingDirectory(to.path.into())))
    });
    let runtime = project.runtime(tool).tool(mover).mode(Mode::BypassPermissions);
    runtime.build().unwrap().session(&project.work).unwrap()
}

fn move_call(path: &str) -> ToolCall {
    ToolCall::new("move", "Move", json!({ "path": path }))
}

/// Returns the notices that came with the move.
async fn move_to(session: &Session, path: &str) -> String {
    session.turn([move_call(path)]).await.notices().join("\n")
}

fn started_in(directory: &Path) -> String {
    format!("It was started in {}, not in the current", directory.display())
}

#[tokio::test]
async fn the_shell_does_not_go_back_to_where_it_was_before_a_move() {
    let project = Project::new();
    let session = session(&project, Bash::new());
    bash(&session, "cd tree").await;
    move_to(&session, "tree").await;
    move_to(&session, "..").await;
    assert_eq!(bash(&session, "basename $PWD").await, ok("work"));
}

#[tokio::test]
async fn a_job_in_the_other_directory_says_so_wherever_it_shows() {
    let project = Project::new();
    let session = session(&project, Bash::new());
    let id = job(&session, "until [ -e go ]; do sleep 0.02; done").await;
    let look = || call(&session, "TaskOutput", json!({"task_id": id, "block": false}));
    let elsewhere = started_in(&project.work);
    assert!(move_to(&session, "tree").await.contains(&elsewhere));
    assert!(look().await.text().contains(&elsewhere));
    project.file("go", "");
    assert!(notice(&session, "has finished").await.contains(&elsewhere));
    assert_eq!(move_to(&session, "..").await, "");
    assert!(!look().await.text().contains("It was started"));
}

#[tokio::test]
async fn a_server_that_stays_behind_is_named() {
    let project = Project::new();
    let session = session(&project, Bash::new());
    bash(&session, "sleep 600 &").await;
    let mut told = move_to(&session, "tree").await;
    if told.is_empty() {
        told = notice(&session, "left running").await;
    }
    assert!(told.contains("(sleep 600 &)"), "{told}");
}

#[cfg(feature = "repl")]
#[tokio::test]
#[ignore = "needs python3"]
async fn an_interpreter_is_replaced_even_within_a_turn() {
    let project = Project::new();
    let session = session(&project, toolyard_shell::Repl::new());
    let python = |id, code| ToolCall::new(id, "Repl", json!({"language": "python", "code": code}));
    let write = "open('a', 'a').write('x')";
    let calls = [
        python("1", "1"),
        move_call("tree"),
        python("2", write),
        python("3", write),
        ToolCall::new("back", "Move", json!({"path": ".."})),
        python("4", write),
    ];
    let results = session.turn(calls).await.into_results();
    let is_new = [2, 3, 5].map(|index| results[index].text().contains("a new interpreter"));
    assert_eq!(is_new, [true, false, true]);
    assert_eq!([project.read("tree/a").unwrap(), project.read("a").unwrap()], ["xx", "x"]);
}

#[cfg(feature = "terminal")]
#[tokio::test]
async fn a_terminal_takes_input_only_while_the_session_is_where_it_started() {
    let project = Project::new();
    let session = session(&project, toolyard_shell::Terminal::new());
    call(&session, "Terminal", json!({"action": "start", "name": "t"})).await;
    let send = |text| json!({"action": "send", "name": "t", "text": text});
    let early = ToolCall::new("send", "Terminal", send("touch early\n"));
    let refused = session.turn([move_call("tree"), early]).await.into_results().remove(1);
    assert!(refused.is_error() && refused.text().contains(&started_in(&project.work)));
    move_to(&session, "..").await;
    call(&session, "Terminal", send("touch late\n")).await;
    assert!(eventually(|| project.read("late").is_some()).await);
    assert_eq!(project.read("early"), None);
}

#[cfg(feature = "monitor")]
#[tokio::test]
async fn a_monitor_says_that_its_lines_are_from_the_other_directory() {
    let project = Project::new();
    let session = session(&project, toolyard_shell::Monitor::new());
    project.file("log", "");
    call(&session, "Monitor", json!({"command": "tail -f log"})).await;
    move_to(&session, "tree").await;
    project.sh("echo event >>log");
    assert!(notice(&session, "> event").await.contains(&started_in(&project.work)));
}
