//! A worker in this process, behind a wire that a test can watch, slow down, change and cut.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use tokio::time::Instant;
use toolyard_core::{CallResult, Cancellation, Mode, ToolCall};
use toolyard_dispatch::{Runtime, RuntimeBuilder, Session, SessionBuilder};
use toolyard_remote::{Endpoint, Worker, Workspace};
use toolyard_shell::{Bash, TaskOutput, TaskStop};

/// Turns one of the worker's messages into any number of lines.
type Tamper = Box<dyn FnMut(Value) -> Vec<String> + Send>;

#[derive(Default)]
pub(crate) struct Wire {
    /// Each way.
    pub(crate) delay: Mutex<Duration>,
    pub(crate) tamper: Mutex<Option<Tamper>>,
    /// What the host and the worker call one folder.
    pub(crate) renaming: Mutex<Option<(String, String)>>,
    pub(crate) to_worker: Mutex<Vec<String>>,
    pub(crate) to_host: Mutex<Vec<String>>,
    pub(crate) connections: AtomicU32,
    /// Connecting then fails, after the `delay`.
    pub(crate) is_unreachable: AtomicBool,
    cut: Mutex<Cancellation>,
    silenced: Mutex<Cancellation>,
    /// Until this is cancelled, a worker whose link is silenced still gets heartbeats.
    waiting: Mutex<Option<Cancellation>>,
}

impl Wire {
    /// Both sides see the present link end.
    pub(crate) fn cut(&self) {
        std::mem::take(&mut *self.cut.lock().unwrap()).cancel();
    }

    /// The present link stays open, and carries nothing more.
    pub(crate) fn silence(&self) {
        std::mem::take(&mut *self.silenced.lock().unwrap()).cancel();
    }

    /// Only the host loses the present link. The worker does when the result is cancelled.
    pub(crate) fn keep_worker_waiting(&self) -> Cancellation {
        let until = Cancellation::new();
        *self.waiting.lock().unwrap() = Some(until.clone());
        self.silence();
        until
    }

    pub(crate) fn tamper(&self, change: impl FnMut(Value) -> Vec<String> + Send + 'static) {
        *self.tamper.lock().unwrap() = Some(Box::new(change));
    }

    /// How many of the host's messages hold this text.
    pub(crate) fn sent(&self, text: &str) -> usize {
        self.to_worker.lock().unwrap().iter().filter(|line| line.contains(text)).count()
    }

    pub(crate) fn endpoint(self: &Arc<Self>, worker: Worker) -> Endpoint {
        let wire = self.clone();
        Endpoint::dial(move || {
            let (wire, worker) = (wire.clone(), worker.clone());
            async move {
                if wire.is_unreachable.load(Relaxed) {
                    let delay = *wire.delay.lock().unwrap();
                    tokio::time::sleep(delay).await;
                    return Err(std::io::Error::other("NO-ROUTE"));
                }
                wire.connections.fetch_add(1, Relaxed);
                let (host_writes, from_host) = tokio::io::duplex(1 << 16);
                let (to_worker, worker_reads) = tokio::io::duplex(1 << 16);
                let (worker_writes, from_worker) = tokio::io::duplex(1 << 16);
                let (to_host, host_reads) = tokio::io::duplex(1 << 16);
                tokio::spawn(async move { worker.serve(worker_reads, worker_writes).await });
                wire.carry(from_host, to_worker, false);
                wire.carry(from_worker, to_host, true);
                Ok((host_reads, host_writes))
            }
        })
    }

    fn carry(
        self: &Arc<Self>,
        from: impl AsyncRead + Send + Unpin + 'static,
        mut to: impl AsyncWrite + Send + Unpin + 'static,
        is_to_host: bool,
    ) {
        let cut = self.cut.lock().unwrap().clone();
        let silenced = self.silenced.lock().unwrap().clone();
        let (in_flight, mut arriving) = mpsc::unbounded_channel();
        let wire = self.clone();
        let reading = async move {
            let mut lines = BufReader::new(from).lines();
            while let Ok(Some(line)) = lines.next_line().await {
                let arrives = Instant::now() + *wire.delay.lock().unwrap();
                for line in wire.pass(line, is_to_host) {
                    let _ = in_flight.send((arrives, line + "\n"));
                }
            }
        };
        let wire = self.clone();
        let writing = async move {
            while let Some(Some((arrives, line))) = silenced.run(arriving.recv()).await {
                if arrives > Instant::now() {
                    tokio::time::sleep_until(arrives).await;
                }
                if !silenced.is_cancelled() && to.write_all(line.as_bytes()).await.is_err() {
                    return;
                }
            }
            if silenced.is_cancelled() {
                let waiting = wire.waiting.lock().unwrap().clone().filter(|_| !is_to_host);
                while waiting.as_ref().is_some_and(|until| !until.is_cancelled()) {
                    let _ = to.write_all(b"\n").await;
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
                std::future::pending::<()>().await;
            }
        };
        tokio::spawn(async move { cut.run(async { tokio::join!(reading, writing) }).await });
    }

    fn pass(&self, mut line: String, is_to_host: bool) -> Vec<String> {
        if let Some((hosts, workers)) = &*self.renaming.lock().unwrap() {
            line = if is_to_host {
                line.replace(workers, hosts)
            } else {
                line.replace(hosts, workers)
            };
        }
        let log = if is_to_host { &self.to_host } else { &self.to_worker };
        log.lock().unwrap().push(line.clone());
        if is_to_host
            && let Some(tamper) = &mut *self.tamper.lock().unwrap()
            && let Ok(message) = serde_json::from_str(&line)
        {
            return tamper(message);
        }
        vec![line]
    }
}

pub(crate) struct Scene {
    root: TempDir,
    pub(crate) wire: Arc<Wire>,
    pub(crate) workspace: Workspace,
}

/// The file, search and shell tools.
pub(crate) fn usual_tools(runtime: RuntimeBuilder) -> RuntimeBuilder {
    let runtime = runtime.tools(toolyard_fs::tools()).tools(toolyard_search::tools());
    runtime.tool(Bash::new()).tool(TaskOutput::new()).tool(TaskStop::new())
}

impl Scene {
    pub(crate) async fn new() -> Self {
        Self::with_worker(|runtime| runtime).await
    }

    /// The worker has the usual tools, and what `more` adds.
    pub(crate) async fn with_worker(more: impl FnOnce(RuntimeBuilder) -> RuntimeBuilder) -> Self {
        Self::serving(more(usual_tools(Runtime::builder()))).await
    }

    pub(crate) async fn serving(runtime: RuntimeBuilder) -> Self {
        let root = tempfile::tempdir().unwrap();
        for folder in ["work", "home", "states"] {
            std::fs::create_dir(root.path().join(folder)).unwrap();
        }
        let runtime = runtime.home(root.path().join("home"));
        let worker = Worker::new(runtime.build().unwrap()).state_root(root.path().join("states"));
        let wire = Arc::new(Wire::default());
        let workspace = Workspace::connect(wire.endpoint(worker)).await.unwrap();
        Self { root, wire, workspace }
    }

    pub(crate) fn root(&self) -> PathBuf {
        self.root.path().canonicalize().unwrap()
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root().join("work").join(name)
    }

    pub(crate) fn write(&self, name: impl AsRef<Path>, text: &str) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// The folders that the worker keeps for sessions.
    pub(crate) fn state_folders(&self) -> Vec<PathBuf> {
        self.root().join("states").read_dir().unwrap().map(|it| it.unwrap().path()).collect()
    }

    pub(crate) fn builder(&self, host: RuntimeBuilder) -> SessionBuilder {
        host.build().unwrap().session_builder(self.path(""))
    }

    pub(crate) async fn open(&self, session: SessionBuilder) -> Session {
        self.workspace.open(session).await.unwrap()
    }

    /// A session that may do anything, on a host with no tools.
    pub(crate) async fn unrestricted(&self) -> Session {
        self.open(self.builder(Runtime::builder()).mode(Mode::BypassPermissions)).await
    }
}

pub(crate) fn tool_call(tool: &str, input: Value) -> ToolCall {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    ToolCall::new(format!("call-{}", CALLS.fetch_add(1, Relaxed)), tool, input)
}

pub(crate) fn read(name: impl AsRef<Path>) -> ToolCall {
    tool_call("Read", json!({"file_path": name.as_ref()}))
}

pub(crate) fn edit(name: &str, old: &str, new: &str) -> ToolCall {
    tool_call("Edit", json!({"file_path": name, "old_string": old, "new_string": new}))
}

pub(crate) fn write(name: &str, content: &str) -> ToolCall {
    tool_call("Write", json!({"file_path": name, "content": content}))
}

pub(crate) fn bash(command: &str) -> ToolCall {
    tool_call("Bash", json!({"command": command}))
}

pub(crate) async fn run(session: &Session, call: ToolCall) -> CallResult {
    session.turn([call]).await.into_results().remove(0)
}

/// The text of a call that must succeed.
pub(crate) async fn ok(session: &Session, call: ToolCall) -> String {
    let result = run(session, call).await;
    assert!(!result.is_error(), "{}", result.text());
    result.text()
}

/// The text of a call that must fail.
pub(crate) async fn failed(session: &Session, call: ToolCall) -> String {
    let result = run(session, call).await;
    assert!(result.is_error(), "{}", result.text());
    result.text()
}

#[track_caller]
pub(crate) fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{part:?} is not in: {}", text.as_ref());
}

/// Waits until `holds` does, or fails after a minute.
pub(crate) async fn until(mut holds: impl FnMut() -> bool) {
    let waiting = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting).await.unwrap();
}

/// Starts a job that writes its process's id to `pid`, and returns the job's id.
pub(crate) async fn start_job(scene: &Scene, session: &Session) -> String {
    let command = "echo $$ >pid.new && mv pid.new pid && echo STARTED && exec sleep 300";
    ok(session, tool_call("Bash", json!({"command": command, "run_in_background": true}))).await;
    until(|| scene.path("pid").exists()).await;
    session.state().jobs.list().last().unwrap().id().to_owned()
}

pub(crate) async fn until_its_process_has_gone(scene: &Scene) {
    let id = scene.read("pid");
    let is_alive = || {
        let mut probe = std::process::Command::new("sh");
        probe.args(["-c", "kill -0 $0", id.trim()]).output().unwrap().status.success()
    };
    until(|| !is_alive()).await;
}
