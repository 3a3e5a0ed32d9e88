//! The workspace's copy of the transcript. Each hook brings what is new since the last.

use std::fs::OpenOptions;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::json;
use toolyard_core::support::{lock, spawn_blocking};
use toolyard_core::{Extension, Message, SessionState, StateDir};

use crate::HookSession;
use crate::protocol::transcript;

/// With more, the link could refuse the whole question.
const MAX_BYTES: usize = 48 << 20;
/// Not the usual one, in case the two sides have one state folder.
const FOLDER: &str = "workspace-transcripts";

/// How far the worker's file goes.
#[derive(Debug, Clone)]
struct End {
    messages: usize,
    last: Arc<Message>,
    bytes: u64,
}

#[derive(Default)]
struct Sent(Mutex<Option<End>>);

impl Extension for Sent {}

/// Hooks that run side by side bring the same lines, so these have their place in the file.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Addition {
    name: String,
    /// `None` if the host has not given the conversation. The file then stays as it is.
    offset: Option<u64>,
    lines: String,
    #[serde(skip)]
    end: Option<End>,
}

impl Addition {
    /// On the host. `None` if it is too large.
    pub(super) async fn for_session(session: &HookSession, from_the_start: bool) -> Option<Self> {
        let name = transcript::file_name(&session.state);
        let Some(messages) = session.history.clone() else {
            return Some(Self { name, offset: None, lines: String::new(), end: None });
        };
        let sent = lock(&session.state.extensions.get_or_default::<Sent>().0).clone();
        let goes_on = |end: &End| messages.get(end.messages - 1) == Some(&end.last);
        let sent = sent.filter(|end| !from_the_start && goes_on(end));
        let (kept, offset) = sent.map_or((0, 0), |end| (end.messages, end.bytes));

        let session = session.clone();
        let render = move || {
            let mut lines = String::new();
            for message in &messages[kept..] {
                lines += &line_without_results(message, &session);
                lines.push('\n');
            }
            let bytes = offset + lines.len() as u64;
            let end = messages.last().cloned();
            let end = end.map(|last| End { messages: messages.len(), last, bytes });
            Self { name, offset: Some(offset), lines, end }
        };
        spawn_blocking(render).await.ok().filter(|addition| addition.lines.len() <= MAX_BYTES)
    }

    pub(super) fn note_sent(&self, state: &SessionState) {
        if self.offset.is_some() {
            lock(&state.extensions.get_or_default::<Sent>().0).clone_from(&self.end);
        }
    }

    /// In the worker. Returns the file's path, or `None` if the file lacks what comes before.
    pub(super) async fn write(self, state: &SessionState) -> Option<String> {
        let folder = state.state_dir.clone();
        let written = spawn_blocking(move || self.write_in(&folder)).await;
        match written.unwrap_or_else(|crash| Err(crash.into())) {
            Ok(path) => Some(path?.to_string_lossy().into_owned()),
            Err(error) => {
                tracing::warn!("The transcript for hooks cannot be written: {error}");
                Some(String::new())
            }
        }
    }

    fn write_in(self, state_dir: &StateDir) -> io::Result<Option<PathBuf>> {
        let path = state_dir.create_folder(FOLDER)?.join(self.name);
        let mut file = OpenOptions::new().create(true).truncate(false).write(true).open(&path)?;
        let Some(offset) = self.offset else { return Ok(Some(path)) };
        if file.metadata()?.len() < offset {
            return Ok(None);
        }
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(self.lines.as_bytes())?;
        if offset == 0 {
            // Only now, since another hook may be reading the same lines.
            file.set_len(self.lines.len() as u64)?;
        }
        Ok(Some(path))
    }
}

/// What the host's tools return is not for the worker, and a result does not say whose it is.
fn line_without_results(message: &Message, session: &HookSession) -> String {
    let mut line = transcript::line(message, session);
    for block in line["message"]["content"].as_array_mut().into_iter().flatten() {
        if block["type"].as_str().is_some_and(|kind| kind.ends_with("tool_result")) {
            block["content"] = json!("[left out]");
        }
    }
    line.to_string()
}
