//! A conversation kept in a file.

mod file;

use std::io::{self, ErrorKind};
use std::path::PathBuf;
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
/// Lines are only appended, so a crash loses at most the last one. The file is created private to
/// its user and locked while it is open. A snapshot can grant permissions, so keep the file where
/// the model cannot write, and open none from a stranger.
///
/// ```
/// # use std::sync::Arc;
/// # use toolyard_agent::{Agent, Transcript};
/// # use toolyard_test::{ScriptedModel, ScriptedReply};
/// # #[tokio::main] async fn main() -> Result<(), toolyard_core::BoxError> {
/// # let bench = toolyard_test::ToolBench::builder().build()?;
/// # let (runtime, path) = (bench.runtime(), bench.root().join("chat.jsonl"));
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
    /// The fields of the latest one; empty if there is none.
    snapshot: Map<String, Value>,
    secrets: Secrets,
    /// A handle on the session of the agent that was attached.
    session: Option<Session>,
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
            let mut state = State::default();
            let lines = Lines::open(&path, |record| state.read(record));
            let lines = lines.and_then(|lines| state.latest_snapshot().map(|_| lines));
            let lines = lines.map_err(|error| naming(&path, "opened", &error))?;
            Ok(Self { path, lines: Arc::new(lines.into()), state: Arc::new(state.into()) })
        })
        .await?
    }

    /// The latest snapshot, for [`SessionBuilder::restore`](toolyard_dispatch::SessionBuilder::restore).
    pub fn snapshot(&self) -> Option<Snapshot> {
        // `open` has checked it.
        lock(&self.state).latest_snapshot().ok().flatten()
    }

    /// Gives an agent the saved history and system prompt. From here on, each of its messages is
    /// written as it comes, with its session's secrets masked. A run does not wait for that: a
    /// write that fails is tried again, and reported, by [`save`](Self::save).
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
                state.put(end, &Arc::new(message.clone()));
                // After a crash, a model that was told it is in a worktree or in plan mode must be.
                if message.content.iter().any(|block| matches!(block, Block::ToolResult(_)))
                    && let Some(snapshot) = state.session.as_ref().map(Session::snapshot)
                {
                    state.put_snapshot(snapshot);
                }
            }
            AgentEvent::Rewritten { history } => state.follow(history),
            _ => return,
        }
        let transcript = self.clone();
        drop(spawn_blocking(move || transcript.flush()));
    }

    /// Writes what the file lacks of the agent, and a snapshot of its session. Call it after each
    /// run.
    pub async fn save(&self, agent: &Agent) -> io::Result<()> {
        lock(&self.state).catch_up(agent);
        let transcript = self.clone();
        spawn_blocking(move || transcript.flush()).await?
    }

    /// Waits for the writes under way, and frees the file for another program.
    pub async fn close(&self) -> io::Result<()> {
        let transcript = self.clone();
        spawn_blocking(move || transcript.flush().and_then(|()| lock(&transcript.lines).close()))
            .await?
    }

    fn flush(&self) -> io::Result<()> {
        // Taken under the file's lock, so that lines keep their order.
        let mut lines = lock(&self.lines);
        let waiting = std::mem::take(&mut lock(&self.state).waiting);
        lines.append(&waiting).map_err(|error| naming(&self.path, "saved", &error))
    }
}

fn naming(path: &std::path::Path, verb: &str, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{} cannot be {verb}: {error}", path.display()))
}

impl State {
    fn read(&mut self, mut record: Value) -> io::Result<()> {
        let kind = record.get("type").and_then(Value::as_str).map(str::to_owned);
        let kind = kind.ok_or_else(|| invalid("it has no `type`"))?;
        let mut field = |name: &str| record[name].take();
        match kind.as_str() {
            "message" => {
                let index = serde_json::from_value(field("index"))?;
                if index > self.messages.len() {
                    return Err(invalid("a message before it is missing"));
                }
                self.set(index, Arc::new(serde_json::from_value(field("message"))?));
            }
            "truncate" => self.messages.truncate(serde_json::from_value(field("length"))?),
            "system_prompt" => self.system_prompt = serde_json::from_value(field("text"))?,
            "snapshot" => {
                let mut fields: Map<String, Value> = serde_json::from_value(field("snapshot"))?;
                let unchanged: Option<Vec<String>> = serde_json::from_value(field("unchanged"))?;
                for name in unchanged.unwrap_or_default() {
                    let earlier = self.snapshot.remove(&name);
                    fields.insert(
                        name,
                        earlier.ok_or_else(|| invalid("a snapshot before it is missing"))?,
                    );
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

    fn set(&mut self, index: usize, message: Arc<Message>) {
        match self.messages.get_mut(index) {
            Some(old) => *old = message,
            None => self.messages.push(message),
        }
    }

    fn put(&mut self, index: usize, message: &Arc<Message>) {
        if !self.messages.get(index).is_some_and(|old| Arc::ptr_eq(old, message) || old == message)
        {
            let message = self.secrets.masked_message(message);
            self.write(&json!({"type": "message", "index": index, "message": message}));
        }
        self.set(index, message.clone());
    }

    fn follow(&mut self, history: &[Arc<Message>]) {
        if history.len() < self.messages.len() {
            self.messages.truncate(history.len());
            self.write(&json!({"type": "truncate", "length": history.len()}));
        }
        history.iter().enumerate().for_each(|(index, message)| self.put(index, message));
    }

    fn catch_up(&mut self, agent: &Agent) {
        self.secrets = agent.session().state().secrets.clone();
        if self.system_prompt != agent.system_prompt {
            self.system_prompt.clone_from(&agent.system_prompt);
            let mut text = json!(agent.system_prompt);
            self.secrets.mask_json(&mut text);
            self.write(&json!({"type": "system_prompt", "text": text}));
        }
        self.follow(agent.history());
        self.put_snapshot(agent.session().snapshot());
    }

    /// The large parts, such as the tools' definitions, are written only when they have changed.
    fn put_snapshot(&mut self, snapshot: Snapshot) {
        let Value::Object(fields) = json!(snapshot) else { return };
        if fields == self.snapshot {
            return;
        }
        let (mut changed, mut unchanged) = (Map::new(), Vec::new());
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
            let is_newer = self.snapshot.get("version").and_then(Value::as_u64) > Some(1);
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
