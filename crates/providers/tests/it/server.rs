//! A loopback server that plays prepared responses and keeps the requests.

use std::sync::{Arc, Mutex};

use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use toolyard_core::{Model, ModelError, ModelEvent, ModelReply, ModelRequest};
use toolyard_providers::Provider;

#[derive(Clone)]
pub(crate) struct Response {
    text: String,
    stays_open: bool,
}

impl Response {
    pub(crate) fn status(code: u16, headers: &[&str], body: &str) -> Self {
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        let text = format!("HTTP/1.1 {code} X\r\nconnection: close\r\n{headers}\r\n{body}");
        Self { text, stays_open: false }
    }

    pub(crate) fn stream(body: &str) -> Self {
        Self::status(200, &["content-type: text/event-stream"], body)
    }

    pub(crate) fn events(events: &[Value]) -> Self {
        Self::stream(&events.iter().map(|event| format!("data: {event}\n\n")).collect::<String>())
    }

    pub(crate) fn nothing() -> Self {
        Self { text: String::new(), stays_open: false }
    }

    pub(crate) fn then_silence(self) -> Self {
        Self { stays_open: true, ..self }
    }
}

#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) head: String,
    pub(crate) body: Value,
}

pub(crate) struct Server {
    pub(crate) url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// The last response is repeated.
    pub(crate) async fn start(responses: impl Into<Vec<Response>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let responses = responses.into();
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = requests.clone();
        tokio::spawn(async move {
            let mut open = Vec::new();
            for response in responses.iter().chain(std::iter::repeat(responses.last().unwrap())) {
                let mut socket = BufReader::new(listener.accept().await.unwrap().0);
                let request = read_request(&mut socket).await;
                seen.lock().unwrap().push(request);
                let _ = socket.write_all(response.text.as_bytes()).await;
                if response.stays_open {
                    open.push(socket);
                }
            }
        });
        Self { url, requests }
    }

    pub(crate) fn anthropic(&self) -> Provider {
        Provider::anthropic("m").with_base_url(&self.url).unwrap()
    }

    pub(crate) fn openai(&self) -> Provider {
        Provider::openai("m").with_base_url(&self.url).unwrap()
    }

    pub(crate) fn responses(&self) -> Provider {
        Provider::openai_responses("m").with_base_url(&self.url).unwrap()
    }

    pub(crate) fn gemini(&self) -> Provider {
        Provider::gemini("m").with_base_url(&self.url).unwrap()
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

async fn read_request(socket: &mut BufReader<TcpStream>) -> Request {
    let mut head = String::new();
    while socket.read_line(&mut head).await.unwrap() > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let mut body = vec![0; length.parse().unwrap()];
    socket.read_exact(&mut body).await.unwrap();
    Request { head, body: serde_json::from_slice(&body).unwrap() }
}

pub(crate) fn question() -> ModelRequest {
    ModelRequest::new("", "Hello?")
}

pub(crate) fn history(messages: Value) -> ModelRequest {
    let mut request = ModelRequest::default();
    request.messages = serde_json::from_value(messages).unwrap();
    request
}

pub(crate) async fn ask(provider: Provider) -> Result<ModelReply, ModelError> {
    provider.complete(&question()).await
}

/// The first finished block, which must come without the reply ending.
pub(crate) async fn first_block(provider: Provider) -> Value {
    let provider = provider.with_stall_timeout(std::time::Duration::from_secs(30));
    let mut stream = provider.stream(&question()).await.unwrap();
    loop {
        if let ModelEvent::Block(block) = stream.next().await.unwrap().unwrap() {
            return json!(block);
        }
    }
}

pub(crate) fn call(id: &str, name: &str, input: Value) -> Value {
    json!({"type": "tool_use", "id": id, "name": name, "input": input})
}

pub(crate) fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// Each protocol's provider for the model `name`, and a short whole answer in that protocol.
pub(crate) fn every_protocol(name: &str) -> [(Provider, Response); 4] {
    [
        (Provider::anthropic(name), crate::anthropic::recorded()),
        (Provider::openai(name), crate::openai::recorded()),
        (Provider::openai_responses(name), crate::responses::recorded()),
        (Provider::gemini(name), crate::gemini::answer()),
    ]
}

/// The body that `provider` sends for `request`.
pub(crate) async fn body_sent(provider: Provider, request: &ModelRequest) -> Value {
    let server = Server::start([Response::status(401, &[], "")]).await;
    provider.with_base_url(&server.url).unwrap().complete(request).await.unwrap_err();
    server.requests().remove(0).body
}

/// Every event of a reply, up to any error.
pub(crate) async fn events_of(provider: &Provider, request: &ModelRequest) -> Vec<ModelEvent> {
    let stream = provider.stream(request).await.unwrap();
    stream.filter_map(async |event| event.ok()).collect().await
}

pub(crate) fn result(id: &str, content: Value) -> Value {
    json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": content}]})
}

pub(crate) fn image(data: &str) -> Value {
    json!(toolyard_core::Block::image("image/png", data))
}
