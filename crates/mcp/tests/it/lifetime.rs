use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use toolyard_core::{EnvPolicy, ToolSource};
use toolyard_mcp::ServerState;

use crate::support::*;

fn bash(script: &str) -> Value {
    json!({"command": "bash", "args": ["-c", script]})
}

async fn process_id(file: &Path) -> String {
    eventually(|| fs::read_to_string(file).is_ok_and(|text| text.ends_with('\n'))).await;
    fs::read_to_string(file).unwrap().trim().to_owned()
}

fn is_running(id: &str) -> bool {
    let is_zombie =
        fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| stat.contains(") Z "));
    let probe = Command::new("bash").args(["-c", "kill -0 $0", id]).stderr(Stdio::null()).status();
    !is_zombie && probe.unwrap().success()
}

#[tokio::test]
async fn a_death_fails_the_call_which_is_not_replayed_and_the_next_call_restarts() {
    let script = Script::with_tools(json!([tool("crash"), tool("echo")]), |params| {
        if params["name"] == "crash" { Act::HangUp } else { Act::Answer(text("ok")) }
    })
    .await;
    let (client, session) = connected(&script.entry).await;
    let revision = client.revision();
    let crashed = call(&session, "mcp__srv__crash", json!({})).await;
    assert!(crashed.text().contains("was not repeated"), "{crashed:?}");
    assert_eq!(call(&session, "mcp__srv__echo", json!({})).await.text(), "ok");
    assert_eq!([script.seen("initialize").len(), script.seen("tools/call").len()], [2, 2]);
    assert_eq!(client.revision(), revision);
}

#[tokio::test]
async fn a_server_that_exits_on_the_newer_protocol_gets_the_older() {
    let script = Script::new(|method, _| match method {
        "server/discover" => Act::HangUp,
        "tools/list" => Act::Answer(json!({"tools": [tool("t")]})),
        _ => Act::Usual,
    })
    .await;
    let (client, _) = connected(&script.entry).await;
    assert_eq!(client.status()[0].state.to_string(), "is connected, with protocol 2025-11-25");
}

#[tokio::test]
async fn slow_and_broken_servers_hold_up_nobody_and_shutdown_leaves_no_child() {
    let folder = tempfile::tempdir().unwrap();
    let good = Script::with_tools(json!([tool("t")]), |_| Act::Answer(text("ok"))).await;
    let asleep = bash("trap '' TERM; sleep 600 & echo $! > child; wait");
    let servers =
        json!({"asleep": asleep, "broken": bash("echo NO-KEY >&2; exit 3"), "good": good.entry});
    let client =
        client(servers).cwd(folder.path()).connect_timeout(Duration::from_secs(600)).connect();
    client.settled_for("mcp__good__t").await;
    client.settled_for("mcp__broken__t").await;
    assert_eq!(
        call(&session(unrestricted(), &client), "mcp__good__t", json!({})).await.text(),
        "ok"
    );
    let status = client.status();
    assert_eq!(status[0].state, ServerState::Connecting);
    assert!(
        status[1].state.to_string().ends_with("(exit status: 3); its stderr ends: NO-KEY"),
        "{status:?}"
    );

    let child = process_id(&folder.path().join("child")).await;
    assert!(is_running(&child));
    client.shutdown().await;
    assert!(!is_running(&child));
}

#[tokio::test]
async fn a_silent_server_is_given_up() {
    let client = client(json!({"srv": bash("sleep 600")}))
        .connect_timeout(Duration::from_millis(50))
        .connect();
    client.settled().await;
    assert_eq!(
        client.status()[0].state.to_string(),
        "is not running: it did not answer within 50ms"
    );
}

#[tokio::test]
async fn a_server_gets_its_own_variables_and_ends_when_the_client_is_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let mut entry = bash(r#"echo "$OWN $FIXED [$HOME]" > seen; echo $$ > id; exec sleep 600"#);
    entry["env"] = json!({"OWN": "${TOOLYARD_UNSET:-own}"});
    let policy = EnvPolicy::only(["PATH"]).set("FIXED", "fixed");
    let client = client(json!({"srv": entry})).cwd(folder.path()).env_policy(policy).connect();
    let id = process_id(&folder.path().join("id")).await;
    assert_eq!(fs::read_to_string(folder.path().join("seen")).unwrap(), "own fixed []\n");
    drop(client);
    eventually(|| !is_running(&id)).await;
}
