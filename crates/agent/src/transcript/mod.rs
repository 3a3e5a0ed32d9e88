//! A conversation kept in a file.

mod file;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::{Map, Value, json};
use tokio::task::spawn_blocking;
use toolyard_core::support::lock;
use toolyard_core::{Block, Message, Secrets};
use toolyard_dispatch::{Session, Snapshot};

use self::file::{Lines, invalid};
use crate::{Agent, AgentEvent};

/// A conversation in a versioned JSON Lines file: its messages, its system prompt and snapshots of
/// its session. Clones share it.
///
/// Lines are only appended, so a crash loses at most the last one. Only its owner can read a new
/// file, and it is locked while it is open. A snapshot can grant permissions, so keep the file where
/// the model cannot write, and never open one that comes from a stranger.
///
/// ```
/// # use std::sync::Arc;
/// # use toolyard_agent::{Agent, Transcript};
/// # use toolyard_test::{ScriptedModel, ScriptedReply};
/// # #[tokio::main] async fn main() -> Result<(), toolyard_core::BoxError> {
/// # let bench = toolyard_test::ToolBench::builder().build()?;
/// # let runtime = bench.runtime();
/// # let path = bench.root().join("chat.jsonl");
/// # let model = Arc::new(ScriptedModel::new([ScriptedReply::new().text("Hello.")]));
/// let transcript = Transcript::open(path).await?; // new, or from an earlier process
/// let mut session = runtime.session_builder(".").model(model);
/// if let Some(snapshot) = transcript.snapshot() {
///     session = session.restore(snapshot);
/// }
/// let mut agent = transcript.attach(Agent::new(session.build()?)?);
///
/// let report = agent.run("Hello.").await;
/// transcript.save(&agent).await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Transcript {
    path: Arc<PathBuf>,
    lines: Arc<Mutex<Lines>>,
    state: Arc<Mutex<State>>,
}

/// What the file will hold once `waiting` is written.
#[derive(Default)]
struct State {
    messages: Vec<Arc<Message>>,
    system_prompt: Option<String>,
    /// The fields of the latest snapshot; empty if there is none.
    snapshot: Map<String, Value>,
    secrets: Secrets,
    /// A handle on the session of the agent that was attached.
    session: Option<Session>,
    /// The lines that have not been handed to the file yet.
    waiting: Vec<u8>,
}

impl Transcript {
    /// Reads the file, or creates it and its folders.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::ResourceBusy`] if it is in use, [`ErrorKind::Unsupported`] if it has a newer
    /// format, and [`ErrorKind::InvalidData`] if it is some other file or is damaged before its last
    /// line. It is then left as it is.
    pub async fn open(path: impl Into<PathBuf>) -> io::Result<Self> {
        let path = Arc::new(path.into());
        spawn_blocking(move || {
            let (lines, state) = load(&path).map_err(|error| with_path(&error, &path, "opened"))?;
            Ok(Self {
                path,
                lines: Arc::new(Mutex::new(lines)),
                state: Arc::new(Mutex::new(state)),
            })
        })
        .await?
    }

    /// The latest snapshot, for [`SessionBuilder::restore`](toolyard_dispatch::SessionBuilder::restore).
    pub fn snapshot(&self) -> Option<Snapshot> {
        // `open` has already refused a file whose snapshot cannot be read.
        lock(&self.state).latest_snapshot().ok().flatten()
    }

    /// Gives an agent the saved history and system prompt. From here on, each of its messages is
    /// written as it comes, with its session's secrets masked.
    ///
    /// A run does not wait for these writes. If one fails, [`save`](Self::save) tries it again and
    /// reports the error.
    #[must_use]
    pub fn attach(&self, agent: Agent) -> Agent {
        let mut state = lock(&self.state);
        state.secrets = agent.session().state().secrets.clone();
        state.session = Some(agent.session().handle());
        let recorder = self.clone();
        let agent =
            agent.with_history(state.messages.clone()).observe(move |event| recorder.record(event));
        match &state.system_prompt {
            Some(prompt) => agent.with_saved_system_prompt(prompt),
            None => agent,
        }
    }

    fn record(&self, event: AgentEvent<'_>) {
        let mut state = lock(&self.state);
        match event {
            AgentEvent::Message(message) => {
                let end = state.messages.len();
                state.put_message(end, &Arc::new(message.clone()));
                // A result may tell the model that it is now in a worktree or in plan mode. Save the
                // session with it, so that this is still true after a crash.
                let has_results =
                    message.content.iter().any(|block| matches!(block, Block::ToolResult(_)));
                if has_results && let Some(session) = &state.session {
                    let snapshot = session.snapshot();
                    state.put_snapshot(snapshot);
                }
            }
            AgentEvent::Rewritten { history } => state.put_history(history),
            _ => return,
        }
        let transcript = self.clone();
        // An observer must not wait, so the write goes on in the background.
        spawn_blocking(move || transcript.flush());
    }

    /// Brings the file up to date with the agent's history and system prompt, and adds a snapshot
    /// of its session. Call it after each run.
    ///
    /// # Errors
    ///
    /// If the file cannot be written, or has been closed. The next `save` tries the same lines
    /// again.
    pub async fn save(&self, agent: &Agent) -> io::Result<()> {
        lock(&self.state).catch_up(agent);
        let transcript = self.clone();
        spawn_blocking(move || transcript.flush()).await?
    }

    /// Waits for the writes under way, and frees the file for another program.
    ///
    /// # Errors
    ///
    /// If the last lines cannot be written, or the file cannot be unlocked.
    pub async fn close(&self) -> io::Result<()> {
        let transcript = self.clone();
        spawn_blocking(move || {
            transcript.flush()?;
            lock(&transcript.lines).close()
        })
        .await?
    }

    fn flush(&self) -> io::Result<()> {
        // Lock the file before taking the lines, so that two flushes cannot write out of order.
        let mut lines = lock(&self.lines);
        let waiting = std::mem::take(&mut lock(&self.state).waiting);
        lines.append(&waiting).map_err(|error| with_path(&error, &self.path, "saved"))
    }
}

fn load(path: &Path) -> io::Result<(Lines, State)> {
    let mut state = State::default();
    let lines = Lines::open(path, |record| state.read(record))?;
    // Refuse an unreadable snapshot now, since `Transcript::snapshot` cannot report an error.
    state.latest_snapshot()?;
    Ok((lines, state))
}

fn with_path(error: &io::Error, path: &Path, verb: &str) -> io::Error {
    io::Error::new(error.kind(), format!("{} cannot be {verb}: {error}", path.display()))
}

impl State {
    fn read(&mut self, mut record: Value) -> io::Result<()> {
        let Some(kind) = record["type"].as_str().map(str::to_owned) else {
            return Err(invalid("it has no `type`"));
        };
        let mut field = |name: &str| record[name].take();
        match kind.as_str() {
            "message" => {
                let index = serde_json::from_value(field("index"))?;
                if index > self.messages.len() {
                    return Err(invalid("a message before it is missing"));
                }
                let message = serde_json::from_value(field("message"))?;
                self.set_message(index, Arc::new(message));
            }
            "truncate" => self.messages.truncate(serde_json::from_value(field("length"))?),
            "system_prompt" => self.system_prompt = serde_json::from_value(field("text"))?,
            "snapshot" => {
                let mut fields: Map<String, Value> = serde_json::from_value(field("snapshot"))?;
                let unchanged: Option<Vec<String>> = serde_json::from_value(field("unchanged"))?;
                for name in unchanged.unwrap_or_default() {
                    let Some(earlier) = self.snapshot.remove(&name) else {
                        return Err(invalid("a snapshot before it is missing"));
                    };
                    fields.insert(name, earlier);
                }
                self.snapshot = fields;
            }
            // A later release may add records that this one can do without.
            _ => {}
        }
        Ok(())
    }

    fn write(&mut self, record: &Value) {
        self.waiting.extend(format!("{record}\n").bytes());
    }

    fn set_message(&mut self, index: usize, message: Arc<Message>) {
        match self.messages.get_mut(index) {
            Some(old) => *old = message,
            None => self.messages.push(message),
        }
    }

    /// Sets the message at `index`, and writes it unless the file already has it there.
    fn put_message(&mut self, index: usize, message: &Arc<Message>) {
        let is_saved =
            self.messages.get(index).is_some_and(|old| Arc::ptr_eq(old, message) || old == message);
        if !is_saved {
            let message = self.secrets.masked_message(message);
            self.write(&json!({"type": "message", "index": index, "message": message}));
        }
        self.set_message(index, message.clone());
    }

    /// Writes the records that turn the saved messages into `history`.
    fn put_history(&mut self, history: &[Arc<Message>]) {
        if history.len() < self.messages.len() {
            self.messages.truncate(history.len());
            self.write(&json!({"type": "truncate", "length": history.len()}));
        }
        for (index, message) in history.iter().enumerate() {
            self.put_message(index, message);
        }
    }

    fn catch_up(&mut self, agent: &Agent) {
        self.secrets = agent.session().state().secrets.clone();
        if self.system_prompt != agent.system_prompt {
            self.system_prompt.clone_from(&agent.system_prompt);
            let mut text = json!(agent.system_prompt);
            self.secrets.mask_json(&mut text);
            self.write(&json!({"type": "system_prompt", "text": text}));
        }
        self.put_history(agent.history());
        self.put_snapshot(agent.session().snapshot());
    }

    /// The large parts, such as the tools' definitions, are written only when they have changed.
    fn put_snapshot(&mut self, snapshot: Snapshot) {
        let Value::Object(fields) = json!(snapshot) else { return };
        if fields == self.snapshot {
            return;
        }
        let mut changed = Map::new();
        let mut unchanged = Vec::new();
        for (name, value) in &fields {
            if value.is_object() && self.snapshot.get(name) == Some(value) {
                unchanged.push(name);
            } else {
                changed.insert(name.clone(), value.clone());
            }
        }
        self.write(&json!({"type": "snapshot", "snapshot": changed, "unchanged": unchanged}));
        self.snapshot = fields;
    }

    fn latest_snapshot(&self) -> io::Result<Option<Snapshot>> {
        if self.snapshot.is_empty() {
            return Ok(None);
        }
        serde_json::from_value(self.snapshot.clone().into()).map_err(|error| {
            let version = self.snapshot.get("version").and_then(Value::as_u64);
            let is_newer = version.is_some_and(|version| version > 1);
            let kind = if is_newer { ErrorKind::Unsupported } else { ErrorKind::InvalidData };
            io::Error::new(kind, format!("its last snapshot cannot be read: {error}"))
        })
    }
}

impl std::fmt::Debug for Transcript {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Transcript").field("path", &self.path).finish_non_exhaustive()
    }
}
