//! The file that a command hook's `transcript_path` names.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::json;
use toolyard_core::support::lock;
use toolyard_core::{Extension, Message};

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
    let updated = tokio::task::spawn_blocking(move || update(&session)).await;
    match updated.unwrap_or_else(|crash| Err(crash.into())) {
        Ok(path) => path.to_string_lossy().into_owned(),
        Err(error) => {
            tracing::warn!("The transcript for hooks cannot be written: {error}");
            String::new()
        }
    }
}

fn update(HookSession { state: session, cwd, history, .. }: &HookSession) -> io::Result<PathBuf> {
    let id = session.agent.as_ref().map_or(&session.id, |agent| &agent.id);
    let stem: String = id.chars().filter(char::is_ascii_alphanumeric).collect();
    let path = session.state_dir.create_folder(FOLDER)?.join(format!("{stem}.jsonl"));
    let mut file = OpenOptions::new().create(true).append(true).open(&path)?;
    let Some(messages) = history else { return Ok(path) };

    let written = session.extensions.get_or_default::<Written>();
    let mut written = lock(&written.0);
    let goes_on = |(count, last): &(usize, Arc<Message>)| messages.get(count - 1) == Some(last);
    let kept = written.take().filter(goes_on).map_or(0, |(count, _)| count);
    if kept == 0 {
        // The history has been compacted, or the file is an earlier process's.
        std::fs::write(&path, "")?;
    }
    let mut lines = String::new();
    for message in &messages[kept..] {
        let line = json!({
            "formatVersion": FORMAT_VERSION, "type": message.role,
            "message": session.secrets.masked_message(message),
            "sessionId": session.id, "cwd": cwd.to_string_lossy(),
        });
        lines.extend([line.to_string().as_str(), "\n"]);
    }
    file.write_all(lines.as_bytes())?;
    *written = messages.last().map(|last| (messages.len(), last.clone()));
    Ok(path)
}
