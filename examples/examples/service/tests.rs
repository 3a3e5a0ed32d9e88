use std::net::SocketAddr;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use toolyard::agent::Transcript;

use crate::http::app;

/// A running service. It shares nothing with the next one but the folder.
struct Server {
    address: SocketAddr,
    task: JoinHandle<()>,
}

impl Server {
    async fn start(data: &Path) -> Self {
        let app = app(data).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let task = tokio::spawn(async { axum::serve(listener, app).await.unwrap() });
        Self { address, task }
    }

    async fn stop(self) {
        self.task.abort();
        self.task.await.unwrap_err();
    }

    async fn post(&self, token: &str, login: &str, path: &str, body: Value) -> (u16, Value) {
        let body = body.to_string();
        let request = format!(
            "POST {path} HTTP/1.0\r\nauthorization: Bearer {token}\r\nx-tracker-login: {login}\r\n\
             content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).await.unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        let body = body.parse().unwrap_or_else(|_| body.into());
        (status, body)
    }

    async fn call(&self, token: &str, tool: &str, input: Value) -> Value {
        let message = json!({"text": format!("{tool} {input}")});
        let (status, reply) = self.post(token, "first:key-one", "/messages", message).await;
        assert_eq!(status, 200, "{reply}");
        reply
    }

    async fn decide(&self, token: &str, question: &Value, allow: bool) -> (u16, Value) {
        let path = format!("/approvals/{}", question["approval"].as_str().unwrap());
        self.post(token, "second:key-two", &path, json!({"allow": allow})).await
    }
}

fn data(users: Value) -> TempDir {
    let data = tempfile::tempdir().unwrap();
    std::fs::write(data.path().join("users.json"), users.to_string()).unwrap();
    data
}

#[tokio::test]
async fn an_approval_survives_a_restart_and_counts_once_for_its_own_user() {
    let data = data(json!({"a": "alice", "b": "bob"}));
    let server = Server::start(data.path()).await;
    let question = server.call("a", "FileTicket", json!({"title": "It broke"})).await;
    assert_eq!(question["requests"][0]["tool"], "FileTicket");
    server.stop().await;

    let server = Server::start(data.path()).await;
    assert_eq!(server.call("a", "Read", json!({"file_path": "x"})).await, question);
    assert_eq!(server.decide("b", &question, true).await.0, 404);
    assert_eq!(server.decide("nobody", &question, true).await.0, 401);

    // Of two approvals at once, exactly one counts.
    let (first, second) =
        tokio::join!(server.decide("a", &question, true), server.decide("a", &question, true));
    let mut responses = [first, second];
    responses.sort_by_key(|(status, _)| *status);
    let [(_, accepted), (rejected_status, _)] = responses;
    // The tool gets the login of the request that approved, since the first request's is gone.
    assert_eq!(accepted["text"], "Filed \"It broke\" as second.");
    assert!(matches!(rejected_status, 404 | 409), "{rejected_status}");

    let next = server.call("a", "FileTicket", json!({"title": "Again"})).await;
    assert_eq!(server.decide("a", &question, true).await.0, 404);
    let (_, refused) = server.decide("a", &next, false).await;
    assert!(refused["text"].as_str().unwrap().contains("denied"), "{refused}");

    let saved = std::fs::read_to_string(data.path().join("users/alice/chat.jsonl")).unwrap();
    assert!(saved.contains("It broke") && !saved.contains("key-one") && !saved.contains("key-two"));
}

#[tokio::test]
async fn a_user_reaches_only_their_own_work_folder() {
    let data = data(json!({"a": "alice", "b": "bob"}));
    let server = Server::start(data.path()).await;
    let write = |path| json!({"file_path": path, "content": "alice's words"});
    let question = server.call("a", "Write", write("note.txt")).await;
    assert_eq!(server.decide("a", &question, true).await.0, 200);
    let own = server.call("a", "Read", json!({"file_path": "note.txt"})).await;
    assert!(own["text"].as_str().unwrap().contains("alice's words"), "{own}");

    for (tool, input) in [
        ("Read", json!({"file_path": "../../alice/work/note.txt"})),
        ("Bash", json!({"command": "cat ../../alice/work/note.txt"})),
        ("Read", json!({"file_path": "../../../users.json"})),
        ("Write", write("../waiting.json")),
    ] {
        let reply = server.call("b", tool, input).await;
        assert!(reply["text"].as_str().unwrap().contains("denied"), "{reply}");
    }
}

#[tokio::test]
async fn a_user_has_one_request_at_a_time() {
    let data = data(json!({"a": "alice"}));
    let server = Server::start(data.path()).await;
    let _held = Transcript::open(data.path().join("users/alice/chat.jsonl")).await.unwrap();
    assert_eq!(server.post("a", "", "/messages", json!({"text": "Hello."})).await.0, 409);
}

#[test]
fn a_name_that_could_leave_its_folder_stops_the_start() {
    for name in ["", "..", "../bob", "/bob", "a\\b", "Bob"] {
        let error = app(data(json!({"t": name})).path()).unwrap_err();
        assert!(error.to_string().contains("user name"), "{name}: {error}");
    }
}
