//! The file that a command hook's `transcript_path` names.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolyard_core::support::{lock, spawn_blocking};
use toolyard_core::{Extension, Message, SessionState};

use crate::HookSession;

const FOLDER: &str = "transcripts";
const FORMAT_VERSION: u32 = 1;

/// How many messages the file holds, and the last of them.
#[derive(Default)]
struct Written(Mutex<Option<(usize, Arc<Message>)>>);

impl Extension for Written {}

/// Brings the file up to date. It is empty if the host has not given the conversation.
pub(crate) async fn path(session: &HookSession) -> String {
    let session = session.clone();
    let updated = spawn_blocking(move || update(&session)).await;
    match updated.unwrap_or_else(|crash| Err(crash.into())) {
        Ok(path) => path.to_string_lossy().into_owned(),
        Err(error) => {
            tracing::warn!("The transcript for hooks cannot be written: {error}");
            String::new()
        }
    }
}

pub(crate) fn file_name(session: &SessionState) -> String {
    let id = session.agent.as_ref().map_or(&session.id, |agent| &agent.id);
    let stem: String = id.chars().filter(char::is_ascii_alphanumeric).collect();
    format!("{stem}.jsonl")
}

pub(crate) fn line(message: &Message, HookSession { state, cwd, .. }: &HookSession) -> Value {
    json!({
        "formatVersion": FORMAT_VERSION, "type": message.role,
        "message": state.secrets.masked_message(message),
        "sessionId": state.id, "cwd": cwd.to_string_lossy(),
    })
}

fn update(session: &HookSession) -> io::Result<PathBuf> {
    let state = &session.state;
    let path = state.state_dir.create_folder(FOLDER)?.join(file_name(state));
    let mut file = OpenOptions::new().create(true).append(true).open(&path)?;
    let Some(messages) = &session.history else { return Ok(path) };

    let written = state.extensions.get_or_default::<Written>();
    let mut written = lock(&written.0);
    let goes_on = |(count, last): &(usize, Arc<Message>)| messages.get(count - 1) == Some(last);
    let kept = written.take().filter(goes_on).map_or(0, |(count, _)| count);
    if kept == 0 {
        // The history has been compacted, or the file is an earlier process's.
        std::fs::write(&path, "")?;
    }
    let mut lines = String::new();
    for message in &messages[kept..] {
        lines.extend([line(message, session).to_string().as_str(), "\n"]);
    }
    file.write_all(lines.as_bytes())?;
    *written = messages.last().map(|last| (messages.len(), last.clone()));
    Ok(path)
}
