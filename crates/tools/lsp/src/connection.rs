//! JSON-RPC with a server's process, and what the server has said unasked.

use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::timeout;
use toolyard_core::support::{lock, spawn_blocking};
use toolyard_core::{Cancellation, SecretFilter};
use toolyard_process::{Child, Event};

use crate::source::path_of;
use crate::{framing, items};

const LAST_WORDS_BYTES: usize = 1000;
const TIME_TO_EXIT: Duration = Duration::from_secs(1);
/// rust-analyzer's own notification. Its work has pauses, so progress alone does not say when it is ready.
const STATUS: &str = "experimental/serverStatus";
pub(crate) const METHOD_NOT_FOUND: i64 = -32601;

/// Why a request has no result.
#[derive(Debug)]
pub(crate) enum Fault {
    /// The server has gone, for this reason.
    Gone(String),
    Refused {
        code: i64,
        message: String,
    },
}

#[derive(Debug, Default)]
pub(crate) struct News {
    /// The latest diagnostics of each open file.
    pub(crate) diagnostics: HashMap<PathBuf, Published>,
    /// The tokens of the work in progress, such as indexing.
    pub(crate) busy: HashSet<String>,
    /// It says that it lacks a part of the project, as when a sandbox keeps it from a dependency.
    pub(crate) is_impaired: bool,
    /// The server says which version of a file its diagnostics are for.
    pub(crate) gives_versions: bool,
    pub(crate) gone: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Published {
    pub(crate) version: u64,
    pub(crate) items: Option<Value>,
}

/// Dropping it ends the server.
#[derive(Debug)]
pub(crate) struct Connection {
    shared: Arc<Shared>,
    requests: AtomicU64,
    stop: Cancellation,
}

#[derive(Debug)]
struct Shared {
    outgoing: mpsc::UnboundedSender<Value>,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Value>>>,
    news: watch::Sender<News>,
    settings: Value,
}

impl Connection {
    /// `guard` is kept until the child has ended. Dropping it may block.
    pub(crate) fn new(
        child: Child,
        guard: Option<Box<dyn Any + Send>>,
        settings: Value,
        secrets: SecretFilter,
    ) -> Self {
        let (outgoing, queue) = mpsc::unbounded_channel();
        let news = watch::Sender::default();
        let shared = Arc::new(Shared { outgoing, waiting: Mutex::default(), news, settings });
        let stop = Cancellation::new();
        tokio::spawn(shared.clone().serve(child, guard, queue, secrets, stop.clone()));
        Self { shared, requests: AtomicU64::new(0), stop }
    }

    pub(crate) fn news(&self) -> &watch::Sender<News> {
        &self.shared.news
    }

    pub(crate) fn is_alive(&self) -> bool {
        !self.stop.is_cancelled()
    }

    pub(crate) fn notify(&self, method: &str, params: Value) {
        self.shared.send(json!({"method": method, "params": params}));
    }

    /// Dropping the future cancels the request.
    pub(crate) async fn request(&self, method: &str, params: Value) -> Result<Value, Fault> {
        let id = self.requests.fetch_add(1, Relaxed) + 1;
        let (tell, told) = oneshot::channel();
        lock(&self.shared.waiting).insert(id, tell);
        let _pending = Pending { connection: self, id };
        self.shared.send(json!({"id": id, "method": method, "params": params}));
        let mut reply = tokio::select! {
            Ok(reply) = told => reply,
            why = self.gone() => return Err(Fault::Gone(why)),
        };
        match &reply["error"] {
            Value::Null => Ok(reply["result"].take()),
            error => Err(Fault::Refused {
                code: error["code"].as_i64().unwrap_or_default(),
                message: error["message"].as_str().unwrap_or_default().to_owned(),
            }),
        }
    }

    /// Waits until the server's processes have gone, and says why they have.
    pub(crate) async fn gone(&self) -> String {
        let mut news = self.news().subscribe();
        let found = news.wait_for(|news| news.gone.is_some()).await;
        found.ok().and_then(|news| news.gone.clone()).unwrap_or_default()
    }

    /// Ends the server without asking it.
    pub(crate) fn abandon(&self) {
        self.stop.cancel();
    }

    pub(crate) async fn shut_down(&self) {
        let politely = async {
            if self.request("shutdown", Value::Null).await.is_ok() {
                self.notify("exit", Value::Null);
                self.gone().await;
            }
        };
        let _ = timeout(TIME_TO_EXIT, politely).await;
        self.abandon();
        self.gone().await;
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.abandon();
    }
}

struct Pending<'a> {
    connection: &'a Connection,
    id: u64,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if lock(&self.connection.shared.waiting).remove(&self.id).is_some() {
            self.connection.notify("$/cancelRequest", json!({"id": self.id}));
        }
    }
}

impl Shared {
    fn send(&self, message: Value) {
        // If the server has gone, whoever waits for it is told so.
        let _ = self.outgoing.send(message);
    }

    async fn serve(
        self: Arc<Self>,
        mut child: Child,
        guard: Option<Box<dyn Any + Send>>,
        mut queue: mpsc::UnboundedReceiver<Value>,
        mut secrets: SecretFilter,
        stop: Cancellation,
    ) {
        let stdin = child.take_stdin();
        let stdout = child.take_stdout();
        let writing = async {
            let mut stdin = stdin?;
            loop {
                stdin.write_all(&framing::encode(queue.recv().await?)).await.ok()?;
            }
        };
        let reading = async {
            let mut stdout = BufReader::new(stdout.ok_or(io::ErrorKind::BrokenPipe)?);
            loop {
                self.receive(framing::read(&mut stdout).await?);
            }
        };
        let mut last_words = Vec::new();
        let mut hear = |event| {
            if let Event::Stderr { bytes, .. } = event {
                last_words.extend(secrets.push(&bytes));
                last_words.drain(..last_words.len().saturating_sub(LAST_WORDS_BYTES));
            }
        };
        let running = async {
            while let Some(event @ Event::Stderr { .. }) = child.next().await {
                hear(event);
            }
        };
        let why = tokio::select! {
            Err::<(), io::Error>(error) = reading => error.to_string(),
            None::<()> = writing => "it exited".into(),
            () = running => "it exited".into(),
            () = stop.cancelled() => "it was stopped".into(),
        };
        stop.cancel();
        child.terminate();
        while let Some(event) = child.next().await {
            hear(event);
        }
        if let Some(guard) = guard {
            let _ = spawn_blocking(move || drop(guard)).await;
        }
        let why = match String::from_utf8_lossy(&last_words).trim() {
            "" => why,
            words => format!("{why}, after printing: {words}"),
        };
        self.news.send_modify(|news| news.gone = Some(why));
    }

    fn receive(&self, message: Value) {
        let id = &message["id"];
        let params = &message["params"];
        match (message["method"].as_str(), id.is_null()) {
            (Some(method), true) => self.note(method, params),
            (Some(method), false) => self.send(match self.answer(method, params) {
                Some(result) => json!({"id": id, "result": result}),
                None => json!({"id": id, "error": {"code": METHOD_NOT_FOUND, "message": method}}),
            }),
            (None, _) => {
                if let Some(tell) = id.as_u64().and_then(|id| lock(&self.waiting).remove(&id)) {
                    let _ = tell.send(message);
                }
            }
        }
    }

    /// Requests to change files or to run anything are among those refused.
    fn answer(&self, method: &str, params: &Value) -> Option<Value> {
        let setting = |item: &Value| {
            let keys = item["section"].as_str().unwrap_or_default().split_terminator('.');
            keys.fold(&self.settings, |value, key| &value[key]).clone()
        };
        match method {
            "workspace/configuration" => {
                Some(items(&params["items"]).iter().map(setting).collect())
            }
            "client/registerCapability"
            | "client/unregisterCapability"
            | "window/showMessageRequest"
            | "window/workDoneProgress/create" => Some(Value::Null),
            _ => None,
        }
    }

    fn note(&self, method: &str, params: &Value) {
        self.news.send_if_modified(|news| match (method, params["value"]["kind"].as_str()) {
            ("$/progress", Some("begin")) => news.busy.insert(params["token"].to_string()),
            ("$/progress", Some("end")) => news.busy.remove(&params["token"].to_string()),
            ("textDocument/publishDiagnostics", _) => news.publish(params),
            (STATUS, _) => news.take_status(params),
            _ => false,
        });
    }
}

impl News {
    fn take_status(&mut self, status: &Value) -> bool {
        self.is_impaired = status["health"] != "ok";
        if status["quiescent"] == false {
            self.busy.insert(STATUS.to_owned())
        } else {
            self.busy.remove(STATUS)
        }
    }

    /// Keeps diagnostics if they are about a file as it was last sent.
    fn publish(&mut self, params: &Value) -> bool {
        let version = params["version"].as_u64();
        self.gives_versions |= version.is_some();
        let Some(kept) = path_of(&params["uri"]).and_then(|path| self.diagnostics.get_mut(&path))
        else {
            return false;
        };
        let is_current = version.map_or(!self.gives_versions, |version| version == kept.version);
        if is_current {
            kept.items = Some(params["diagnostics"].clone());
        }
        is_current
    }
}
