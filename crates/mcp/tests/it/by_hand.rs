//! A server whose every message after the handshake is up to the test.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

use crate::support::PATIENCE;

pub(crate) const OLD: &str = "2025-11-25";
pub(crate) const NEW: &str = "2026-07-28";

pub(crate) struct ByHand {
    pub(crate) entry: Value,
    received: mpsc::UnboundedReceiver<Value>,
    to_send: mpsc::UnboundedSender<Value>,
}

impl ByHand {
    /// `about` is the rest of its greeting. If that has `tools`, they are listed without the test.
    pub(crate) async fn new(version: &'static str, about: Value) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let relay = r#"exec 3<>"/dev/tcp/127.0.0.1/$0"; cat <&3 & exec cat >&3"#;
        let port = listener.local_addr().unwrap().port();
        let entry = json!({"command": "bash", "args": ["-c", relay, port]});
        let (to_test, received) = mpsc::unbounded_channel();
        let (to_send, from_test) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            let stream = listener.accept().await.unwrap().0;
            relay_messages(stream, version, about, to_test, from_test).await;
        });
        Self { entry, received, to_send }
    }

    /// The client's next request or response.
    pub(crate) async fn next(&mut self) -> Value {
        tokio::time::timeout(PATIENCE, self.received.recv()).await.unwrap().unwrap()
    }

    pub(crate) fn is_quiet(&self) -> bool {
        self.received.is_empty()
    }

    pub(crate) fn send(&self, message: Value) {
        self.to_send.send(message).unwrap();
    }

    pub(crate) fn answer(&self, request: &Value, result: Value) {
        self.send(json!({"id": request["id"], "result": result}));
    }
}

async fn relay_messages(
    stream: TcpStream,
    version: &str,
    mut about: Value,
    to_test: mpsc::UnboundedSender<Value>,
    mut from_test: mpsc::UnboundedReceiver<Value>,
) {
    let tools = about.as_object_mut().unwrap().remove("tools");
    let (input, mut output) = stream.into_split();
    let mut lines = BufReader::new(input).lines();
    loop {
        let mut reply = tokio::select! {
            Some(message) = from_test.recv() => message,
            line = lines.next_line() => {
                let Ok(Some(line)) = line else { return };
                let message: Value = serde_json::from_str(&line).unwrap();
                let id = &message["id"];
                match (message["method"].as_str(), &tools) {
                    (Some("server/discover"), _) if version == OLD => {
                        json!({"id": id, "error": {"code": -32601, "message": "No such method"}})
                    }
                    (Some("server/discover" | "initialize"), _) => {
                        json!({"id": id, "result": greeting(version, &about)})
                    }
                    (Some("ping"), _) => json!({"id": id, "result": {}}),
                    (Some("tools/list"), Some(tools)) => json!({"id": id, "result": {"tools": tools}}),
                    _ => {
                        if !id.is_null() {
                            let _ = to_test.send(message);
                        }
                        continue;
                    }
                }
            }
        };
        reply["jsonrpc"] = "2.0".into();
        let _ = output.write_all(format!("{reply}\n").as_bytes()).await;
    }
}

fn greeting(version: &str, about: &Value) -> Value {
    let mut greeting = if version == OLD {
        json!({"protocolVersion": OLD, "serverInfo": {"name": "by-hand", "version": "1"}})
    } else {
        json!({"resultType": "complete", "supportedVersions": [NEW], "ttlMs": 0, "cacheScope": "private"})
    };
    greeting["capabilities"] = json!({"tools": {}});
    for (key, value) in about.as_object().unwrap() {
        greeting[key] = value.clone();
    }
    greeting
}
