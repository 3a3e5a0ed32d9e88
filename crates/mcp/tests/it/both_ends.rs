//! Our client approves calls at our server. Left alone, the two would always agree on 2026-07-28.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use toolyard_core::Cancellation;
use toolyard_dispatch::Runtime;
use toolyard_mcp::{HttpOptions, McpServer};

use crate::by_hand::{NEW, OLD};
use crate::questions::{Person, filled};
use crate::support::*;

/// The entry of a child process that leads to the server.
async fn on_stdio(ours: McpServer, version: &'static str) -> Value {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        let (input, mut output) = listener.accept().await.unwrap().0.into_split();
        let mut input = BufReader::new(input);
        if version == OLD {
            let mut line = String::new();
            input.read_line(&mut line).await.unwrap();
            let discovery: Value = serde_json::from_str(&line).unwrap();
            let error = json!({"code": -32601, "message": "No such method"});
            let refusal = json!({"jsonrpc": "2.0", "id": discovery["id"], "error": error});
            output.write_all(format!("{refusal}\n").as_bytes()).await.unwrap();
        }
        ours.serve(input, output, &Cancellation::new()).await
    });
    let relay = r#"exec 3<>"/dev/tcp/127.0.0.1/$0"; cat <&3 & exec cat >&3"#;
    json!({"command": "bash", "args": ["-c", relay, port]})
}

/// The entry of a relay that turns away the first request, which is the one for 2026-07-28.
async fn over_older_http(ours: McpServer) -> Value {
    let url = listening(&ours, HttpOptions::default()).await.0;
    let target = url.trim_start_matches("http://").trim_end_matches("/mcp").to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let mut first = BufReader::new(listener.accept().await.unwrap().0);
        first.fill_buf().await.unwrap();
        let refusal = b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
        first.write_all(refusal).await.unwrap();
        loop {
            let mut from = listener.accept().await.unwrap().0;
            let mut to = TcpStream::connect(&target).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut from, &mut to).await });
        }
    });
    json!({"url": url, "headers": {"Authorization": "Bearer one"}})
}

#[tokio::test]
async fn a_person_decides_on_stdio_and_in_the_older_protocol() {
    let folder = tempfile::tempdir().unwrap();
    let ours = server(Runtime::builder().tool(toolyard_fs::Write::new()), folder.path());
    let entries = [
        on_stdio(ours.clone(), OLD).await,
        on_stdio(ours.clone(), NEW).await,
        over_older_http(ours).await,
    ];
    for (number, entry) in entries.iter().enumerate() {
        let (mut person, dialog) = Person::new();
        let client = client(json!({"srv": entry})).elicitor(dialog);
        let client = client.connect_timeout(PATIENCE).connect();
        client.settled().await;
        let session = session(unrestricted(), &client);
        for allow in [false, true] {
            let name = format!("{number}-{allow}.txt");
            let input = json!({"file_path": name, "content": "text"});
            let deciding = async {
                let (question, reply) = person.next().await;
                assert!(question.message.contains(&name), "{question:?}");
                reply.send(filled(&json!({"allow": allow}))).unwrap();
            };
            let (result, ()) = tokio::join!(call(&session, "mcp__srv__Write", input), deciding);
            assert_eq!(result.is_error(), !allow, "{result:?}");
            assert_eq!(folder.path().join(name).exists(), allow);
        }
    }
}
