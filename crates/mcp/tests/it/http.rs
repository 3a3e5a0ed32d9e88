use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use toolyard_core::{
    AnyTool, BoxError, Context, NoInput, ToolCall, ToolSource, async_trait, build_tool,
};
use toolyard_dispatch::{EventKind, event_channel};
use toolyard_mcp::{AuthRequest, Authorizer, HttpOptions, McpServer, ServerState};

use crate::support::*;

/// `Who` gives the session's id, and `Wait` never returns.
fn ours() -> McpServer {
    let who =
        build_tool("Who", |_: NoInput, cx: Context| async move { Ok(cx.session().id.clone()) });
    let wait = build_tool("Wait", |_: NoInput, cx: Context| async move {
        cx.progress("waiting");
        std::future::pending::<()>().await;
        Ok(())
    });
    server(unrestricted().tool(who).tool(wait), Path::new("."))
}

fn entry(url: &str, token: &str) -> Value {
    json!({"type": "http", "url": url, "headers": {"Authorization": format!("Bearer {token}")}})
}

/// The whole response. `headers` are whole lines, and may replace `Host`.
async fn post(url: &str, headers: &str, body: &Value) -> String {
    let address = url.trim_start_matches("http://").trim_end_matches("/mcp");
    let host =
        if headers.contains("Host:") { String::new() } else { format!("Host: {address}\r\n") };
    let body = body.to_string();
    let request = format!(
        "POST /mcp HTTP/1.1\r\n{host}{headers}Connection: close\r\nContent-Type: application/json\r\n\
         Accept: application/json, text/event-stream\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let (mut stream, mut response) = (TcpStream::connect(address).await.unwrap(), String::new());
    stream.write_all(request.as_bytes()).await.unwrap();
    stream.read_to_string(&mut response).await.unwrap();
    response
}

fn initialize(client: &str) -> Value {
    let client = json!({"name": client, "version": "1"});
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params})
}

fn between<'a>(text: &'a str, start: &str, end: char) -> &'a str {
    text.split_once(start).unwrap_or_else(|| panic!("{text}")).1.split(end).next().unwrap()
}

#[tokio::test]
async fn a_request_needs_the_token_a_known_host_and_origin_and_a_modest_size() {
    let options = HttpOptions::default().max_request_bytes(500).allow_host("mine.test");
    let (url, _) = listening(&ours(), options).await;
    assert!(url.starts_with("http://127.0.0.1:"));
    let token = "Authorization: Bearer one\r\n";
    for (headers, client, status) in [
        (token.to_owned(), "c", "200"),
        (format!("{token}Host: mine.test\r\nOrigin: http://localhost:3000\r\n"), "c", "200"),
        (String::new(), "c", "401"),
        ("Authorization: Bearer on\r\n".to_owned(), "c", "401"),
        (format!("{token}Host: other.test\r\n"), "c", "403"),
        (format!("{token}Origin: http://other.test\r\n"), "c", "403"),
        (format!("{token}Origin: null\r\n"), "c", "403"),
        (token.to_owned(), &"c".repeat(500), "413"),
    ] {
        assert_eq!(&post(&url, &headers, &initialize(client)).await[9..12], status, "{headers}");
    }
}

#[tokio::test]
async fn there_is_always_a_token() {
    let listening = ours().listen(HttpOptions::default()).await.unwrap();
    assert_eq!(listening.tokens().iter().map(String::len).collect::<Vec<_>>(), [32]);
    assert!(ours().listen(HttpOptions::default().token("")).await.is_err());
}

#[tokio::test]
async fn each_protocol_session_has_its_own_state_and_belongs_to_its_token() {
    let (url, _) = listening(&ours(), HttpOptions::default()).await;
    let who = json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "Who"}});
    let mut states = Vec::new();
    for _ in 0..2 {
        let hello = post(&url, "Authorization: Bearer one\r\n", &initialize("c")).await;
        let id = between(&hello, "mcp-session-id: ", '\r');
        let ask = async |token| {
            post(&url, &format!("Authorization: Bearer {token}\r\nMcp-Session-Id: {id}\r\n"), &who)
                .await
        };
        let [first, second] = [ask("one").await, ask("one").await]
            .map(|it| between(&it, "\"text\":\"", '"').to_owned());
        assert_eq!(first, second);
        assert_eq!(&ask("two").await[9..12], "404");
        states.push(first);
    }
    assert_ne!(states[0], states[1]);
}

#[tokio::test]
async fn without_protocol_sessions_state_follows_the_token() {
    let (url, _) = listening(&ours(), HttpOptions::default()).await;
    let mut states = Vec::new();
    for token in ["one", "one", "two"] {
        let (client, session) = connected(&entry(&url, token)).await;
        assert_eq!(client.status()[0].state.to_string(), "is connected, with protocol 2026-07-28");
        states.push(call(&session, "mcp__srv__Who", json!({})).await.text());
    }
    assert_eq!([states[0] == states[1], states[0] == states[2]], [true, false]);
}

/// Hands out its tokens from the last to the first.
#[derive(Clone)]
struct Tokens(Arc<Mutex<Vec<Option<&'static str>>>>);

#[async_trait]
impl Authorizer for Tokens {
    async fn token(&self, request: AuthRequest) -> Result<Option<String>, BoxError> {
        assert_eq!((&*request.server, request.challenge.as_deref()), ("srv", Some("Bearer")));
        Ok(self.0.lock().unwrap().pop().unwrap().map(str::to_owned))
    }
}

#[tokio::test]
async fn a_401_marks_the_server_until_the_host_has_a_good_token() {
    let (url, _) = listening(&ours(), HttpOptions::default()).await;
    let tokens = Tokens(Arc::new(Mutex::new(vec![Some("one"), Some("wrong"), None])));
    let client = client(json!({"srv": entry(&url, "stale")})).authorizer(tokens.clone()).connect();
    client.settled().await;
    assert_eq!(client.status()[0].state, ServerState::NeedsAuth);
    assert_eq!(client.reconnect("srv").await.unwrap().state, ServerState::NeedsAuth);
    assert_eq!(client.reconnect("srv").await.unwrap().tool_count, 2);
    assert!(!call(&session(unrestricted(), &client), "mcp__srv__Who", json!({})).await.is_error());
    assert!(tokens.0.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_server_that_goes_away_fails_the_pending_call() {
    let (url, serving) = listening(&ours(), HttpOptions::default()).await;
    let (_, session) = connected(&entry(&url, "one")).await;
    let (sink, mut events) = event_channel();
    let turn = session.turn([ToolCall::new("a", "mcp__srv__Wait", json!({}))]).events(sink);
    let turn = tokio::spawn(turn.into_future());
    while !matches!(events.recv().await.unwrap().kind, EventKind::Progress(_)) {}
    serving.abort();
    let text = turn.await.unwrap().results()[0].text();
    assert!(text.contains("was not repeated"), "{text}");
}

/// Has as many tools as its revision.
#[derive(Default)]
pub(crate) struct Growing(pub(crate) AtomicU64);

#[async_trait]
impl ToolSource for Growing {
    fn tools(&self) -> Vec<AnyTool> {
        (0..self.revision())
            .map(|n| build_tool(format!("T{n}"), |_: NoInput, _| async { Ok(()) }).into())
            .collect()
    }

    fn revision(&self) -> u64 {
        self.0.load(SeqCst)
    }
}

#[tokio::test]
async fn changes_cross_over_through_a_subscription() {
    let source = Arc::new(Growing::default());
    let ours = server(unrestricted().source(source.clone()), Path::new("."));
    let (url, _) = listening(&ours, HttpOptions::default()).await;
    let (client, _) = connected(&entry(&url, "one")).await;
    for tools in 1..=3 {
        source.0.store(tools, SeqCst);
        eventually(|| client.status()[0].tool_count as u64 == tools).await;
    }
}
