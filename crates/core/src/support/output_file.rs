//! A file in a session's state folder, for output that is too long to show.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::far::StoreResult;
use crate::support::spawn_blocking;
use crate::{Budget, SessionState, StateDir};

/// A private file whose bytes are charged to the session's budget. No method blocks.
#[derive(Debug)]
pub struct OutputFile {
    path: PathBuf,
    file: Arc<File>,
    budget: Budget,
}

impl OutputFile {
    /// Creates a file that is named after a call, in a folder of the session's state folder.
    pub async fn create(
        session: &SessionState,
        folder: &'static str,
        call_id: &str,
    ) -> io::Result<Self> {
        let state_dir = session.state_dir.clone();
        let stem = call_id.to_owned();
        let created = spawn_blocking(move || state_dir.create_file(folder, &stem)).await??;
        Ok(Self::adopt(created, session))
    }

    /// Takes over a file that the state folder has created.
    pub fn adopt((path, file): (PathBuf, File), session: &SessionState) -> Self {
        Self { path, file: Arc::new(file), budget: session.budget.clone() }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Adds text to the end, unless the budget of stored output is spent.
    pub async fn append(&self, text: &str) -> io::Result<()> {
        charge(&self.budget, text)?;
        self.write(text).await
    }

    /// Stores a whole result where the session's tools can read it, which may be in a remote
    /// workspace, and returns its path. If the budget refuses it, no file is made.
    pub async fn store(session: &SessionState, call_id: &str, text: &str) -> io::Result<PathBuf> {
        if let Some(workspace) = &session.elsewhere {
            let mut result = StoreResult { call_id: call_id.to_owned(), text: text.to_owned() };
            session.secrets.mask(&mut result.text);
            return result.send_to(workspace).await;
        }
        charge(&session.budget, text)?;
        let file = Self::create(session, StateDir::RESULTS, call_id).await?;
        if let Err(error) = file.write(text).await {
            // Nobody will be told of the part that was written, and it keeps a full disk full.
            let _ = spawn_blocking(move || std::fs::remove_file(file.path)).await;
            return Err(error);
        }
        Ok(file.path)
    }

    async fn write(&self, text: &str) -> io::Result<()> {
        let file = self.file.clone();
        let text = text.to_owned();
        spawn_blocking(move || file.as_ref().write_all(text.as_bytes())).await?
    }
}

fn charge(budget: &Budget, text: &str) -> io::Result<()> {
    budget.charge_stored_bytes(text.len() as u64).map_err(io::Error::other)
}
