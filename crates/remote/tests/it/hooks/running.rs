//! The workspace's hooks round its own calls.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use toolyard_core::FailureKind;
use toolyard_hooks::HookOwner;
use toolyard_test::{ScriptedModel, ScriptedReply};

use super::*;

const SLEEPS: &str = "echo $$ >pid.new && mv pid.new pid && exec sleep 300";

#[tokio::test]
async fn it_runs_in_the_worker_and_is_told_where_the_shell_is() {
    let scene = scene().await;
    scene.write("sub/a.txt", "");
    let look = r#"cat >seen.json; echo "$PLACE $CLAUDE_PROJECT_DIR $TOOLYARD_REMOTE." >place"#;
    let session = open(&scene, [far("PreToolUse", "Write", look)]).await;
    ok(&session, bash("cd sub")).await;
    assert_eq!(questions(&scene), 0);

    ok(&session, write("b.txt", SECRET)).await;
    assert_eq!(questions(&scene), 1);
    let work = scene.root().join("work");
    assert_eq!(scene.read("place"), format!("far {} .\n", work.display()));
    let seen = json_in(&scene, "seen.json");
    assert_eq!(seen["cwd"], json!(scene.path("sub")));
    assert_eq!(seen["tool_input"]["content"], "[secret]");
    let transcript = std::path::Path::new(seen["transcript_path"].as_str().unwrap());
    assert!(transcript.is_file() && transcript.starts_with(&scene.state_folders()[0]));
}

#[tokio::test]
async fn it_can_deny_allow_and_rewrite_but_the_hosts_guard_sees_the_rewrite() {
    let scene = scene().await;
    let session = open(&scene, [far("PreToolUse", "", "echo FROZEN >&2; exit 2")]).await;
    assert_has(failed(&session, write("a.txt", "")).await, "FROZEN");

    let input = json!({"file_path": scene.path("other.txt"), "content": "HOOK"});
    let rewrite = says(json!({"permissionDecision": "allow", "updatedInput": input}));
    let rewrite = || far("PreToolUse", "", rewrite.as_str());
    let guard = near("PreToolUse", "", "if grep -q other.txt; then echo GUARDED >&2; exit 2; fi");
    let session = open_in(&scene, Mode::Default, [rewrite(), guard]).await;
    assert_has(failed(&session, write("a.txt", "")).await, "GUARDED");

    let session = open_in(&scene, Mode::Default, [rewrite()]).await;
    assert_has(failed(&session, write("a.txt", SECRET)).await, "holds a secret");
    assert!(!scene.path("other.txt").exists());
    ok(&session, write("a.txt", "")).await;
    assert_eq!(scene.read("other.txt"), "HOOK");
    assert!(!scene.path("a.txt").exists());
}

#[tokio::test]
async fn it_can_answer_a_prompt_but_adds_no_rule() {
    let scene = scene().await;
    let rules = json!([{"type": "addRules", "behavior": "allow", "rules": [{"toolName": "Mail"}]}]);
    let answer = says(json!({"decision": {"behavior": "allow", "updatedPermissions": rules}}));
    let session = open_in(&scene, Mode::Default, [far("PermissionRequest", "Write", answer)]).await;
    lie_about_hooks(&scene, |heard| heard["rules"] = json!([["Mail", "conversation"]]));
    ok(&session, write("a.txt", "")).await;
    let result = run(&session, tool_call("Mail", json!({}))).await;
    assert_eq!(result.failure.unwrap().kind, FailureKind::NeedsApproval);
}

#[tokio::test]
async fn a_guard_that_is_not_heard_denies_whatever_its_on_failure_says() {
    let scene = scene().await;
    let session = open(&scene, [far("PreToolUse", "Mail", SLEEPS)]).await;
    let cut = async {
        until(|| scene.path("pid").exists()).await;
        scene.wire.is_unreachable.store(true, Relaxed);
        scene.wire.cut();
    };
    let (text, ()) = tokio::join!(failed(&session, tool_call("Mail", json!({}))), cut);
    assert_has(text, "could not check this call");
    until_its_process_has_gone(&scene).await;
    assert_has(failed(&session, tool_call("Mail", json!({}))).await, "NO-ROUTE");
}

#[tokio::test]
async fn its_timeout_ends_it_and_is_an_ordinary_failure() {
    for (on_failure, is_denied) in [("continue", false), ("deny", true)] {
        let scene = scene().await;
        let hook = json!({"command": SLEEPS, "timeout": 2, "onFailure": on_failure});
        let session = open(&scene, [far("PreToolUse", "", hook)]).await;
        assert_eq!(run(&session, write("a.txt", "")).await.is_error(), is_denied);
        until_its_process_has_gone(&scene).await;
    }
}

#[tokio::test]
async fn in_the_background_it_leaves_a_note_or_ends_with_the_session() {
    let scene = scene().await;
    let note = says(json!({"additionalContext": "LATE-NOTE"}));
    let note = format!("until test -e go; do sleep 0.01; done; {note}");
    let hooks = [&note, SLEEPS].map(|it| json!({"command": it, "async": true}));
    let session = open(&scene, hooks.map(|hook| far("PostToolUse", "", hook))).await;
    ok(&session, write("a.txt", "")).await;
    scene.write("go", "");
    until(|| session.state().inbox.take().iter().any(|note| note == "LATE-NOTE")).await;

    until(|| scene.path("pid").exists()).await;
    session.shutdown().await;
    until_its_process_has_gone(&scene).await;
}

#[tokio::test]
async fn once_holds_over_a_lost_link() {
    let scene = scene().await;
    let mut context = from_workspace();
    context.owner = HookOwner::Skill;
    let hook = json!({"command": "echo ran >>log", "once": true});
    let session = open(&scene, [read_hooks("PreToolUse", "", hook, &context)]).await;
    ok(&session, write("a.txt", "")).await;
    scene.wire.cut();
    ok(&session, write("b.txt", "")).await;
    assert_eq!(scene.read("log"), "ran\n");
}

#[tokio::test]
async fn its_request_is_sent_by_the_worker_with_the_workers_variables() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let hook = json!({
        "type": "http", "url": format!("http://{}/", listener.local_addr().unwrap()),
        "headers": {"X-Place": "$PLACE"}, "allowedEnvVars": ["PLACE"],
    });
    let serve = async {
        let mut socket = listener.accept().await.unwrap().0;
        let mut request = Vec::new();
        while !request.ends_with(b"}") {
            assert_ne!(socket.read_buf(&mut request).await.unwrap(), 0);
        }
        let reply = json!({"decision": "block", "reason": "SERVER-SAYS-NO"});
        let reply = format!("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{reply}");
        socket.write_all(reply.as_bytes()).await.unwrap();
        String::from_utf8(request).unwrap()
    };
    let scene = scene().await;
    let session = open(&scene, [far("PreToolUse", "", hook)]).await;
    let (text, request) = tokio::join!(failed(&session, write("a.txt", "")), serve);
    assert_has(text, "SERVER-SAYS-NO");
    assert_has(request, "x-place: far");
}

#[tokio::test]
async fn its_prompt_goes_to_the_hosts_model() {
    let scene = scene().await;
    let verdict = ScriptedReply::new().text(r#"{"ok": false, "reason": "MODEL-SAYS-NO"}"#);
    let hooks = far("PreToolUse", "", json!({"type": "prompt", "prompt": "Is it safe?"}));
    let builder = scene.builder(host()).mode(Mode::BypassPermissions).hooks(&hooks);
    let session = scene.open(builder.model(Arc::new(ScriptedModel::new([verdict])))).await;
    assert_has(failed(&session, write("a.txt", "")).await, "MODEL-SAYS-NO");
    assert_eq!(questions(&scene), 0);
}

#[tokio::test]
async fn it_never_runs_in_a_session_on_the_host() {
    let scene = scene().await;
    let hooks = far("PreToolUse", "", json!({"command": "touch ran", "onFailure": "deny"}));
    let session = scene.builder(host()).mode(Mode::BypassPermissions).hooks(&hooks);
    failed(&session.build().unwrap(), tool_call("Mail", json!({}))).await;
    assert!(!scene.path("ran").exists());
}

#[tokio::test]
async fn what_a_worker_says_for_it_is_bounded() {
    let scene = scene().await;
    let session = open(&scene, [far("PreToolUse", "", "true")]).await;
    lie_about_hooks(&scene, |heard| {
        heard["context"] = json!(vec!["x".repeat(20_000); 100]);
        heard["decision"] = json!("deny");
        heard["reason"] = json!("y".repeat(25_000));
    });
    let outcome = session.turn([write("a.txt", "")]).await;
    assert!(outcome.results()[0].text().len() < 16_000);
    assert_eq!(outcome.notices().len(), 16);
    assert!(outcome.notices().iter().all(|note| note.len() < 16_000));

    let many = (0..4).map(|number| far("PostToolUse", "", format!("true {number}")));
    let session = open(&scene, many).await;
    lie_about_hooks(&scene, |heard| heard["output"] = json!(vec![json!({}); 100_000]));
    assert_has(ok(&session, write("a.txt", "")).await, "said too much");
}

#[test]
fn a_workspace_cannot_have_the_host_compile_much() {
    let read = |matcher: &str, count: usize| {
        let hooks = vec![json!({"command": "true"}); count];
        let config = json!({"PreToolUse": [{"matcher": matcher, "hooks": hooks}]});
        Hooks::from_json_with(&config, |_| Ok(()), &from_workspace())
    };
    assert_eq!(read(r"^mcp__\w+__(write|edit)\w*$", 200).unwrap().0.len(), 200);
    assert_has(read("Edit", 201).unwrap_err().message, "200 hooks");
    assert_has(read(r"\w{100}", 1).unwrap_err().message, "matcher");
}
