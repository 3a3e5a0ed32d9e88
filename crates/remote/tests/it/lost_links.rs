//! A link that ends, or falls silent.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;
use toolyard_core::{
    Answer, BoxError, ChildKind, Forgotten, Mode, NoInput, PermissionRequest, Prompter,
    async_trait, build_tool,
};
use toolyard_dispatch::Runtime;

use crate::support::*;

#[tokio::test]
async fn a_pending_call_says_that_it_may_have_run_and_is_not_sent_again() {
    let scene = Scene::new().await;
    let session = scene.unrestricted().await;
    let running =
        failed(&session, bash("echo once >>log; echo $$ >pid.new; mv pid.new pid; exec sleep 300"));
    let cutting = async {
        until(|| scene.path("pid").exists()).await;
        scene.wire.cut();
    };
    assert_has(tokio::join!(running, cutting).0, "may have run");
    until_its_process_has_gone(&scene).await;
    assert_has(ok(&session, read("log")).await, "once");
    assert_eq!(scene.read("log"), "once\n");
}

#[tokio::test(start_paused = true)]
async fn both_sides_notice_a_silent_link_within_15_seconds() {
    let (stopped, was_stopped) = tokio::sync::watch::channel(None);
    let waits = build_tool("Wait", move |_: NoInput, cx| {
        let stopped = stopped.clone();
        async move {
            cx.cancellation().cancelled().await;
            Ok(stopped.send(Some(Instant::now())).is_ok())
        }
    });
    let scene = Scene::with_worker(|it| it.tool(waits.stopping_when_cancelled())).await;
    let session = scene.unrestricted().await;
    let silencing = async {
        // Heartbeats keep a quiet link alive until then.
        tokio::time::sleep(Duration::from_secs(60)).await;
        scene.wire.silence();
        Instant::now()
    };
    let (text, silenced) = tokio::join!(failed(&session, tool_call("Wait", json!({}))), silencing);
    assert_has(text, "may have run");
    let limit = Duration::from_secs(15);
    assert!(silenced.elapsed() > Duration::ZERO && silenced.elapsed() <= limit);
    tokio::time::sleep_until(silenced + limit).await;
    assert!(was_stopped.borrow().is_some_and(|at| at > silenced));
}

#[tokio::test(start_paused = true)]
async fn a_link_that_died_unnoticed_between_calls_costs_no_call() {
    let scene = Scene::new().await;
    scene.write("a.txt", "one\n");
    let session = scene.unrestricted().await;
    scene.wire.silence();
    assert_has(ok(&session, read("a.txt")).await, "one");
}

#[tokio::test]
async fn the_next_call_has_the_files_read_the_directory_and_the_checkpoints() {
    let scene = Scene::new().await;
    scene.write("sub/a.txt", "one\n");
    scene.write("b.txt", "one\n");
    let session = scene.unrestricted().await;
    let sub_agent = session.child("helper", ChildKind::Plain).build().unwrap();
    ok(&session, read("sub/a.txt")).await;
    ok(&session, edit("sub/a.txt", "one", "two")).await;
    ok(&session, bash("cd sub")).await;
    ok(&sub_agent, read("b.txt")).await;

    for text in ["three\n", "four\n"] {
        scene.wire.cut();
        ok(&sub_agent, write("b.txt", text)).await;
        ok(&session, write("sub/a.txt", text)).await;
        assert_eq!(ok(&session, bash("pwd")).await.trim(), scene.path("sub").to_str().unwrap());
    }
    assert_eq!(scene.wire.connections.load(Relaxed), 3);
    assert_eq!(session.undo_to(0).await.restored.len(), 2);
    assert_eq!((scene.read("sub/a.txt"), scene.read("b.txt")), ("one\n".into(), "one\n".into()));
}

#[tokio::test]
async fn a_change_whose_answer_was_lost_can_be_undone() {
    let scene = Scene::new().await;
    scene.write("a.txt", "one\n");
    let session = scene.unrestricted().await;
    ok(&session, read("a.txt")).await;
    let wire = scene.wire.clone();
    scene.wire.tamper(move |message| {
        if message["reply"]["answer"]["Ok"].get("ran").is_none() {
            return vec![message.to_string()];
        }
        wire.cut();
        Vec::new()
    });
    let lost = run(&session, edit("a.txt", "one", "two")).await;
    assert_has(lost.text(), "may have run");
    *scene.wire.tamper.lock().unwrap() = None;
    assert_eq!(scene.read("a.txt"), "two\n");
    assert_eq!(session.undo_to(lost.mark).await.restored, [scene.path("a.txt")]);
    assert_eq!(scene.read("a.txt"), "one\n");
}

#[tokio::test]
async fn lost_jobs_are_ended_and_reported() {
    let scene = Scene::new().await;
    let host = usual_tools(Runtime::builder()).mode(Mode::BypassPermissions);
    let session = scene.open(scene.builder(host)).await;
    let id = start_job(&scene, &session).await;
    scene.wire.cut();
    until_its_process_has_gone(&scene).await;

    let outcome =
        session.turn([bash("true"), tool_call("TaskOutput", json!({"task_id": id}))]).await;
    assert!(
        matches!(outcome.notices(), [it] if it.contains("were lost") && it.contains(&id)),
        "{outcome:?}"
    );
    assert_has(outcome.results()[1].text(), "link to the workspace was lost");
}

#[tokio::test]
async fn what_was_forgotten_while_the_link_was_down_is_shown_again() {
    let scene = Scene::new().await;
    scene.write("a.txt", &"CONTENT\n".repeat(100));
    let session = scene.unrestricted().await;
    ok(&session, read("a.txt")).await;
    scene.wire.cut();
    session.forget(&Forgotten::Everything);
    ok(&session, bash("true")).await;
    scene.wire.cut();
    assert_has(ok(&session, read("a.txt")).await, "CONTENT");
}

#[tokio::test]
async fn while_the_workspace_is_unreachable_calls_and_undos_say_so_and_later_ones_work() {
    let scene = Scene::new().await;
    let session = scene.unrestricted().await;
    ok(&session, write("a.txt", "one\n")).await;
    scene.wire.is_unreachable.store(true, Relaxed);
    scene.wire.cut();
    let text = failed(&session, write("b.txt", "")).await;
    assert!(text.contains("did not run") && text.contains("NO-ROUTE"), "{text}");
    assert_has(session.undo_to(0).await.remarks.join(""), "NO-ROUTE");

    scene.wire.is_unreachable.store(false, Relaxed);
    assert_eq!(session.undo_to(0).await.restored, [scene.path("a.txt")]);
}

#[tokio::test(start_paused = true)]
async fn a_turn_waits_only_once_for_a_workspace_that_does_not_answer() {
    let scene = Scene::new().await;
    let session = scene.unrestricted().await;
    let timeout = Duration::from_secs(30);
    *scene.wire.delay.lock().unwrap() = timeout;
    scene.wire.is_unreachable.store(true, Relaxed);
    scene.wire.cut();
    let started = Instant::now();
    for result in session.turn([read("a"), read("b"), write("c", "")]).await.results() {
        assert_has(result.text(), "NO-ROUTE");
    }
    assert!(started.elapsed() < 2 * timeout);

    *scene.wire.delay.lock().unwrap() = Duration::ZERO;
    scene.wire.is_unreachable.store(false, Relaxed);
    tokio::time::sleep(Duration::from_secs(2)).await;
    ok(&session, write("c", "")).await;
}

struct CutsThenAllows(std::sync::Arc<Wire>);

#[async_trait]
impl Prompter for CutsThenAllows {
    async fn ask(&self, _: PermissionRequest) -> Result<Answer, BoxError> {
        self.0.cut();
        // Time enough for the host to see the link end.
        tokio::time::sleep(Duration::from_secs(1)).await;
        Ok(Answer::allow())
    }
}

#[tokio::test(start_paused = true)]
async fn a_link_lost_during_a_prompt_keeps_the_approval_only_for_the_same_change() {
    let scene = Scene::new().await;
    scene.write("a.txt", "one\n");
    let session = scene.builder(Runtime::builder()).prompter(CutsThenAllows(scene.wire.clone()));
    let session = scene.open(session).await;
    ok(&session, read("a.txt")).await;
    ok(&session, edit("a.txt", "one", "two")).await;
    assert_eq!(scene.read("a.txt"), "two\n");

    std::os::unix::fs::symlink("one.txt", scene.path("link")).unwrap();
    let relinking = async {
        until(|| scene.wire.sent("\"link\"") > 0).await;
        tokio::time::sleep(Duration::from_millis(500)).await;
        std::fs::remove_file(scene.path("link")).unwrap();
        std::os::unix::fs::symlink("other.txt", scene.path("link")).unwrap();
    };
    assert_has(tokio::join!(failed(&session, write("link", "new\n")), relinking).0, "did not run");
    assert!(!scene.path("one.txt").exists() && !scene.path("other.txt").exists());
}

#[tokio::test]
async fn many_sessions_share_one_new_link() {
    let scene = Scene::new().await;
    let mut sessions = Vec::new();
    for _ in 0..8 {
        sessions.push(scene.unrestricted().await);
    }
    scene.wire.cut();
    futures_util::future::join_all(sessions.iter().map(|session| ok(session, bash("true")))).await;
    assert_eq!(scene.wire.connections.load(Relaxed), 2);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_cancelled_while_it_reconnects_leaves_one_mirror() {
    let scene = Scene::new().await;
    let session = scene.unrestricted().await;
    ok(&session, write("a.txt", "one\n")).await;
    *scene.wire.delay.lock().unwrap() = Duration::from_secs(1);
    scene.wire.cut();
    tokio::select! {
        result = run(&session, read("a.txt")) => panic!("{result:?}"),
        () = until(|| scene.wire.sent("\"is_reconnect\":true") > 0) => {}
    }
    ok(&session, write("b.txt", "one\n")).await;
    assert_eq!(scene.wire.sent("\"is_reconnect\":true"), 1);
    assert_eq!(session.undo_to(0).await.restored.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_session_that_ends_while_it_reconnects_is_closed_there() {
    let scene = Scene::new().await;
    let session = scene.unrestricted().await;
    *scene.wire.delay.lock().unwrap() = Duration::from_secs(1);
    scene.wire.cut();
    tokio::time::sleep(Duration::from_secs(1)).await;
    let ending = async {
        until(|| scene.wire.sent("\"is_reconnect\":true") > 0).await;
        session.shutdown().await;
    };
    tokio::join!(session.mark_before("a-call"), ending);
    until(|| scene.state_folders().is_empty()).await;
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_ends_late_does_not_replace_newer_checkpoints() {
    let scene = Scene::new().await;
    let session = scene.unrestricted().await;
    ok(&session, write("a.txt", "one\n")).await;
    // The first worker goes on hearing heartbeats, as if it had been suspended.
    let first = scene.wire.keep_worker_waiting();
    ok(&session, write("b.txt", "one\n")).await;
    first.cancel();
    tokio::time::sleep(Duration::from_secs(60)).await;
    let second = scene.wire.keep_worker_waiting();
    ok(&session, read("a.txt")).await;
    assert_eq!(session.undo_to(0).await.restored.len(), 2);
    second.cancel();
}

#[tokio::test(start_paused = true)]
async fn progress_does_not_pile_up_on_a_link_that_takes_all_at_once() {
    let chatty = build_tool("Chatty", |_: NoInput, cx| async move {
        for round in ["FIRST", "SECOND"] {
            for _ in 0..1000 {
                cx.progress(round.repeat(1000));
                tokio::task::yield_now().await;
            }
            tokio::time::sleep(Duration::from_secs(10)).await;
        }
        Ok("done")
    });
    let scene = Scene::with_worker(|it| it.tool(chatty)).await;
    let session = scene.unrestricted().await;
    *scene.wire.delay.lock().unwrap() = Duration::from_secs(1);
    ok(&session, tool_call("Chatty", json!({}))).await;
    let sent = scene.wire.to_host.lock().unwrap().concat();
    assert!(sent.contains("SECOND") && sent.len() < 1 << 20, "{}", sent.len());
}
