//! Stdio servers that are stuck, busy, or down at the start.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use toolyard_core::{Cancellation, ToolCall};
use toolyard_dispatch::Session;
use toolyard_mcp::{HttpOptions, ServerState};

use crate::support::*;

/// It does one thing at a time, notes its starts and its calls in `log`, and starts only if there
/// is no file `broken`. A call of `work` lasts until there is a file `done`.
const SERVER: &str = r#"
echo start >> log
[[ -e broken ]] && exit 1
while read -r line; do
  [[ $line =~ \"id\":([0-9]+) ]] || continue
  id=${BASH_REMATCH[1]}
  case $line in
    *'"server/discover"'*) reply=$DISCOVERY ;;
    *'"initialize"'*) reply='"result":{"protocolVersion":"2025-11-25","capabilities":{},"serverInfo":{"name":"s","version":"1"}}' ;;
    *'"tools/list"'*) reply='"result":{"tools":[{"name":"work"},{"name":"quick"},{"name":"crash"}]}' ;;
    *'"work"'*) echo work >> log; until [[ -e done ]]; do sleep 0.05; done; reply='"result":{"content":[{"type":"text","text":"worked"}]}' ;;
    *'"crash"'*) read -r line; exit 1 ;;
    *'"quick"'*) reply='"result":{"content":[{"type":"text","text":"ok"}]}' ;;
    *) continue ;;
  esac
  echo "{\"jsonrpc\":\"2.0\",\"id\":$id,$reply}"
done
"#;
const OLD: &str = r#""error":{"code":-32601,"message":"No"}"#;
const NEW: &str = r#""result":{"resultType":"complete","supportedVersions":["2026-07-28"],"capabilities":{},"ttlMs":0,"cacheScope":"private"}"#;

struct Place(tempfile::TempDir);

impl Place {
    fn new() -> Self {
        let place = Self(tempfile::tempdir().unwrap());
        fs::write(place.0.path().join("server"), SERVER).unwrap();
        place
    }

    fn entry(&self, discovery: &str) -> Value {
        let env = json!({"DISCOVERY": discovery});
        json!({"command": "bash", "args": ["server"], "cwd": self.0.path(), "env": env})
    }

    fn touch(&self, name: &str) {
        fs::write(self.0.path().join(name), "").unwrap();
    }

    fn log(&self) -> String {
        fs::read_to_string(self.0.path().join("log")).unwrap_or_default().replace('\n', " ")
    }
}

async fn said(session: &Session, tool: &str) -> String {
    call(session, tool, json!({})).await.text()
}

/// Starts a call of `tool`, and cancels it when `is_due` says so.
async fn give_up(session: &Session, tool: &str, is_due: impl Future<Output = ()>) {
    let stop = Cancellation::new();
    let turn = session.turn([ToolCall::new("a", tool, json!({}))]).cancellation(stop.clone());
    let (outcome, ()) = tokio::join!(turn.into_future(), async {
        is_due.await;
        stop.cancel();
    });
    assert!(outcome.results()[0].is_error());
}

/// Longer than a server that has no excuse may be silent.
async fn long_silence() {
    tokio::time::sleep(Duration::from_secs(7)).await;
}

#[tokio::test]
async fn a_stuck_server_is_replaced_and_its_call_is_not_repeated() {
    let replace = async |discovery, version: &str| {
        let place = Place::new();
        let mut entry = place.entry(discovery);
        entry["timeout"] = 1000.into();
        let (client, session) = connected(&entry).await;
        assert!(client.status()[0].state.to_string().ends_with(version), "{client:?}");
        assert!(said(&session, "mcp__srv__work").await.contains("timed out"));
        let trying = async { while said(&session, "mcp__srv__quick").await != "ok" {} };
        tokio::time::timeout(PATIENCE, trying).await.unwrap();
        assert_eq!(place.log(), "start work start ");
    };
    tokio::join!(replace(OLD, "2025-11-25"), replace(NEW, "2026-07-28"));
}

#[tokio::test]
async fn a_crash_that_shows_only_at_the_next_line_fails_its_call() {
    let crash = async |discovery| {
        let place = Place::new();
        let (_client, session) = connected(&place.entry(discovery)).await;
        assert!(said(&session, "mcp__srv__crash").await.contains("stopped before it answered"));
    };
    tokio::join!(crash(OLD), crash(NEW));
}

#[tokio::test]
async fn a_model_is_told_once_that_a_server_which_it_used_has_started_afresh() {
    let place = Place::new();
    let (client, early) = connected(&place.entry(OLD)).await;
    let is_told = async |session: &Session| {
        let outcome = session.turn([ToolCall::new("a", "mcp__srv__quick", json!({}))]).await;
        format!("{outcome:?}").contains("has started afresh")
    };
    assert!(!is_told(&early).await);
    client.reconnect("srv").await.unwrap();
    assert!(is_told(&early).await);
    assert!(!is_told(&early).await);
    assert!(!is_told(&session(unrestricted(), &client)).await);
}

#[tokio::test]
async fn a_server_that_outlasts_its_call_is_left_alone_while_no_call_needs_it() {
    let place = Place::new();
    let mut entry = place.entry(OLD);
    entry["timeout"] = 2000.into();
    let (_client, session) = connected(&entry).await;
    assert!(said(&session, "mcp__srv__work").await.contains("timed out"));
    long_silence().await;
    assert_eq!(place.log(), "start work ");
}

#[tokio::test]
async fn a_program_that_never_answers_is_not_started_for_ever() {
    let place = Place::new();
    let script = "echo start >> log; exec sleep 600";
    let entry = json!({"command": "bash", "args": ["-c", script], "cwd": place.0.path()});
    let client = client(json!({"srv": entry})).connect_timeout(Duration::from_secs(2)).connect();
    let starts = || place.log().matches("start").count();
    eventually(|| starts() == 3).await;
    long_silence().await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert_eq!(starts(), 3);
    let said = said(&session(unrestricted(), &client), "mcp__srv__t").await;
    assert!(said.contains("It is being tried again"), "{said}");
    eventually(|| starts() == 4).await;
}

#[tokio::test]
async fn a_server_that_is_busy_with_another_call_is_left_alone() {
    let place = Place::new();
    let (client, patient) = connected(&place.entry(OLD)).await;
    let hasty = session(unrestricted(), &client);
    let (worked, ()) = tokio::join!(said(&patient, "mcp__srv__work"), async {
        eventually(|| place.log().contains("work")).await;
        for _ in 0..2 {
            give_up(&hasty, "mcp__srv__quick", tokio::time::sleep(Duration::from_millis(300)))
                .await;
        }
        long_silence().await;
        place.touch("done");
    });
    assert_eq!(worked, "worked");
    assert_eq!(said(&hasty, "mcp__srv__quick").await, "ok");
    assert_eq!(place.log(), "start work ");
}

#[tokio::test]
async fn a_cancelled_call_keeps_its_time() {
    let place = Place::new();
    let (_client, session) = connected(&place.entry(OLD)).await;
    give_up(&session, "mcp__srv__work", eventually(|| place.log().contains("work"))).await;
    let (answer, ()) = tokio::join!(said(&session, "mcp__srv__quick"), async {
        long_silence().await;
        place.touch("done");
    });
    assert_eq!([answer, place.log()], ["ok", "start work "]);
}

#[tokio::test]
async fn a_server_that_was_down_at_the_start_says_so_until_it_is_up() {
    let place = Place::new();
    place.touch("broken");
    let (client, session) = connected(&place.entry(OLD)).await;
    assert!(matches!(client.status()[0].state, ServerState::Failed { .. }));
    let down = said(&session, "mcp__srv__quick").await;
    assert!(down.contains(r#"The MCP server "srv" cannot be started or reached"#), "{down}");
    assert!(said(&session, "mcp__other__quick").await.contains("There is no tool named"));

    let denied = crate::support::session(unrestricted().deny("mcp__srv"), &client);
    assert!(said(&denied, "mcp__srv__quick").await.contains("is denied"));
    let without = crate::support::session(unrestricted().without_tool("mcp__srv"), &client);
    assert!(said(&without, "mcp__srv__quick").await.contains("There is no tool named"));

    fs::remove_file(place.0.path().join("broken")).unwrap();
    eventually(|| client.status()[0].tool_count == 3).await;
    assert_eq!(said(&session, "mcp__srv__quick").await, "ok");
    assert!(said(&session, "mcp__srv__quik").await.contains("Did you mean mcp__srv__quick?"));
}

#[tokio::test]
async fn a_server_that_is_starting_says_so_through_search_and_through_our_server() {
    let place = Place::new();
    let slow = json!({"command": "sleep", "args": ["600"]});
    let client =
        client(json!({"slow": slow, "srv": place.entry(OLD)})).connect_timeout(PATIENCE).connect();
    client.settled_for("mcp__srv__quick").await;
    let expected = r#"The MCP server "slow" is still starting"#;

    let session = session(unrestricted().defer_above(Some(0)), &client);
    for query in ["select:mcp__slow__t", "slow issues"] {
        let found = call(&session, "ToolSearch", json!({"query": query})).await;
        assert!(found.text().contains(expected), "{found:?}");
    }
    let server = server(unrestricted().source(Arc::new(client)), place.0.path());
    let reply =
        Wire::new(server, "2025-11-25", json!({})).await.call("mcp__slow__t", json!({})).await;
    assert!(reply.to_string().contains("is still starting"), "{reply}");
}

#[tokio::test]
async fn a_call_to_a_denied_server_starts_no_sign_in() {
    let place = Place::new();
    let (url, _serving) =
        listening(&server(unrestricted(), place.0.path()), HttpOptions::default()).await;
    let (client, allowed) = connected(&json!({"url": url})).await;
    let denied = session(unrestricted().deny("mcp__srv"), &client);
    assert!(denied.pool().get("mcp__srv__t").unwrap_err().message().contains("is denied"));
    assert_eq!(client.status()[0].state, ServerState::NeedsAuth);
    let refusal = allowed.pool().get("mcp__srv__t").unwrap_err();
    assert!(refusal.message().contains("needs authorization"), "{refusal}");
    assert_eq!(client.status()[0].state, ServerState::Connecting);
}
