use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use toolyard_agent::Agent;
use toolyard_core::{Answer, ChildKind, Dialect, Mode};
use toolyard_dispatch::SessionBuilder;
use toolyard_providers::Provider;
use toolyard_subagents::coordinator;
use toolyard_test::RecordingPrompter;

use crate::support::*;

pub(crate) fn interactive(project: &Project) -> SessionBuilder {
    let session = project.builder(|it| it.mode(Mode::BypassPermissions).enable("fork"));
    session.prompter(RecordingPrompter::always(Answer::allow()))
}

/// An Anthropic server whose first reply starts two forks. It keeps the bodies that it is sent.
async fn serve(listener: TcpListener, bodies: Arc<Mutex<Vec<String>>>) {
    loop {
        let mut stream = BufReader::new(listener.accept().await.unwrap().0);
        let (mut line, mut body) = (String::new(), Vec::new());
        while stream.read_line(&mut line).await.unwrap() > 2 {
            if let Some(length) =
                std::mem::take(&mut line).to_lowercase().strip_prefix("content-length:")
            {
                body.resize(length.trim().parse().unwrap(), 0);
            }
        }
        stream.read_exact(&mut body).await.unwrap();
        bodies.lock().unwrap().push(String::from_utf8(body).unwrap());
        let fork =
            |id| json!({"type": "tool_use", "id": id, "name": "Agent", "input": task("fork", id)});
        let (blocks, stop) = match bodies.lock().unwrap().len() {
            1 => (vec![fork("left"), fork("right")], "tool_use"),
            _ => (vec![json!({"type": "text", "text": "Scope: done."})], "end_turn"),
        };
        let mut events = vec![json!({"type": "message_start", "message": {}})];
        for (index, block) in blocks.into_iter().enumerate() {
            events.push(
                json!({"type": "content_block_start", "index": index, "content_block": block}),
            );
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop}}));
        events.push(json!({"type": "message_stop"}));
        let event = |it: &Value| format!("event: {}\ndata: {it}\n\n", it["type"].as_str().unwrap());
        let head =
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
        let reply = head.to_owned() + &events.iter().map(event).collect::<String>();
        stream.write_all(reply.as_bytes()).await.unwrap();
    }
}

#[tokio::test]
async fn forks_send_their_parents_bytes_and_differ_only_in_the_directive() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let bodies = Arc::default();
    tokio::spawn(serve(listener, Arc::clone(&bodies)));
    let model = Provider::anthropic("claude-test").with_base_url(&url).unwrap();
    let model = Arc::new(model.with_key("placeholder").unwrap());
    let project = project([]);
    let session = interactive(&project).model(model.clone()).build().unwrap();
    let report = Agent::with_model(session, model).max_tokens(777).run("Split it.").await;
    assert_eq!(report.text, "Scope: done.", "{report:?}");

    let bodies = bodies.lock().unwrap();
    let [parent, one, other, _] = &bodies[..] else { panic!("{bodies:#?}") };
    assert_ne!(one, other);
    assert_eq!(one.replace("@@right", "@@left"), other.replace("@@right", "@@left"));
    // The fork's body is the parent's with two messages put in, and not a byte changed.
    let start =
        one.find(r#"{"content":[{"id":"left""#).or_else(|| one.find(r#"{"role":"assistant""#));
    let start = start.unwrap() - 1;
    let added = one.len() - parent.len();
    assert_eq!(format!("{}{}", &one[..start], &one[start + added..]), *parent);
    let messages: Vec<Value> =
        serde_json::from_str(&format!("[{}]", &one[start + 1..start + added])).unwrap();
    assert_eq!(messages.len(), 2);
    has(messages[1].to_string(), "under 500 words, and start it with `Scope:`");
}

#[tokio::test]
async fn a_fork_has_a_copy_of_the_files_read() {
    let read = |path| uses("Read", json!({"file_path": path}));
    let project = project([
        ("root", vec![read("a.txt"), uses("Agent", task("fork", "part")), writes("b.txt")]),
        ("part", vec![writes("a.txt"), read("b.txt")]),
    ]);
    project.write("a.txt", "old\n");
    project.write("b.txt", "old\n");
    let _ = project.agent(&interactive(&project).build().unwrap()).run("@@root").await;
    assert_eq!([project.read("a.txt"), project.read("b.txt")], ["new\n", "old\n"]);
}

#[tokio::test]
async fn the_flag_and_the_marker_each_stop_a_second_fork() {
    let project = project([
        ("root", vec![uses("Agent", task("fork", "nest"))]),
        ("nest", vec![uses("Agent", task("general-purpose", "again"))]),
        ("again", vec![uses("Agent", task("fork", "never"))]),
    ]);
    // A fork's plain child has the flag, and no marker.
    let report = project.agent(&interactive(&project).build().unwrap()).run("@@root").await;
    has(report.text, "A fork cannot fork again.");

    // A fork's history in a new session has the marker, and no flag.
    let history = project.request("nest").messages;
    let mut resumed = project.agent(&interactive(&project).build().unwrap()).with_history(history);
    has(resumed.run("@@again").await.text, "A fork cannot fork again.");
}

#[tokio::test]
async fn a_fork_gets_two_hundred_turns() {
    let reads = (1..=201)
        .map(|line| uses("Read", json!({"file_path": "a.txt", "offset": line, "limit": 1})));
    let project =
        project([("root", vec![uses("Agent", task("fork", "long"))]), ("long", reads.collect())]);
    project.write("a.txt", "line\n".repeat(300));
    let report = project.agent(&interactive(&project).build().unwrap()).run("@@root").await;
    has(report.text, "[Usage: 200 turns");
}

#[tokio::test]
async fn forks_need_their_gate_and_a_person_and_no_coordinator() {
    let project = project([("root", vec![uses("Agent", task("fork", "part"))])]);
    has(description(&interactive(&project).build().unwrap(), "Agent"), "\"fork\"");
    for session in [
        project.builder(|it| it).prompter(RecordingPrompter::new([])),
        project.builder(|it| it.enable("fork")),
        coordinator(interactive(&project)),
    ] {
        let session = session.build().unwrap();
        assert!(!description(&session, "Agent").contains("fork"));
        has(project.agent(&session).run("@@root").await.text, "no agent type named \"fork\"");
    }
}

#[tokio::test]
async fn a_filtered_fork_keeps_the_definitions_and_refuses_the_calls() {
    let project = project([]);
    let parent = project.permissive();
    let sent = parent.definitions(Dialect::Anthropic);
    let fork = parent.child("fork", ChildKind::Fork).filter_tools(|tool| tool.name() != "Bash");
    let fork = fork.build().unwrap();
    assert_eq!(fork.definitions(Dialect::Anthropic), sent);
    has(call(&fork, "Bash", json!({"command": "true"})).await.text(), "denied");
}

#[tokio::test]
async fn a_coordinators_agents_cannot_fork_either() {
    let project = project([("worker", vec![uses("Agent", task("fork", "part"))])]);
    let session = coordinator(interactive(&project)).build().unwrap();
    has(delegate(&session, "general-purpose", "worker").await.text(), "no agent type named");
}
