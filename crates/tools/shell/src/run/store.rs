//! The file that holds a command's whole output, up to a cap.

use std::io;
use std::path::{Path, PathBuf};

use tokio::io::AsyncWriteExt;
use toolyard_core::{Budget, Context, StateDir, ToolError};

use super::launch::not_started;
use super::text::END_BYTES;

const MAX_FILE_BYTES: usize = 64 << 20;
/// The rest is kept for the end of the output and a line about the gap.
const MAX_BODY_BYTES: usize = MAX_FILE_BYTES - END_BYTES - 1024;

#[derive(Debug)]
pub(crate) struct Store {
    path: PathBuf,
    file: tokio::fs::File,
    budget: Budget,
    written: usize,
    skipped: u64,
    /// Why output is being skipped.
    full: Option<String>,
}

impl Store {
    pub(crate) fn new((path, file): (PathBuf, std::fs::File), budget: Budget) -> Self {
        Self { path, file: file.into(), budget, written: 0, skipped: 0, full: None }
    }

    /// Makes the file of a job that this call is about to start.
    pub(crate) async fn for_job(cx: &Context) -> Result<Self, ToolError> {
        let create = |cx: &Context| {
            cx.session().state_dir.create_file(StateDir::JOBS, cx.call_id()).map_err(not_started)
        };
        Ok(Self::new(cx.blocking(create).await?, cx.session().budget.clone()))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) async fn append(&mut self, text: &str) {
        let room = if self.full.is_some() { 0 } else { MAX_BODY_BYTES - self.written };
        let (kept, rest) = text.split_at(text.floor_char_boundary(room));
        self.written += kept.len();
        self.skipped += rest.len() as u64;
        if !kept.is_empty() {
            self.write(kept).await;
        }
        if !rest.is_empty() && self.full.is_none() {
            self.full = Some("the limit is 64 MiB".into());
            self.write("\n[Output is left out from here: this file is limited to 64 MiB.]\n").await;
        }
    }

    /// Completes the file, given the last of the output.
    pub(crate) async fn finish(&mut self, end: &str) {
        let wanted = self.skipped.min(END_BYTES as u64) as usize;
        if wanted > 0 {
            self.write(&end[end.ceil_char_boundary(end.len().saturating_sub(wanted))..]).await;
        }
        if let Err(error) = self.file.flush().await {
            self.full = Some(error.to_string());
        }
    }

    /// A sentence that says where the output is.
    pub(crate) fn whereabouts(&self) -> String {
        let path = self.path.display();
        match &self.full {
            None => format!("Read or Grep the whole output in {path}"),
            Some(why) => format!("Only part of the output could be kept ({why}), in {path}"),
        }
    }

    async fn write(&mut self, text: &str) {
        let written = async {
            self.budget.charge_stored_bytes(text.len() as u64).map_err(io::Error::other)?;
            self.file.write_all(text.as_bytes()).await
        };
        if let Err(error) = written.await {
            self.full = Some(error.to_string());
        }
    }
}
