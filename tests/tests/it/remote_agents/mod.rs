//! The agent loop and the sub-agent family in a remote session.
//!
//! The worker is in this process, but the wire between the two renames a folder: what the host
//! calls `near` is `away` in the worker. So a host that opens a far path finds a decoy, or nothing.

mod agents;
mod fuzz;
mod instructions;
mod rewind;
mod rig;
mod skills;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use toolyard::agent::{Agent, ProjectInstructions};
use toolyard::remote::{Endpoint, Worker, Workspace, default_worker};
use toolyard::{
    CallResult, Cancellation, Mode, Runtime, RuntimeBuilder, RuntimeBuilderExt, Session,
    SessionBuilder, Settings, ToolCall, Trust,
};
use toolyard_test::{ScriptedModel, ScriptedReply};

type Tamper = Box<dyn Fn(String) -> String + Send>;

#[derive(Default)]
struct Wire {
    to_worker: Mutex<Vec<String>>,
    tamper: Mutex<Option<Tamper>>,
    cut: Mutex<Cancellation>,
    is_unreachable: AtomicBool,
}

impl Wire {
    fn carry(self: &Arc<Self>, from: DuplexStream, mut to: DuplexStream, root: &Path, up: bool) {
        let [near, away] = ["near", "away"].map(|name| root.join(name).display().to_string());
        let wire = self.clone();
        let carrying = async move {
            let mut lines = BufReader::new(from).lines();
            while let Ok(Some(mut line)) = lines.next_line().await {
                if up {
                    line = line.replace(&away, &near);
                    if let Some(tamper) = &*wire.tamper.lock().unwrap() {
                        line = tamper(line);
                    }
                } else {
                    line = line.replace(&near, &away);
                    wire.to_worker.lock().unwrap().push(line.clone());
                }
                if to.write_all((line + "\n").as_bytes()).await.is_err() {
                    return;
                }
            }
        };
        let cut = self.cut.lock().unwrap().clone();
        tokio::spawn(async move { cut.run(carrying).await });
    }
}

struct Scene {
    _scratch: TempDir,
    root: PathBuf,
    wire: Arc<Wire>,
    workspace: Workspace,
    trust: Trust,
}

impl Scene {
    async fn new() -> Self {
        Self::with_worker(default_worker()).await
    }

    async fn with_worker(worker: Worker) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        for folder in ["near/work", "away/work", "away/states", "home"] {
            std::fs::create_dir_all(root.join(folder)).unwrap();
        }
        let worker = worker.state_root(root.join("away/states"));
        let wire = Arc::new(Wire::default());
        let (dialled, renamed) = (wire.clone(), root.clone());
        let endpoint = Endpoint::dial(move || {
            let (wire, root, worker) = (dialled.clone(), renamed.clone(), worker.clone());
            async move {
                if wire.is_unreachable.load(Relaxed) {
                    return Err(std::io::Error::other("NO-ROUTE"));
                }
                let [down, into, out_of, up] = [(); 4].map(|()| tokio::io::duplex(1 << 16));
                tokio::spawn(async move { worker.serve(into.1, out_of.0).await });
                wire.carry(down.1, into.0, &root, false);
                wire.carry(out_of.1, up.0, &root, true);
                Ok((up.1, down.0))
            }
        });
        let workspace = Workspace::connect(endpoint).await.unwrap();
        Self { _scratch: scratch, root, wire, workspace, trust: Trust::Trusted }
    }

    /// `name` starts at the scene's root.
    fn put(&self, name: &str, text: &str) {
        let path = self.root.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    /// Writes a file of the far project.
    fn far(&self, name: &str, text: &str) {
        self.put(&format!("away/work/{name}"), text);
    }

    /// Writes a file where the host would find the far project's.
    fn decoy(&self, name: &str, text: &str) {
        self.put(&format!("near/work/{name}"), text);
    }

    fn far_file(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(self.root.join("away/work").join(name)).ok()
    }

    fn host_is_untouched(&self) -> bool {
        self.root.join("near/work").read_dir().unwrap().next().is_none()
    }

    /// Runs a script in the far project.
    fn sh(&self, script: &str) -> String {
        let mut command = std::process::Command::new("sh");
        command.args(["-ec", script]).current_dir(self.root.join("away/work"));
        let output = command.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn host(&self, model: &ScriptedModel) -> RuntimeBuilder {
        let home = self.root.join("home");
        let loader = Settings::loader_for_workspaces().home(Some(&home)).managed_file(None);
        let settings = loader.skills_in_subfolders().trust(self.trust).load().unwrap();
        let runtime = Runtime::builder().default_tools().settings(&settings).home(home);
        runtime.model(Arc::new(model.clone()))
    }

    /// A session that may do anything, and follows instructions.
    fn builder(&self, host: RuntimeBuilder) -> SessionBuilder {
        let session = host.build().unwrap().session_builder(self.root.join("near/work"));
        session.mode(Mode::BypassPermissions).extension(ProjectInstructions::new())
    }

    async fn open(&self, session: SessionBuilder) -> Session {
        self.workspace.open(session).await.unwrap()
    }

    async fn session(&self, model: &ScriptedModel) -> Session {
        self.open(self.builder(self.host(model))).await
    }

    async fn agent(&self, model: &ScriptedModel) -> Agent {
        Agent::new(self.session(model).await).unwrap()
    }

    /// How many of the host's messages hold this text.
    fn sent(&self, text: &str) -> usize {
        self.wire.to_worker.lock().unwrap().iter().filter(|line| line.contains(text)).count()
    }

    /// Ends the link, and waits until the host has noticed.
    async fn cut(&self, session: &Session) {
        let was_unreachable = self.wire.is_unreachable.swap(true, Relaxed);
        std::mem::take(&mut *self.wire.cut.lock().unwrap()).cancel();
        session.mark().await;
        self.wire.is_unreachable.store(was_unreachable, Relaxed);
    }
}

fn script<const N: usize>(replies: [ScriptedReply; N]) -> ScriptedModel {
    ScriptedModel::new(replies)
}

fn says(text: &str) -> ScriptedReply {
    ScriptedReply::new().text(text)
}

fn uses(tool: &str, input: Value) -> ScriptedReply {
    ScriptedReply::new().call(tool, input)
}

fn reads(name: &str) -> ScriptedReply {
    uses("Read", json!({"file_path": name}))
}

fn writes(name: &str, content: &str) -> ScriptedReply {
    uses("Write", json!({"file_path": name, "content": content}))
}

fn runs(command: &str) -> ScriptedReply {
    uses("Bash", json!({"command": command}))
}

async fn call(session: &Session, tool: &str, input: Value) -> CallResult {
    let id = toolyard::support::random_id();
    session.turn([ToolCall::new(id, tool, input)]).await.into_results().remove(0)
}

/// The last message of one of the model's requests, as JSON.
fn last_message(model: &ScriptedModel, request: usize) -> String {
    json!(**model.requests()[request].messages.last().unwrap()).to_string()
}

#[track_caller]
fn has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{part:?} is not in: {}", text.as_ref());
}

#[track_caller]
fn lacks(text: impl AsRef<str>, part: &str) {
    assert!(!text.as_ref().contains(part), "{part:?} is in: {}", text.as_ref());
}
