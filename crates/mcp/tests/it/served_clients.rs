//! HTTP clients that do not read, leave without a word, or send odd JSON.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use toolyard_core::{Cancellation, Context, JobEnd, JobSpec, NoInput, build_tool};
use toolyard_mcp::HttpOptions;

use crate::support::*;

const OLD: &str = "2025-11-25";
const NEW: &str = "2026-07-28";
const FLOOD_BYTES: usize = 100 << 20;

/// Our server, and what its tools have seen.
#[derive(Clone, Default)]
struct Served {
    url: String,
    runs: Arc<AtomicUsize>,
    jobs_ended: Arc<AtomicUsize>,
    /// Lets `Wait` return.
    release: Cancellation,
}

impl Served {
    async fn new(options: HttpOptions) -> Self {
        let mut served = Self::default();
        let runs = served.runs.clone();
        let count = move |_: Value, _| std::future::ready(Ok(runs.fetch_add(1, SeqCst)));

        let shared = served.clone();
        let flood = move |_: NoInput, cx: Context| {
            let shared = shared.clone();
            async move {
                for _ in 0..FLOOD_BYTES >> 14 {
                    cx.progress("x".repeat(1 << 14));
                    tokio::task::yield_now().await;
                }
                shared.runs.fetch_add(1, SeqCst);
                Ok("FLOODED")
            }
        };

        let shared = served.clone();
        let wait = move |_: NoInput, _| {
            let shared = shared.clone();
            async move {
                shared.runs.fetch_add(1, SeqCst);
                shared.release.cancelled().await;
                Ok("WAITED")
            }
        };

        let ended = served.jobs_ended.clone();
        let start_job = move |_: NoInput, cx: Context| {
            let ended = ended.clone();
            async move {
                cx.session().jobs.start(JobSpec::new("test", "Waits"), |job| async move {
                    job.cancellation().cancelled().await;
                    ended.fetch_add(1, SeqCst);
                    JobEnd::new(true, "Stopped.")
                })?;
                Ok(())
            }
        };

        let runtime = unrestricted()
            .tool(build_tool("Count", count))
            .tool(build_tool("Flood", flood))
            .tool(build_tool("Wait", wait))
            .tool(build_tool("StartJob", start_job));
        served.url = listening(&server(runtime, Path::new(".")), options).await.0;
        served
    }

    async fn join(&self, version: &'static str, token: &str) -> Client {
        let address = self.url.trim_start_matches("http://").trim_end_matches("/mcp").to_owned();
        let headers =
            format!("Authorization: Bearer {token}\r\nMCP-Protocol-Version: {version}\r\n");
        let mut client = Client { address, headers, version, greeting: String::new(), requests: 0 };
        if version == OLD {
            let info = json!({"name": "c", "version": "1"});
            let params = json!({"protocolVersion": OLD, "capabilities": {}, "clientInfo": info});
            let hello =
                json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params});
            client.greeting = read(client.post("", hello.to_string().as_bytes()).await).await;
            let id = client.greeting.lines().find(|line| line.starts_with("mcp-session-id"));
            client.headers += &format!("{}\r\n", id.unwrap());
        }
        client
    }
}

struct Client {
    address: String,
    headers: String,
    version: &'static str,
    greeting: String,
    requests: u64,
}

impl Client {
    /// In HTTP/1.0, so that the reply is not cut into chunks.
    async fn post(&self, more_headers: &str, body: &[u8]) -> TcpStream {
        let head = format!(
            "POST /mcp HTTP/1.0\r\nHost: {}\r\n{}{more_headers}Content-Type: application/json\r\n\
             Accept: application/json, text/event-stream\r\nContent-Length: {}\r\n\r\n",
            self.address,
            self.headers,
            body.len()
        );
        let mut stream = TcpStream::connect(&self.address).await.unwrap();
        stream.write_all(&[head.as_bytes(), body].concat()).await.unwrap();
        stream
    }

    /// Sends a call whose arguments are these bytes, and leaves its reply unread.
    async fn begin(&mut self, tool: &str, arguments: &[u8]) -> TcpStream {
        self.requests += 1;
        let id = self.requests;
        let mut meta = json!({"progressToken": id});
        if self.version == NEW {
            meta["io.modelcontextprotocol/protocolVersion"] = NEW.into();
            meta["io.modelcontextprotocol/clientCapabilities"] = json!({});
        }
        let start = format!(
            r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"{tool}","_meta":{meta},"arguments":"#
        );
        let headers = format!("Mcp-Method: tools/call\r\nMcp-Name: {tool}\r\n");
        self.post(&headers, &[start.as_bytes(), arguments, b"}}"].concat()).await
    }

    async fn call(&mut self, tool: &str) -> String {
        read(self.begin(tool, b"{}").await).await
    }

    async fn is_served(&mut self) -> bool {
        let reply = self.call("Count").await;
        assert!(reply.contains(r#""isError":false"#) || status(&reply) == "404", "{reply}");
        status(&reply) == "200"
    }
}

async fn read(mut stream: TcpStream) -> String {
    let mut reply = String::new();
    tokio::time::timeout(PATIENCE, stream.read_to_string(&mut reply)).await.unwrap().unwrap();
    reply
}

fn status(reply: &str) -> &str {
    &reply[9..12]
}

#[tokio::test]
async fn an_unread_reply_holds_up_nothing_and_loses_only_progress() {
    for version in [OLD, NEW] {
        let served = Served::new(HttpOptions::new()).await;
        let mut client = served.join(version, "one").await;
        let unread = client.begin("Flood", b"{}").await;
        eventually(|| served.runs.load(SeqCst) == 1).await;
        assert!(client.is_served().await);
        assert!(served.join(version, "two").await.is_served().await);

        let late = read(unread).await;
        assert!(late.contains("FLOODED"));
        assert!(late.len() < FLOOD_BYTES / 3, "{} bytes were kept", late.len());
    }
}

#[tokio::test]
async fn the_client_that_is_idle_for_longest_makes_room_and_its_jobs_end() {
    let served = Served::new(HttpOptions::new().max_clients(2)).await;
    let mut without_session = served.join(NEW, "one").await;
    without_session.call("StartJob").await;
    let mut first = served.join(OLD, "one").await;
    let mut second = served.join(OLD, "one").await;
    second.call("StartJob").await;
    first.call("StartJob").await;

    let mut third = served.join(OLD, "two").await;
    assert!(!second.is_served().await);
    eventually(|| served.jobs_ended.load(SeqCst) > 0).await;
    assert!(first.is_served().await && third.is_served().await);
    assert_eq!(served.jobs_ended.load(SeqCst), 1);
}

#[tokio::test]
async fn a_client_with_a_running_call_is_not_idle_even_if_it_has_hung_up() {
    let served = Served::new(HttpOptions::new().max_clients(2)).await;
    let mut first = served.join(OLD, "one").await;
    let hanging_up = first.begin("Wait", b"{}").await;
    eventually(|| served.runs.load(SeqCst) == 1).await;
    drop(hanging_up);
    let mut idle = served.join(OLD, "one").await;
    let mut third = served.join(OLD, "one").await;
    assert!(!idle.is_served().await);

    let waiting = third.begin("Wait", b"{}").await;
    eventually(|| served.runs.load(SeqCst) == 2).await;
    let mut turned_away = served.join(OLD, "one").await;
    assert!(turned_away.greeting.contains("Try again later"), "{}", turned_away.greeting);
    assert!(!turned_away.is_served().await);

    served.release.cancel();
    assert!(read(waiting).await.contains("WAITED"));
    assert!(first.is_served().await);
    assert!(served.join(OLD, "one").await.is_served().await);
}

#[tokio::test]
async fn a_call_in_odd_json_is_answered_under_its_id_and_not_run() {
    let deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(200), "]".repeat(200));
    let cases: [(&[u8], &str); 7] = [
        (br#"{"a":"\ud83d"}"#, "half of a surrogate pair"),
        (br#"{"a":NaN}"#, "`NaN` is not a number"),
        (br#"{"a":1e999}"#, "`1e999` is not a number"),
        (b"{\"a\":\"\xff\"}", "UTF-8"),
        (b"{\"a\":\"\t\"}", "must be escaped"),
        (br#"{"a":}"#, "not valid JSON"),
        (deep.as_bytes(), "nested"),
    ];
    for version in [OLD, NEW] {
        let served = Served::new(HttpOptions::new()).await;
        let mut client = served.join(version, "one").await;
        for (arguments, cause) in cases {
            let reply = read(client.begin("Count", arguments).await).await;
            assert_eq!(status(&reply), "200", "{reply}");
            let body: Value =
                serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap();
            assert_eq!(body["id"], client.requests);
            assert!(body["error"]["message"].as_str().unwrap().contains(cause), "{body}");
        }
        let no_id =
            br#"{"jsonrpc":"2.0","id":1.5,"method":"tools/call","params":{"name":"Count"}}"#;
        assert_eq!(status(&read(client.post("", no_id).await).await), "400");
        assert_eq!(served.runs.load(SeqCst), 0);

        client.headers += "Origin: http://other.test\r\n";
        assert_eq!(status(&read(client.begin("Count", cases[0].0).await).await), "403");
    }
}

#[tokio::test]
async fn any_other_request_in_odd_json_is_repaired() {
    let client = Served::new(HttpOptions::new()).await.join(OLD, "one").await;
    let request =
        br#"{"jsonrpc":"2.0","id":7,"method":"tools/list","params":{"x":[NaN,"\ud83d"]}}"#;
    let reply = read(client.post("", request).await).await;
    assert!(reply.contains(r#""id":7,"result""#), "{reply}");
}
