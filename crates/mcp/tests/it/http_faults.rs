//! HTTP servers that answer oddly, restart or stall.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use toolyard_core::{BoxError, ToolCall};
use toolyard_dispatch::Session;

use crate::odd_json::{REPLIES, filled};
use crate::support::*;

const JSON: &str = "application/json";
const EVENTS: &str = "text/event-stream";
const FINE: &str =
    r#"{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"fine"}]}}"#;

/// A 2025-11-25 server. A call of `say` gets the response that its input describes.
#[derive(Default)]
struct Site {
    /// The only session that it knows.
    session: usize,
    /// The status and the body for any other session.
    refusal: (u16, &'static str),
    /// The session in which it answers nothing.
    stalled: Option<usize>,
    calls: usize,
    /// It speaks 2026-07-28 instead, and no older version.
    is_new: bool,
}

type Shared = Arc<Mutex<Site>>;

async fn site() -> (Shared, Value) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let entry = json!({"url": format!("http://{}/mcp", listener.local_addr().unwrap())});
    let site = Shared::default();
    let shared = site.clone();
    tokio::spawn(async move {
        loop {
            tokio::spawn(respond(listener.accept().await.unwrap().0, shared.clone()));
        }
    });
    (site, entry)
}

async fn respond(stream: TcpStream, site: Shared) -> Result<(), BoxError> {
    let mut stream = BufReader::new(stream);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await? > 0 {}
    let number = |name| head.lines().find_map(|line| line.strip_prefix(name)?.parse().ok());
    let mut body = vec![0; number("content-length: ").unwrap_or(0)];
    stream.read_exact(&mut body).await?;
    let request: Value = serde_json::from_slice(&body).unwrap_or_default();
    let response = site.lock().unwrap().response(&request, number("mcp-session-id: "));
    if let Some((status, kind, body)) = response {
        let session = site.lock().unwrap().session;
        let head = format!(
            "HTTP/1.1 {status} X\r\nContent-Type: {kind}\r\nMcp-Session-Id: {session}\r\n\
             Connection: close\r\n\r\n"
        );
        stream.write_all(head.as_bytes()).await?;
        stream.write_all(&filled(&body, &request["id"])).await?;
        if request["params"]["arguments"]["stays_open"] != true {
            return Ok(());
        }
    }
    std::future::pending().await
}

impl Site {
    fn response(
        &mut self,
        request: &Value,
        session: Option<usize>,
    ) -> Option<(u16, String, String)> {
        let plain = |status, body: &str| Some((status, JSON.to_owned(), body.to_owned()));
        let answer = |result: Value| plain(200, &format!(r#"{{"id":ID,"result":{result}}}"#));
        let input = &request["params"]["arguments"];
        match request["method"].as_str() {
            Some("server/discover") if self.is_new => answer(json!({
                "resultType": "complete",
                "supportedVersions": ["2026-07-28"],
                "capabilities": {"tools": {}},
                "ttlMs": 0,
                "cacheScope": "private",
            })),
            Some("initialize") if self.is_new => plain(400, ""),
            // As a web framework does that has a route only for POST.
            None => plain(404, "Cannot GET /mcp"),
            Some("server/discover") => plain(400, self.refusal.1),
            Some("initialize") => {
                self.session += 1;
                answer(json!({
                    "protocolVersion": "2025-11-25",
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "site", "version": "1"},
                }))
            }
            _ if session.is_some() && session == self.stalled => None,
            _ if session != (!self.is_new).then_some(self.session) => {
                plain(self.refusal.0, self.refusal.1)
            }
            Some("tools/list") => {
                let mut say = tool("say");
                say["annotations"] = json!({"readOnlyHint": true});
                answer(json!({"tools": [say, tool(&format!("of{}", self.session))]}))
            }
            Some("tools/call") => {
                self.calls += 1;
                self.is_new &= input["goes_back"] != true;
                self.session += usize::from(input["ends_session"] == true);
                let text = |name: &str| input[name].as_str().unwrap().to_owned();
                Some((input["status"].as_u64().unwrap() as u16, text("kind"), text("body")))
            }
            Some("ping") => answer(json!({})),
            Some(_) => plain(202, ""),
        }
    }
}

fn input(status: u16, kind: &str, body: &str) -> Value {
    json!({"status": status, "kind": kind, "body": body})
}

async fn say(session: &Session, input: Value) -> String {
    call(session, "mcp__srv__say", input).await.text()
}

#[tokio::test]
async fn an_odd_body_or_event_is_repaired_or_fails_its_call() {
    let (site, entry) = site().await;
    let (_client, session) = connected(&entry).await;
    for (reply, expected) in REPLIES {
        let mut event = input(200, EVENTS, &format!("noise\r\n: hello\rdata: {reply}\r\n\r\n"));
        event["stays_open"] = true.into();
        for input in [input(200, JSON, reply), event] {
            let said = say(&session, input.clone()).await;
            assert!(said.contains(expected), "{input}: {said}");
        }
    }
    assert_eq!(site.lock().unwrap().session, 1);
}

#[tokio::test]
async fn a_response_with_no_answer_fails_its_call_which_is_not_repeated() {
    let (site, entry) = site().await;
    let (_client, session) = connected(&entry).await;
    let error = |id| {
        format!(
            r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":1,"message":"Bad session name"}}}}"#
        )
    };
    let cases = [
        (200, JSON, "", "not a JSON-RPC answer"),
        (200, "text/html", "<html>", "<html>"),
        (202, JSON, "", "not a JSON-RPC answer"),
        (204, JSON, "", "not a JSON-RPC answer"),
        (
            200,
            JSON,
            r#"{"jsonrpc":"2.0","method":"notifications/message"}"#,
            "not a JSON-RPC answer",
        ),
        (200, JSON, &FINE.replace("ID", "999"), "fine"),
        (200, EVENTS, ": nothing\n\n", "was not repeated"),
        (200, EVENTS, "id: 1\ndata:\n\n", "was not repeated"),
        (200, EVENTS, &format!("data: {FINE}"), "fine"),
        (400, JSON, &error("null"), "Bad session name"),
        (400, JSON, &error("ID"), "Bad session name"),
        (404, JSON, &error("ID"), "Bad session name"),
        (400, "text/plain", "No", "HTTP 400 Bad Request: No"),
        (500, JSON, &error(r#""server-error""#), "Bad session name"),
        (502, "text/html", "", "may have taken effect"),
    ];
    for (count, (status, kind, body, expected)) in cases.into_iter().enumerate() {
        let said = say(&session, input(status, kind, body)).await;
        assert!(said.contains(expected), "{status} {body}: {said}");
        let site = site.lock().unwrap();
        assert_eq!([site.calls, site.session], [count + 1, 1], "{status} {body}");
    }
}

#[tokio::test]
async fn a_lost_session_is_renewed_and_each_call_runs_once() {
    for refusal in [
        (404, ""),
        (400, "Bad Request"),
        (
            400,
            r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"Server not initialized"}}"#,
        ),
        (400, r#"{"jsonrpc":"2.0","error":{"code":-32000,"message":"No valid session"}}"#),
        (400, r#"{"jsonrpc":"2.0","id":ID,"error":{"code":-32600,"message":"Sitzung unbekannt"}}"#),
        (404, r#"{"jsonrpc":"2.0","id":ID,"error":{"code":-32001,"message":"Session not found"}}"#),
    ] {
        let (site, entry) = site().await;
        let (_client, session) = connected(&entry).await;
        *site.lock().unwrap() = Site { session: 2, refusal, ..Site::default() };
        let calls =
            ["a", "b", "c"].map(|id| ToolCall::new(id, "mcp__srv__say", input(200, JSON, FINE)));
        for result in session.turn(calls).await.results() {
            assert_eq!(result.text(), "fine", "{refusal:?}");
        }
        assert_eq!(site.lock().unwrap().calls, 3);
        eventually(|| names(&session).contains(&"mcp__srv__of3".into())).await;
    }
}

#[tokio::test]
async fn a_stuck_session_is_replaced() {
    let (site, mut entry) = site().await;
    entry["timeout"] = 1000.into();
    let (_client, session) = connected(&entry).await;
    site.lock().unwrap().stalled = Some(1);
    let trying = async { while say(&session, input(200, JSON, FINE)).await != "fine" {} };
    tokio::time::timeout(PATIENCE, trying).await.unwrap();
    assert_eq!(site.lock().unwrap().session, 2);
}

#[tokio::test]
async fn a_server_that_comes_back_with_another_version_is_followed() {
    let refusal = (400, r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"No"}}"#);
    let (site, entry) = site().await;
    let (client, session) = connected(&entry).await;
    for (is_new, version) in [(true, "2026-07-28"), (false, "2025-11-25")] {
        *site.lock().unwrap() = Site { is_new, refusal, ..Site::default() };
        assert_eq!(say(&session, input(200, JSON, FINE)).await, "fine");
        assert!(client.status()[0].state.to_string().ends_with(version), "{client:?}");
        // A refusal that is the call's own repeats nothing.
        assert!(say(&session, input(400, JSON, refusal.1)).await.ends_with("error: No"));
        assert_eq!(site.lock().unwrap().calls, 2);
    }
}

#[tokio::test]
async fn a_call_that_is_lost_with_its_session_may_have_run() {
    let (site, entry) = site().await;
    let (_client, session) = connected(&entry).await;
    site.lock().unwrap().refusal = (404, "");
    let mut input = input(200, EVENTS, "id: 1\ndata:\n\n");
    input["ends_session"] = true.into();
    let said = say(&session, input).await;
    assert!(said.contains("may have taken effect"), "{said}");
    assert_eq!(site.lock().unwrap().calls, 1);
}

#[tokio::test]
async fn a_call_whose_later_round_is_refused_does_not_start_again() {
    let (site, entry) = site().await;
    *site.lock().unwrap() = Site { is_new: true, refusal: (400, ""), ..Site::default() };
    let (_client, session) = connected(&entry).await;
    let again =
        r#"{"jsonrpc":"2.0","id":ID,"result":{"resultType":"input_required","requestState":"1"}}"#;
    let mut input = input(200, JSON, again);
    input["goes_back"] = true.into();
    let said = say(&session, input).await;
    assert!(said.contains("may have taken effect"), "{said}");
    assert_eq!(site.lock().unwrap().calls, 1);
}
