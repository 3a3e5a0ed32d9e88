//! Calls in a workspace do what they do locally.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use serde_json::{Value, json};
use toolyard_core::{
    Block, Budget, ChildKind, ContextChange, Dialect, FailureKind, Forgotten, Mode, NoInput, Reply,
    ToolError, ToolExt, build_tool,
};
use toolyard_dispatch::registry::Gate;
use toolyard_dispatch::{EventKind, Runtime, Session, event_channel};
use toolyard_remote::Error;

use crate::support::*;

fn names(session: &Session) -> Vec<String> {
    session.pool().tools().iter().map(|entry| entry.name().to_owned()).collect()
}

#[tokio::test]
async fn the_model_is_offered_the_same_definitions_as_locally() {
    let scene = Scene::new().await;
    let remote = scene.unrestricted().await;
    let local = usual_tools(Runtime::builder()).build().unwrap().session(scene.path("")).unwrap();
    for dialect in [Dialect::Anthropic, Dialect::OpenAiResponses] {
        assert_eq!(remote.definitions(dialect), local.definitions(dialect));
    }
    assert_eq!(remote.system_prompt(), local.system_prompt());
    assert!(remote.is_remote() && !local.is_remote());
}

#[tokio::test]
async fn results_are_the_same_as_locally() {
    let scene = Scene::new().await;
    let local = usual_tools(Runtime::builder()).mode(Mode::BypassPermissions).build().unwrap();
    let mut outcomes = Vec::new();
    for session in [local.session(scene.path("")).unwrap(), scene.unrestricted().await] {
        scene.write("a.txt", "one\r\ntwo\r\n");
        let calls = [
            edit("a.txt", "nine", "ten"),
            read("a.txt"),
            edit("a.txt", "one", "1"),
            read("missing.txt"),
            tool_call("Grep", json!({"pattern": "two", "output_mode": "content"})),
            tool_call("Read", json!({"path": 7})),
            bash("cat a.txt; exit 3"),
        ];
        let results = session.turn(calls).await.into_results();
        let seen = |result: &toolyard_core::CallResult| {
            let kind = result.failure.as_ref().map(|failure| failure.kind);
            (
                result.text(),
                result.data.clone(),
                result.rendered.clone(),
                kind,
                result.changed.clone(),
            )
        };
        outcomes.push(Vec::from_iter(results.iter().map(seen)));
        assert_eq!(scene.read("a.txt"), "1\r\ntwo\r\n");
    }
    assert_eq!(outcomes[0], outcomes[1]);
}

#[tokio::test]
async fn an_edit_sees_the_read_before_it_and_a_read_the_edit() {
    let scene = Scene::new().await;
    scene.write("a.txt", "one\n");
    scene.write("b.txt", "b\n");
    let session = scene.unrestricted().await;
    let calls = [
        read("b.txt"),
        read("a.txt"),
        write("a.txt", "two\n"),
        bash("ln -s a.txt c.txt"),
        read("c.txt"),
    ];
    let results = session.turn(calls).await.into_results();
    assert!(results.iter().all(|result| !result.is_error()), "{results:#?}");
    assert_has(results[4].text(), "two");
}

#[tokio::test]
async fn a_strangers_tool_keeps_its_progress_media_data_and_follow_ups() {
    let picture = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}});
    let block = Block::Other(picture);
    let shown = block.clone();
    let survey = build_tool("Survey", move |input: Value, cx| {
        let shown = shown.clone();
        async move {
            cx.progress("HALF-WAY");
            if input["fails"] == true {
                return Err(ToolError::failed("BROKEN").with_media([shown]).with_data(json!(7)));
            }
            Ok(Reply::new(json!({"n": 1})).with_blocks(vec![shown]).with_follow_up("AFTERWARDS"))
        }
    });
    let scene =
        Scene::with_worker(|it| it.tool(survey.with_schema(json!({"type": "object"})))).await;
    let session = scene.unrestricted().await;

    let (sink, mut events) = event_channel();
    let outcome = session.turn([tool_call("Survey", json!({}))]).events(sink).await;
    assert_eq!(outcome.results()[0].content, std::slice::from_ref(&block));
    assert_eq!(outcome.results()[0].data, json!({"n": 1}));
    assert_eq!(outcome.notices(), ["AFTERWARDS"]);
    let mut kinds = std::iter::from_fn(|| events.try_recv()).map(|event| event.kind);
    assert!(kinds.any(|kind| matches!(kind, EventKind::Progress(it) if it.text == "HALF-WAY")));

    let failure = run(&session, tool_call("Survey", json!({"fails": true}))).await;
    assert_eq!((failure.content, failure.data), (vec![Block::text("BROKEN"), block], json!(7)));
}

#[tokio::test]
async fn a_panic_in_a_far_tool_costs_only_its_call() {
    let crash = build_tool("Crash", |_: NoInput, _| async { Ok(()) });
    let crash = crash.accesses(|_| panic!("in prepare"));
    let scene = Scene::with_worker(|it| it.tool(crash)).await;
    let session = scene.unrestricted().await;
    assert_has(failed(&session, tool_call("Crash", json!({}))).await, "crashed");
    assert_eq!(ok(&session, bash("echo alive")).await.trim(), "alive");
}

#[tokio::test]
async fn a_cancelled_command_is_ended_and_shows_what_it_had_printed() {
    let scene = Scene::new().await;
    let session = scene.unrestricted().await;
    let running =
        run(&session, bash("echo SO-FAR; echo $$ >pid.new; mv pid.new pid; exec sleep 300"));
    let cancelling = async {
        until(|| scene.path("pid").exists()).await;
        session.cancel_turns();
    };
    let (result, ()) = tokio::join!(running, cancelling);
    assert_eq!(result.failure.as_ref().unwrap().kind, FailureKind::Cancelled);
    assert_has(result.text(), "SO-FAR");
    assert_eq!(result.text().matches("the user cancelled it").count(), 1, "{}", result.text());
    until_its_process_has_gone(&scene).await;
}

#[tokio::test]
async fn dropping_a_turn_ends_its_command() {
    let scene = Scene::new().await;
    let session = scene.unrestricted().await;
    tokio::select! {
        _ = run(&session, bash("echo $$ >pid.new; mv pid.new pid; exec sleep 300")) => panic!("it ended"),
        () = until(|| scene.path("pid").exists()) => {}
    }
    until_its_process_has_gone(&scene).await;
}

#[tokio::test(start_paused = true)]
async fn the_host_keeps_the_time_and_a_tool_can_renew_it() {
    let slow = build_tool("Slow", |input: Value, cx| async move {
        for _ in 0..5 {
            tokio::time::sleep(Duration::from_secs(20)).await;
            if input["renews"] == true {
                cx.renew_timeout(Duration::from_secs(3600));
            }
        }
        Ok("done")
    });
    let slow = slow.with_schema(json!({"type": "object"})).with_timeout(Duration::from_secs(30));
    let scene = Scene::with_worker(|it| it.tool(slow)).await;
    let session = scene.unrestricted().await;
    let late = run(&session, tool_call("Slow", json!({}))).await;
    assert_eq!(late.failure.unwrap().kind, FailureKind::TimedOut);
    assert_eq!(ok(&session, tool_call("Slow", json!({"renews": true}))).await, "done");
}

#[tokio::test]
async fn a_long_result_of_either_side_is_stored_where_the_far_tools_can_read_it() {
    let flood = |name| {
        let lines = |_: NoInput, _| async {
            Ok((0..20_000).map(|n| format!("ROW-{n}\n")).collect::<String>())
        };
        build_tool(name, lines).harmless()
    };
    let scene = Scene::with_worker(|it| it.tool(flood("FarFlood"))).await;
    let budget = Budget::new();
    let session = scene.builder(Runtime::builder().tool(flood("NearFlood"))).budget(budget.clone());
    let session = scene.open(session).await;
    for tool in ["FarFlood", "NearFlood"] {
        let result = run(&session, tool_call(tool, json!({}))).await;
        let [file] = result.files.as_slice() else { panic!("{result:?}") };
        assert!(file.starts_with(&scene.state_folders()[0]), "{}", file.display());
        let middle = tool_call("Read", json!({"file_path": file, "offset": 10_000, "limit": 5}));
        assert_has(ok(&session, middle).await, "ROW-10001");
    }
    assert!(budget.stored_bytes_spent() > 2 * 180_000);
    assert!(!session.state().state_dir.path().exists());
}

#[tokio::test]
async fn the_budget_of_stored_output_holds_in_the_workspace() {
    let scene = Scene::new().await;
    let builder = scene.builder(Runtime::builder()).mode(Mode::BypassPermissions);
    let session = scene.open(builder.budget(Budget::new().with_stored_bytes(1_000))).await;
    run(&session, bash("seq 200000")).await;
    assert_has(failed(&session, bash("true")).await, "budget of stored output");
}

#[tokio::test]
async fn the_hosts_wrappers_gates_and_omissions_apply_to_the_workers_tools() {
    let extra = |name| build_tool(name, |_: NoInput, _| async { Ok("") });
    let scene = Scene::with_worker(|it| {
        it.gated_tool(extra("Opened"), Gate::flag("one"))
            .gated_tool(extra("Closed"), Gate::flag("two"))
    })
    .await;
    let host = Runtime::builder()
        .tools(toolyard_fs::tools())
        .gated_tool(toolyard_shell::Bash::new(), Gate::flag("shell"))
        .enable("one")
        .without_tool("Write")
        .wrap_tool("Read", |tool| {
            tool.renamed("view")
                .around_call(|call, _| async { Ok(call.run().await?.with_added_text("SEEN")) })
        });
    let session = scene.open(scene.builder(host)).await;
    let names = names(&session);
    for (name, is_offered) in
        [("Opened", true), ("Closed", false), ("Bash", false), ("Write", false), ("Grep", true)]
    {
        assert_eq!(names.contains(&name.to_owned()), is_offered, "{name} among {names:?}");
    }
    scene.write("a.txt", "one\n");
    let text = ok(&session, tool_call("view", json!({"file_path": "a.txt"}))).await;
    assert!(text.contains("one") && text.contains("SEEN"), "{text}");
    assert_eq!(scene.wire.sent(r#""run":"#), 1);
}

#[tokio::test]
async fn one_runtime_serves_two_workspaces_and_one_worker_two_sessions() {
    let (one, two) = (Scene::new().await, Scene::new().await);
    one.write("a.txt", "ONE\n");
    two.write("a.txt", "TWO\n");
    let runtime = Runtime::builder().mode(Mode::AcceptEdits).build().unwrap();
    let first = one.open(runtime.session_builder(one.path(""))).await;
    let beside_it = one.open(runtime.session_builder(one.path(""))).await;
    let second = two.open(runtime.session_builder(two.path(""))).await;

    let (in_one, in_two) = tokio::join!(ok(&first, read("a.txt")), ok(&second, read("a.txt")));
    assert!(in_one.contains("ONE") && in_two.contains("TWO"));
    assert_has(failed(&beside_it, write("a.txt", "x")).await, "not been read");
    first.shutdown().await;
    ok(&beside_it, read("a.txt")).await;
    assert_eq!(one.wire.connections.load(std::sync::atomic::Ordering::Relaxed), 1);
}

#[tokio::test]
async fn a_sub_agent_stays_in_the_workspace_with_state_of_its_own() {
    let scene = Scene::new().await;
    scene.write("a.txt", "one\n");
    let session = scene.unrestricted().await;
    ok(&session, read("a.txt")).await;
    let plain = session.child("plain", ChildKind::Plain).build().unwrap();
    let fork = session.child("fork", ChildKind::Fork).build().unwrap();
    let reader = session.child("reader", ChildKind::Plain).read_only().build().unwrap();

    assert_has(failed(&plain, write("a.txt", "two\n")).await, "not been read");
    assert_has(failed(&reader, write("b.txt", "")).await, "read-only");
    ok(&fork, write("a.txt", "two\n")).await;
    assert_eq!(session.undo_to(0).await.restored, [scene.path("a.txt")]);
    assert_eq!(scene.read("a.txt"), "one\n");
}

#[tokio::test]
async fn what_the_model_has_forgotten_is_shown_again() {
    let scene = Scene::new().await;
    scene.write("a.txt", &"CONTENT\n".repeat(100));
    let session = scene.unrestricted().await;
    ok(&session, read("a.txt")).await;
    assert!(!ok(&session, read("a.txt")).await.contains("CONTENT"));
    session.forget(&Forgotten::Everything);
    assert_has(ok(&session, read("a.txt")).await, "CONTENT");
}

#[tokio::test]
async fn a_far_tool_can_move_the_session() {
    let enter = build_tool("Enter", |_: NoInput, cx| async move {
        Ok(Reply::new("").with_change(ContextChange::WorkingDirectory(cx.cwd().join("sub"))))
    });
    let scene = Scene::with_worker(|it| it.tool(enter)).await;
    scene.write("sub/a.txt", "INNER\n");
    let session = scene.unrestricted().await;
    let results = session.turn([tool_call("Enter", json!({})), read("a.txt")]).await.into_results();
    assert_has(results[1].text(), "INNER");
    assert_eq!(session.directories().cwd, scene.path("sub"));
}

#[tokio::test]
async fn folders_are_looked_up_by_the_worker() {
    let scene = Scene::new().await;
    let runtime = Runtime::builder().build().unwrap();
    std::os::unix::fs::symlink(scene.path(""), scene.root().join("home/link")).unwrap();
    let session = scene.open(runtime.session_builder("~/link")).await;
    assert_eq!(session.directories().cwd, scene.root().join("work"));
    assert_eq!(session.state().home, Some(scene.root().join("home")));

    let error =
        scene.workspace.open(runtime.session_builder(scene.path("gone"))).await.unwrap_err();
    assert!(matches!(error, Error::Refused { .. }));
    assert_has(error.to_string(), "gone as a working directory");
    assert_eq!(scene.state_folders().len(), 1);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn paths_that_are_not_unicode_cross_the_link() {
    let scene = Scene::new().await;
    let odd = scene.path(OsStr::from_bytes(b"caf\xe9"));
    scene.write(odd.join("a.txt"), "one\n");
    std::os::unix::fs::symlink(&odd, scene.path("cafe")).unwrap();
    let session = scene.unrestricted().await;
    ok(&session, read("cafe/a.txt")).await;
    assert_eq!(run(&session, edit("cafe/a.txt", "one", "two")).await.changed, [odd.join("a.txt")]);
    assert_eq!(session.undo_to(0).await.restored, [odd.join("a.txt")]);
}

#[tokio::test]
async fn a_large_file_crosses_the_link_only_as_its_change() {
    let scene = Scene::new().await;
    scene.write("big.txt", &format!("first\n{}", "filler\n".repeat(300_000)));
    let prompter = toolyard_test::RecordingPrompter::always(toolyard_core::Answer::allow());
    let session = scene.open(scene.builder(Runtime::builder()).prompter(prompter)).await;
    ok(&session, tool_call("Read", json!({"file_path": "big.txt", "limit": 1}))).await;
    scene.wire.to_host.lock().unwrap().clear();
    ok(&session, edit("big.txt", "first", "FIRST")).await;
    let bytes: usize = scene.wire.to_host.lock().unwrap().iter().map(String::len).sum();
    assert!(bytes < 20_000, "{bytes}");
}

#[tokio::test]
async fn a_result_too_large_for_the_link_costs_only_its_call() {
    let huge = build_tool("Huge", |_: NoInput, _| async { Ok(vec![0; 3_000_000]) });
    let scene = Scene::with_worker(|it| it.tool(huge)).await;
    let session = scene.unrestricted().await;
    assert_has(
        failed(&session, tool_call("Huge", json!({}))).await,
        "The call ran, but its result",
    );
    ok(&session, bash("true")).await;
    assert_eq!(scene.wire.connections.load(std::sync::atomic::Ordering::Relaxed), 1);
}
