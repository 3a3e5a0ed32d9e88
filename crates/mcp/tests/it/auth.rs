use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use toolyard_core::{BoxError, async_trait};
use toolyard_mcp::{AuthRequest, Authorizer};

use crate::support::*;

/// A 2025-11-25 server that lists its tools to anyone, and answers a call that has no token with a
/// bare 401.
async fn respond(stream: TcpStream, calls: &AtomicUsize) -> Result<(), BoxError> {
    let (mut stream, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await? > 0 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.unwrap_or("0").parse()?];
    stream.read_exact(&mut body).await?;
    let request: Value = serde_json::from_slice(&body).unwrap_or_default();

    let answer = |result: Value| {
        ("200 OK", json!({"jsonrpc": "2.0", "id": request["id"], "result": result}).to_string())
    };
    let (status, body) = match request["method"].as_str().unwrap_or_default() {
        "initialize" => answer(json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "guarded", "version": "1"},
        })),
        "notifications/initialized" => ("202 Accepted", String::new()),
        "tools/list" => answer(json!({"tools": [tool("t")]})),
        "tools/call" if head.contains("authorization: Bearer fresh") => {
            answer(text(&calls.fetch_add(1, SeqCst).to_string()))
        }
        "tools/call" => ("401 Unauthorized", String::new()),
        _ => ("400 Bad Request", String::new()),
    };
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: application/json\r\nConnection: close\r\n\
         Content-Length: {}\r\n\r\n{body}",
        body.len()
    );
    Ok(stream.write_all(response.as_bytes()).await?)
}

struct Fresh;

#[async_trait]
impl Authorizer for Fresh {
    async fn token(&self, _: AuthRequest) -> Result<Option<String>, BoxError> {
        Ok(Some("fresh".into()))
    }
}

#[tokio::test]
async fn a_401_to_a_call_fails_it_and_the_next_has_the_hosts_token() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let calls = Arc::new(AtomicUsize::new(0));
        loop {
            let (stream, calls) = (listener.accept().await.unwrap().0, calls.clone());
            tokio::spawn(async move { respond(stream, &calls).await });
        }
    });
    let client = client(json!({"srv": {"url": url}})).authorizer(Fresh).connect();
    client.settled().await;
    let session = session(unrestricted(), &client);
    let refused = call(&session, "mcp__srv__t", json!({})).await;
    assert!(refused.text().contains("needs authorization"), "{refused:?} {client:?}");
    assert_eq!(call(&session, "mcp__srv__t", json!({})).await.text(), "0");
}
