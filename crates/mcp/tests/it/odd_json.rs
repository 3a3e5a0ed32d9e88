//! Messages on pipes that are not quite JSON, or not quite JSON-RPC.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use toolyard_core::Cancellation;

use crate::support::*;

/// A reply to a call, and a part of what the model then reads. In the reply, `ID` stands for the
/// call's id, `<ff>` for that byte, and `<deep>` for 300 levels of arrays.
pub(crate) const REPLIES: [(&str, &str); 20] = [
    (
        r#"{"jsonrpc":"2.0","id":ID,"result":{"a":["<large>",NaN],"content":[{"type":"text","text":"fine"}]}}"#,
        "fine",
    ),
    (
        r#"{"jsonrpc":"2.0","id":ID,"result":{"content":[],"structuredContent":{"a":[NaN,Infinity,-Infinity,1e999,"NaN",1e3]}}}"#,
        r#"[null,null,null,null,"NaN",1000.0]"#,
    ),
    (
        r#"{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"a\ud83db<ff>c"}]}}"#,
        "a\u{fffd}b\u{fffd}c",
    ),
    (
        "{\"jsonrpc\":\"2.0\",\"id\":ID,\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"a\tb\"}]}}",
        "a\tb",
    ),
    (
        r#"{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"C:\users\\x \"q\""}]}}"#,
        r#"C:\users\x "q""#,
    ),
    (
        "\u{feff}{\"jsonrpc\":\"2.0\",\"id\":ID,\"result\":{\"content\":[],\"structuredContent\":{\"a\":NaN}}}",
        r#"{"a":null}"#,
    ),
    (
        r#"{"result":{"content":[],"structuredContent":{"a":<deep>,"b":1}},"jsonrpc":"2.0","id":ID}"#,
        "nested too deeply",
    ),
    (r#"{"jsonrpc":"2.0","id":"ID","result":{"content":[{"type":"text","text":"fine"}]}}"#, "fine"),
    (r#"{"id":ID.0,"error":null,"result":{"content":[{"type":"text","text":"fine"}]}}"#, "fine"),
    (
        r#"Loading {"a": 1} {"b...{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"fine"}]}} done"#,
        "fine",
    ),
    (r#"[{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"fine"}]}}]"#, "fine"),
    (r#"{"jsonrpc":"2.0","id":ID}"#, "neither a result nor an error"),
    (r#"{"jsonrpc":"2.0","id":ID,"error":"no disk"}"#, "reports an error: no disk"),
    (
        r#"{"jsonrpc":"2.0","id":ID,"result":null,"error":{"code":"E1","message":"no disk"}}"#,
        "reports an error: no disk",
    ),
    (
        r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}"#,
        "reports an error: Parse error",
    ),
    (
        r#"{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"cut"#,
        "not valid JSON",
    ),
    (r#"{"jsonrpc":"2.0","id":ID,"result":{"content":None}}"#, "not valid JSON"),
    (
        r#"{"result":{"content":[{"type":"text","text":"a"b"}]},"jsonrpc":"2.0","id":ID}"#,
        "not valid JSON",
    ),
    (
        r#"{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"<long>"}],"a":NaN}}"#,
        "over 32 MiB",
    ),
    (
        r#"{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"still here"}]}}"#,
        "still here",
    ),
];

pub(crate) fn filled(template: &str, id: &Value) -> Vec<u8> {
    let mut text = template.replace("ID", &id.to_string());
    text = text.replace("<deep>", &("[".repeat(300) + &"]".repeat(300)));
    text = text.replace("<large>", &"x".repeat(1 << 20));
    if text.contains("<long>") {
        text = text.replace("<long>", &"x".repeat(33 << 20));
    }
    text.split("<ff>").map(str::as_bytes).collect::<Vec<_>>().join(&0xff)
}

/// A server that answers a call of `say` with the bytes that its input describes.
async fn parrot() -> Value {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let relay = r#"exec 3<>"/dev/tcp/127.0.0.1/$0"; cat <&3 & exec cat >&3"#;
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        let (input, mut output) = listener.accept().await.unwrap().0.into_split();
        let mut lines = BufReader::new(input).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            let request: Value = serde_json::from_str(&line).unwrap();
            let template = match request["method"].as_str().unwrap() {
                "initialize" => {
                    r#"{"jsonrpc":"2.0","id":ID,"result":{"protocolVersion":"2025-11-25","capabilities":{},"serverInfo":{"name":"\ud83d","version":"1"}}}"#
                }
                "tools/list" => {
                    r#"{"jsonrpc":"2.0","id":ID,"result":{"tools":[{"name":"say","inputSchema":{"type":"object"}}]}}"#
                }
                "tools/call" => request["params"]["arguments"]["reply"].as_str().unwrap(),
                _ if request["id"].is_null() => continue,
                _ => r#"{"jsonrpc":"2.0","id":ID,"error":{"code":-32601,"message":"No"}}"#,
            };
            output.write_all(&filled(template, &request["id"])).await.unwrap();
            output.write_all(b"\n").await.unwrap();
        }
    });
    json!({"command": "bash", "args": ["-c", relay, port]})
}

#[tokio::test]
async fn an_odd_answer_is_repaired_or_fails_its_call() {
    let (_client, session) = connected(&parrot().await).await;
    let broken_line =
        "{\"result\":{\"content\":[{\"text\":\"a\nb\"}]},\"jsonrpc\":\"2.0\",\"id\":ID}";
    let only_on_pipes = [
        (broken_line, "not valid JSON"),
        (r#"{"result":{"id":0,"a":"<long>"}, "id": ID, "jsonrpc": "2.0"}"#, "over 32 MiB"),
    ];
    for (reply, expected) in only_on_pipes.into_iter().chain(REPLIES) {
        let result = call(&session, "mcp__srv__say", json!({"reply": reply})).await;
        assert!(result.text().contains(expected), "{reply}: {result:?}");
    }
}

#[tokio::test]
async fn a_log_on_stdout_is_not_taken_for_the_answer() {
    let (_client, session) = connected(&parrot().await).await;
    let lines = [
        r#"{"id":ID,"level":"info","error":"none"}"#,
        r#"received {"jsonrpc":"2.0","id":ID,"method":"tools/call","params":{"name":"say"}}"#,
        r#"received {"result":{"action":"accept"},"jsonrpc":"2.0","id":ID}"#,
        r#"sending {"jsonrpc":"2.0","id":ID,"result":{"cont..."#,
        r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"No such notification"}}"#,
        r#"{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"fine"}]}}"#,
    ];
    let result = call(&session, "mcp__srv__say", json!({"reply": lines.join("\n")})).await;
    assert_eq!(result.text(), "fine");
}

#[tokio::test]
async fn our_server_refuses_a_damaged_call_and_names_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let server = server(unrestricted().tool(toolyard_fs::Write::default()), folder.path());
    let (ours, theirs) = tokio::io::duplex(4096);
    tokio::spawn(async move {
        let (input, output) = tokio::io::split(theirs);
        server.serve(input, output, &Cancellation::new()).await
    });
    let mut pipe = BufReader::new(ours);
    let mut write = async |id: usize, content: &str, note: &str| {
        let template = format!(
            r#"{{"jsonrpc":"2.0","id":ID,"method":"tools/call","params":{{"name":"Write","_meta":{{
            "io.modelcontextprotocol/protocolVersion":"2026-07-28","note":{note},
            "io.modelcontextprotocol/clientCapabilities":{{}}}},
            "arguments":{{"file_path":"a.txt","content":{content}}}}}}}"#
        );
        let line = filled(&(template.replace('\n', "") + "\n"), &json!(id));
        pipe.write_all(&line).await.unwrap();
        let mut reply = String::new();
        tokio::time::timeout(PATIENCE, pipe.read_line(&mut reply)).await.unwrap().unwrap();
        serde_json::from_str::<Value>(&reply).unwrap()
    };
    let cases = [
        ("NaN", "`NaN` is not a number"),
        ("-1e999", "`-1e999` is not a number"),
        (r#""a<ff>""#, "not valid UTF-8"),
        ("\"a\tb\"", "U+0009"),
        (r#""\x41""#, "backslash"),
        (r#"{"_meta":"\udc00"}"#, "half of a surrogate pair"),
        ("<deep>", "levels deep"),
        (r#""cut"#, "not valid JSON"),
    ];
    for (id, (content, cause)) in cases.into_iter().enumerate() {
        let reply = write(id, content, "1").await;
        assert_eq!(reply["id"], id);
        assert!(reply["error"]["message"].as_str().unwrap().contains(cause), "{reply}");
        assert!(!folder.path().join("a.txt").exists());
    }
    assert!(!outcome(&write(99, r#""whole""#, "NaN").await).0);
    assert_eq!(std::fs::read_to_string(folder.path().join("a.txt")).unwrap(), "whole");
}

#[tokio::test]
async fn our_server_answers_whatever_it_cannot_take_as_a_request() {
    let server = server(unrestricted(), ".".as_ref());
    let (ours, theirs) = tokio::io::duplex(1 << 16);
    tokio::spawn(async move {
        let (input, output) = tokio::io::split(theirs);
        server.serve(input, output, &Cancellation::new()).await
    });
    let mut pipe = BufReader::new(ours);
    for (line, id, expected) in [
        (r#"{"id":ID,"method":"ping"}"#, Some(7), "result"),
        (r#"{"jsonrpc":"2.0","id":ID}"#, Some(7), "JSON-RPC's shape"),
        (
            r#"{"jsonrpc":"2.0","id":ID,"method":"tools/call","params":3}"#,
            Some(7),
            "JSON-RPC's shape",
        ),
        (r#"{"jsonrpc":"2.0","id":null,"method":"tools/call"}"#, None, "needs an id"),
        (
            r#"{"jsonrpc":"2.0","id":99999999999999999999,"method":"tools/call"}"#,
            None,
            "needs an id",
        ),
        ("hello", None, "not valid JSON"),
        ("[1]", None, "JSON-RPC's shape"),
        (r#"{"id":ID,"method":"tools/call","params":{"name":"t"}},"a":1}"#, Some(7), "not alone"),
        (
            r#"{"method":"ping","params":{"a":"b"c"},"jsonrpc":"2.0","id":ID}"#,
            Some(7),
            "not valid JSON",
        ),
        (r#"{"jsonrpc":"2.0","id":ID,"method":"ping","params":{"a":"<long>"}}"#, Some(7), "16 MiB"),
        (r#"{"method":"ping","params":{"a":"<long>"},"jsonrpc":"2.0","id":ID}"#, Some(7), "16 MiB"),
    ] {
        pipe.write_all(&filled(&format!("{line}\n"), &json!(7))).await.unwrap();
        let mut reply = String::new();
        tokio::time::timeout(PATIENCE, pipe.read_line(&mut reply)).await.unwrap().unwrap();
        assert!(reply.contains(expected), "{line}: {reply}");
        assert_eq!(serde_json::from_str::<Value>(&reply).unwrap()["id"], json!(id), "{line}");
    }
}
