//! A DevTools protocol client: JSON messages, each ended by a zero byte, over a pair of pipes.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{mpsc, oneshot};
use toolyard_core::ToolError;
use toolyard_core::support::{json, lock, spawn_blocking};

const MAX_MESSAGE_BYTES: u64 = 128 << 20;

#[derive(Clone)]
pub(super) struct DevTools(Arc<Shared>);

struct Shared {
    outbox: mpsc::UnboundedSender<Vec<u8>>,
    next_id: AtomicU64,
    /// `None` once the connection is over.
    waiting: Mutex<Option<HashMap<u64, oneshot::Sender<Value>>>>,
}

impl DevTools {
    /// Passes each event to `listener`, in order with the replies.
    pub(super) fn connect(
        mut input: ChildStdin,
        output: ChildStdout,
        listener: impl Fn(&Self, &Value) + Send + 'static,
    ) -> Self {
        let (outbox, mut queued) = mpsc::unbounded_channel::<Vec<u8>>();
        tokio::spawn(async move {
            while let Some(message) = queued.recv().await
                && input.write_all(&message).await.is_ok()
            {}
        });
        let this = Self(Arc::new(Shared {
            outbox,
            next_id: AtomicU64::new(1),
            waiting: Mutex::new(Some(HashMap::new())),
        }));
        let reader = this.clone();
        tokio::spawn(async move {
            let mut output = BufReader::new(output);
            while let Some(message) = read(&mut output).await {
                match message["id"].as_u64() {
                    Some(id) => reader.answer(id, message),
                    None => listener(&reader, &message),
                }
            }
            reader.hang_up();
        });
        this
    }

    /// Sends a command to a page's session, or with an empty one to the browser, and waits for its result.
    pub(super) async fn call(
        &self,
        session: &str,
        method: &str,
        params: Value,
    ) -> Result<Value, ToolError> {
        let (sender, reply) = oneshot::channel();
        let id = self.0.next_id.fetch_add(1, Ordering::Relaxed);
        lock(&self.0.waiting).as_mut().map(|waiting| waiting.insert(id, sender));
        self.write(id, session, method, params);
        let mut reply = reply
            .await
            .map_err(|_| "The browser has crashed or ended. Use navigate to start it again.")?;
        match reply["error"]["message"].as_str() {
            Some(error) => {
                Err(format!("The browser could not do that ({error}). Take a new snapshot.").into())
            }
            None => Ok(reply["result"].take()),
        }
    }

    /// Sends a command whose result does not matter.
    pub(super) fn tell(&self, session: &str, method: &str, params: Value) {
        self.write(self.0.next_id.fetch_add(1, Ordering::Relaxed), session, method, params);
    }

    /// Fails every call, now and later.
    pub(super) fn hang_up(&self) {
        lock(&self.0.waiting).take();
    }

    pub(super) fn is_connected(&self) -> bool {
        lock(&self.0.waiting).is_some()
    }

    fn write(&self, id: u64, session: &str, method: &str, params: Value) {
        let mut message = json!({"id": id, "method": method, "params": params});
        if !session.is_empty() {
            message["sessionId"] = session.into();
        }
        let _ = self.0.outbox.send(format!("{message}\0").into_bytes());
    }

    fn answer(&self, id: u64, reply: Value) {
        if let Some(caller) = lock(&self.0.waiting).as_mut().and_then(|waiting| waiting.remove(&id))
        {
            let _ = caller.send(reply);
        }
    }
}

async fn read(output: &mut BufReader<ChildStdout>) -> Option<Value> {
    let mut bytes = Vec::new();
    output.take(MAX_MESSAGE_BYTES).read_until(0, &mut bytes).await.ok()?;
    bytes.pop().filter(|end| *end == 0)?;
    if bytes.len() < 64 * 1024 {
        Some(parse(bytes))
    } else {
        spawn_blocking(|| parse(bytes)).await.ok()
    }
}

fn parse(bytes: Vec<u8>) -> Value {
    json::parse(String::from_utf8_lossy(&bytes).as_bytes()).unwrap_or_default()
}
