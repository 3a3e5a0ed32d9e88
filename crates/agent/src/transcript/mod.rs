//! A conversation kept in a file.

mod file;
mod read;
mod state;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::runtime::Handle;
use toolyard_core::support::{lock, spawn_blocking};
use toolyard_disk::CommandUndo;
use toolyard_dispatch::Snapshot;

use self::file::Lines;
use self::read::Reader;
pub(crate) use self::state::State;
use crate::Agent;
use crate::history::{History, Keeps};

const PATIENCE_WITH_WORKSPACE: Duration = Duration::from_secs(10);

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
    real_path: Option<Arc<PathBuf>>,
    lines: Arc<Mutex<Lines>>,
    state: Arc<Mutex<State>>,
}

impl Transcript {
    /// Reads the file, or creates it and its folders.
    ///
    /// # Errors
    ///
    /// [`io::ErrorKind::ResourceBusy`] if it is in use, [`io::ErrorKind::Unsupported`] if it has a newer
    /// format, and [`io::ErrorKind::InvalidData`] if it is some other file or is damaged before its last
    /// line. It is then left as it is.
    pub async fn open(path: impl Into<PathBuf>) -> io::Result<Self> {
        let path = Arc::new(path.into());
        spawn_blocking(move || {
            let (lines, state) = load(&path).map_err(|error| with_path(&error, &path, "opened"))?;
            Ok(Self {
                real_path: path.canonicalize().ok().map(Arc::new),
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
    pub fn attach(&self, mut agent: Agent) -> Agent {
        if let Some(file) = &self.real_path
            && let Some(commands) = agent.session.state().extensions.get::<CommandUndo>()
        {
            commands.leave_out(file);
        }
        let mut state = lock(&self.state);
        state.follow(&agent);
        agent.start_from(state.history.clone());
        agent.steering.restore(state.waiting.clone());
        agent.transcripts.push(self.clone());
        match &state.system_prompt {
            Some(prompt) => agent.with_saved_system_prompt(prompt),
            None => agent,
        }
    }

    /// Makes a change, and writes it in the background, since a run must not wait for the disk.
    pub(crate) fn record(&self, change: impl FnOnce(&mut State)) {
        let mut state = lock(&self.state);
        change(&mut state);
        // One waiting flush takes all new lines. With one for each change, a slow disk would fill
        // the threads that the tools need.
        let is_taken_care_of = state.next_flush.as_ref().is_some_and(|task| !task.is_finished());
        // Outside a runtime, the lines wait for the next write.
        if !state.unwritten.is_empty()
            && !is_taken_care_of
            && let Ok(runtime) = Handle::try_current()
        {
            let transcript = self.clone();
            state.next_flush = Some(runtime.spawn_blocking(move || transcript.flush()));
        }
    }

    /// Brings the file up to date with the agent's history and system prompt, and adds a snapshot
    /// of its session. Call it after each run.
    ///
    /// # Errors
    ///
    /// If the file cannot be written, or has been closed. The next `save` tries the same lines
    /// again.
    pub async fn save(&self, agent: &Agent) -> io::Result<()> {
        // What jobs have changed so far gets its checkpoints, so that those are saved too.
        let state = agent.session.state();
        if state.extensions.get::<CommandUndo>().is_some() {
            agent.session.mark().await;
        } else if agent.session.is_remote() && !state.jobs.list().is_empty() {
            // The conversation must be saved even if the workspace cannot be reached.
            let _ = tokio::time::timeout(PATIENCE_WITH_WORKSPACE, agent.session.mark()).await;
        }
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
        lock(&self.state).put_waiting();
        let transcript = self.clone();
        spawn_blocking(move || {
            transcript.flush()?;
            lock(&transcript.lines).close()
        })
        .await?
    }

    /// Reads the history again, keeping what is needed to go back to the user's message with this
    /// index, of `count` in all.
    pub(crate) async fn history_for(&self, index: usize, count: usize) -> io::Result<History> {
        let transcript = self.clone();
        let read = move || {
            transcript.flush()?;
            let mut reader = Reader::new(Keeps::Only(index));
            let mut outcome = lock(&transcript.lines).read_again(|record| reader.read(record));
            let history = reader.finish().history;
            if history.user_messages().count() != count {
                outcome = outcome.and(Err(file::invalid("it holds another conversation now")));
            }
            outcome.map(|()| history).map_err(|error| with_path(&error, &transcript.path, "read"))
        };
        spawn_blocking(read).await?
    }

    fn flush(&self) -> io::Result<()> {
        // Lock the file before taking the lines, so that two flushes cannot write out of order.
        let mut lines = lock(&self.lines);
        let unwritten = {
            let mut state = lock(&self.state);
            state.next_flush = None;
            std::mem::take(&mut state.unwritten)
        };
        lines.append(&unwritten).map_err(|error| with_path(&error, &self.path, "saved"))
    }
}

fn load(path: &Path) -> io::Result<(Lines, State)> {
    let mut reader = Reader::new(Keeps::Nothing);
    let lines = Lines::open(path, |record| reader.read(record))?;
    let state = reader.finish();
    // Refuse an unreadable snapshot now, since `Transcript::snapshot` cannot report an error.
    state.latest_snapshot()?;
    Ok((lines, state))
}

fn with_path(error: &io::Error, path: &Path, verb: &str) -> io::Error {
    io::Error::new(error.kind(), format!("{} cannot be {verb}: {error}", path.display()))
}

impl std::fmt::Debug for Transcript {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Transcript").field("path", &self.path).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stalled_disk_leaves_the_tools_their_threads_and_loses_no_line() {
        let runtime = tokio::runtime::Builder::new_current_thread().max_blocking_threads(2).build();
        let runtime = runtime.unwrap();
        let bench = toolyard_test::ToolBench::builder().build().unwrap();
        let path = bench.root().join("chat.jsonl");
        let transcript = runtime.block_on(Transcript::open(&path)).unwrap();
        let _entered = runtime.enter();

        let stalled = lock(&transcript.lines);
        for _ in 0..100 {
            transcript.record(|state| state.unwritten.extend(b"line\n"));
        }
        let (sender, receiver) = std::sync::mpsc::channel();
        spawn_blocking(move || sender.send(()));
        let other_work = receiver.recv_timeout(Duration::from_secs(30));
        let flush = lock(&transcript.state).next_flush.take().unwrap();
        drop(stalled);

        other_work.unwrap();
        runtime.block_on(flush).unwrap().unwrap();
        assert!(std::fs::read_to_string(path).unwrap().ends_with(&"line\n".repeat(100)));
    }
}
