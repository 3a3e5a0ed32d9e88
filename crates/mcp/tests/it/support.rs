use std::io::Cursor;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Lines};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use toolyard_core::{CallResult, Cancellation, Mode, ToolCall};
use toolyard_dispatch::{Runtime, RuntimeBuilder, Session};
use toolyard_mcp::{HttpOptions, McpClient, McpClientBuilder, McpConfig, McpServer};

pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) async fn eventually(mut condition: impl FnMut() -> bool) {
    let waiting = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(PATIENCE, waiting).await.unwrap();
}

pub(crate) fn png(width: u32, height: u32) -> String {
    let mut file = Cursor::new(Vec::new());
    image::RgbImage::new(width, height).write_to(&mut file, image::ImageFormat::Png).unwrap();
    BASE64_STANDARD.encode(file.into_inner())
}

pub(crate) fn client(servers: Value) -> McpClientBuilder {
    McpClient::builder(McpConfig::from_json(&servers).unwrap())
}

pub(crate) fn unrestricted() -> RuntimeBuilder {
    Runtime::builder().mode(Mode::BypassPermissions)
}

pub(crate) fn session(runtime: RuntimeBuilder, client: &McpClient) -> Session {
    runtime.source(Arc::new(client.clone())).build().unwrap().session(".").unwrap()
}

/// An unrestricted session with one server, called `srv`.
pub(crate) async fn connected(entry: &Value) -> (McpClient, Session) {
    let client = client(json!({"srv": entry})).connect_timeout(PATIENCE).connect();
    client.settled().await;
    let session = session(unrestricted(), &client);
    (client, session)
}

pub(crate) async fn call(session: &Session, tool: &str, input: Value) -> CallResult {
    session.turn([ToolCall::new("a", tool, input)]).await.into_results().remove(0)
}

pub(crate) fn names(session: &Session) -> Vec<String> {
    session.pool().tools().iter().map(|entry| entry.name().to_owned()).collect()
}

pub(crate) fn tool(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}})
}

/// No Rust string can hold half a surrogate pair. In a message that a test sends, this stands for one.
pub(crate) const HALF: &str = "<half>";

fn line_of(message: &Value) -> String {
    format!("{message}\n").replace(HALF, r"\ud83d")
}

/// What a scripted server does about a message.
pub(crate) enum Act {
    /// Shake hands as a 2025-11-25 server, or refuse the method.
    Usual,
    Answer(Value),
    /// Send these notifications, and then the answer if there is one.
    Notify(Vec<Value>, Option<Value>),
    HangUp,
}

/// A real child process whose stdin and stdout lead to a script in this one.
pub(crate) struct Script {
    pub(crate) entry: Value,
    seen: Arc<Mutex<Vec<Value>>>,
}

impl Script {
    pub(crate) async fn new(act: impl Fn(&str, &Value) -> Act + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let relay = r#"exec 3<>"/dev/tcp/127.0.0.1/$0"; cat <&3 & exec cat >&3"#;
        let port = listener.local_addr().unwrap().port();
        let entry = json!({"command": "bash", "args": ["-c", relay, port]});
        let seen = Arc::<Mutex<Vec<Value>>>::default();
        let log = seen.clone();
        tokio::spawn(async move {
            loop {
                play(listener.accept().await.unwrap().0, &act, &log).await;
            }
        });
        Self { entry, seen }
    }

    /// A server with these tools, whose calls `on_call` answers.
    pub(crate) async fn with_tools(
        tools: Value,
        on_call: impl Fn(&Value) -> Act + Send + Sync + 'static,
    ) -> Self {
        Self::new(move |method, params| match method {
            "tools/list" => Act::Answer(json!({"tools": tools})),
            "tools/call" => on_call(params),
            _ => Act::Usual,
        })
        .await
    }

    pub(crate) fn seen(&self, method: &str) -> Vec<Value> {
        self.seen.lock().unwrap().iter().filter(|it| it["method"] == method).cloned().collect()
    }
}

async fn play(stream: TcpStream, act: &impl Fn(&str, &Value) -> Act, log: &Mutex<Vec<Value>>) {
    let (input, mut output) = stream.into_split();
    let mut lines = BufReader::new(input).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        let message: Value = serde_json::from_str(&line).unwrap();
        log.lock().unwrap().push(message.clone());
        let (id, method) = (&message["id"], message["method"].as_str().unwrap_or_default());
        let answer = |result: Value| json!({"id": id, "result": result});
        let replies = match act(method, &message["params"]) {
            Act::HangUp => return,
            Act::Answer(result) => vec![answer(result)],
            Act::Notify(news, result) => news.into_iter().chain(result.map(answer)).collect(),
            Act::Usual if id.is_null() => Vec::new(),
            Act::Usual if method == "initialize" => vec![answer(json!({
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}, "resources": {}},
                "serverInfo": {"name": "script", "version": "1"},
            }))],
            Act::Usual => {
                vec![json!({"id": id, "error": {"code": -32601, "message": "No such method"}})]
            }
        };
        for mut reply in replies {
            reply["jsonrpc"] = "2.0".into();
            let _ = output.write_all(format!("noise\n{}", line_of(&reply)).as_bytes()).await;
        }
    }
}

pub(crate) fn text(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

pub(crate) fn server(runtime: RuntimeBuilder, cwd: &std::path::Path) -> McpServer {
    let (runtime, cwd) = (runtime.build().unwrap(), cwd.to_owned());
    McpServer::new(move || Ok(runtime.session_builder(&cwd)))
}

/// Our server on a loopback port, with the tokens `one` and `two`.
pub(crate) async fn listening(
    server: &McpServer,
    options: HttpOptions,
) -> (String, JoinHandle<()>) {
    let listening = server.listen(options.token("one").token("two")).await.unwrap();
    (listening.url(), tokio::spawn(async move { listening.run(&Cancellation::new()).await }))
}

/// A hand-driven client of our server.
pub(crate) struct Wire {
    input: DuplexStream,
    output: Lines<BufReader<DuplexStream>>,
    serving: JoinHandle<std::io::Result<()>>,
    /// Set for the protocol that has no handshake.
    meta: Option<Value>,
    requests: u64,
}

impl Wire {
    pub(crate) async fn new(server: McpServer, version: &str, capabilities: Value) -> Self {
        let ((input, theirs), (written, output)) =
            (tokio::io::duplex(4096), tokio::io::duplex(4096));
        let serving =
            tokio::spawn(async move { server.serve(theirs, written, &Cancellation::new()).await });
        let mut wire = Self {
            input,
            output: BufReader::new(output).lines(),
            serving,
            meta: None,
            requests: 0,
        };
        if version == "2026-07-28" {
            wire.meta = Some(json!({
                "io.modelcontextprotocol/protocolVersion": version,
                "io.modelcontextprotocol/clientCapabilities": capabilities,
            }));
        } else {
            let client = json!({"name": "wire", "version": "1"});
            let hello = json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": client});
            wire.request("initialize", hello).await;
            wire.send(json!({"method": "notifications/initialized"})).await;
        }
        wire
    }

    pub(crate) async fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.input.write_all(line_of(&message).as_bytes()).await.unwrap();
    }

    pub(crate) async fn receive(&mut self) -> Value {
        let line = tokio::time::timeout(PATIENCE, self.output.next_line()).await;
        serde_json::from_str(&line.unwrap().unwrap().unwrap()).unwrap()
    }

    /// Returns the request's id.
    pub(crate) async fn begin(&mut self, method: &str, mut params: Value) -> u64 {
        for (key, value) in self.meta.iter().filter_map(Value::as_object).flatten() {
            params["_meta"][key] = value.clone();
        }
        self.requests += 1;
        self.send(json!({"id": self.requests, "method": method, "params": params})).await;
        self.requests
    }

    /// Returns the next message, whatever it is.
    pub(crate) async fn request(&mut self, method: &str, params: Value) -> Value {
        self.begin(method, params).await;
        self.receive().await
    }

    pub(crate) async fn call(&mut self, tool: &str, input: Value) -> Value {
        self.request("tools/call", json!({"name": tool, "arguments": input})).await
    }

    pub(crate) async fn close(self) {
        drop(self.input);
        self.serving.await.unwrap().unwrap();
    }
}

/// Whether a reply to `tools/call` is an error, and its first text.
pub(crate) fn outcome(reply: &Value) -> (bool, &str) {
    let result = &reply["result"];
    let text = result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{reply}"));
    (result["isError"] == true, text)
}
