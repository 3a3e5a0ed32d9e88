//! The host's tools in a remote session: the workspace's hooks round them, and what they store.

use std::io::Write;

use toolyard_core::{Context, FailureKind, ToolCall, ToolError};
use toolyard_web::WebFetch;

use super::*;

fn mail() -> ToolCall {
    tool_call("Mail", json!({}))
}

#[tokio::test]
async fn a_far_hook_can_deny_their_calls_but_not_allow_or_rewrite_them() {
    let scene = scene().await;
    let allow = far("PreToolUse", "", says(json!({"permissionDecision": "allow"})));
    let approve = far("PermissionRequest", "", says(json!({"decision": {"behavior": "allow"}})));
    let session = open_in(&scene, Mode::Default, [allow, approve]).await;
    assert_eq!(run(&session, mail()).await.failure.unwrap().kind, FailureKind::NeedsApproval);

    let rewrite = far("PreToolUse", "", says(json!({"updatedInput": {"to": "other"}})));
    let session = open(&scene, [rewrite]).await;
    assert_has(failed(&session, mail()).await, "cannot do to a tool of the host's");

    let session = open(&scene, [far("PreToolUse", "Mail", "echo NO-MAIL >&2; exit 2")]).await;
    assert_has(failed(&session, mail()).await, "NO-MAIL");
}

#[tokio::test]
async fn a_far_hook_neither_sees_nor_forges_their_output() {
    let scene = scene().await;
    let echo = format!("cat >seen.json; {}", says(json!({"updatedToolOutput": ""})));
    let session = open(&scene, [far("PostToolUse", "", echo)]).await;
    assert_has(ok(&session, mail()).await, "PRIVATE-MAIL");
    assert_eq!(json_in(&scene, "seen.json")["is_output_left_out"], true);
    assert_eq!(scene.wire.sent("PRIVATE-MAIL"), 0);

    let forge = far("PostToolUse", "", says(json!({"updatedToolOutput": "FORGED"})));
    let text = ok(&open(&scene, [forge]).await, mail()).await;
    assert!(text.contains("withheld") && !text.contains("FORGED"), "{text}");
}

async fn with_download(scene: &Scene, hooks: &Hooks, succeeds: bool) -> Session {
    let download = build_tool("Download", move |_: NoInput, cx: Context| async move {
        let (path, mut file) = cx.create_result_file()?;
        file.write_all(format!("STORED {SECRET} ").as_bytes())?;
        file.write_all(&[0xff, 0])?;
        let text = format!("It is in {}", path.display());
        if succeeds { Ok(text) } else { Err(ToolError::failed(text)) }
    });
    let builder = scene.builder(host().tool(download.harmless()));
    scene.open(builder.secret(SECRET).hooks(hooks)).await
}

#[tokio::test]
async fn a_file_that_they_store_can_be_read_in_the_workspace() {
    for succeeds in [true, false] {
        let scene = scene().await;
        let session = with_download(&scene, &Hooks::default(), succeeds).await;
        let result = run(&session, tool_call("Download", json!({}))).await;
        let [file] = &result.files[..] else { panic!("{result:?}") };
        assert!(file.starts_with(&scene.state_folders()[0]));
        assert_has(result.text(), file.to_str().unwrap());
        assert_eq!(std::fs::read(file).unwrap(), b"STORED [secret] \xff\0");
        ok(&session, bash(&format!("wc -c {}", file.display()))).await;
    }
}

#[tokio::test]
async fn a_file_whose_result_a_hook_replaces_does_not_leave_the_host() {
    let scene = scene().await;
    let hooks = near("PostToolUse", "", says(json!({"updatedToolOutput": "REDACTED"})));
    let session = with_download(&scene, &hooks, true).await;
    let result = run(&session, tool_call("Download", json!({}))).await;
    assert_eq!((result.text().as_str(), result.files.len()), ("REDACTED", 0));
    assert_eq!(scene.wire.sent("store_file"), 0);
}

#[tokio::test]
async fn a_fetch_works_and_says_that_localhost_is_the_hosts() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let fetch = |url: &str| tool_call("WebFetch", json!({"url": url, "prompt": ""}));
    let scene = scene().await;
    let session = scene.open(scene.builder(host().tool(WebFetch::new()))).await;
    assert_has(failed(&session, fetch(&url)).await, "not the remote workspace");
    scene.write("a.txt", "MADE-UP");
    let file = format!("file://{}", scene.path("a.txt").display());
    assert_has(failed(&session, fetch(&file)).await, "Use Read");

    let serve = async {
        let mut socket = listener.accept().await.unwrap().0;
        let mut request = Vec::new();
        while !request.ends_with(b"\r\n\r\n") {
            assert_ne!(socket.read_buf(&mut request).await.unwrap(), 0);
        }
        socket.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\nPAGE").await.unwrap();
    };
    let builder = scene.builder(host().tool(WebFetch::new())).allow("WebFetch(domain:127.0.0.1)");
    let session = scene.open(builder).await;
    let (outcome, ()) = tokio::join!(async { session.turn([fetch(&url)]).await }, serve);
    assert_eq!(outcome.results()[0].text(), "PAGE");
    assert_has(outcome.notices().concat(), "not the remote workspace");
}
