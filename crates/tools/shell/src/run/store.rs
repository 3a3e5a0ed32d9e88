//! The file that holds a command's whole output, up to a cap.

use std::path::Path;

use toolyard_core::support::OutputFile;
use toolyard_core::{Context, StateDir, ToolError};

use super::launch::not_started;
use super::text::END_BYTES;

const MAX_FILE_BYTES: usize = 64 << 20;
/// The rest is kept for the end of the output and a line about the gap.
const MAX_BODY_BYTES: usize = MAX_FILE_BYTES - END_BYTES - 1024;

#[derive(Debug)]
pub(crate) struct Store {
    file: OutputFile,
    written: usize,
    skipped: u64,
    /// Why output is being skipped.
    full: Option<String>,
    is_gap_marked: bool,
}

impl Store {
    pub(crate) fn new(file: OutputFile) -> Self {
        Self { file, written: 0, skipped: 0, full: None, is_gap_marked: false }
    }

    /// Makes the file of a job that this call is about to start.
    pub(crate) async fn for_job(cx: &Context) -> Result<Self, ToolError> {
        let file = OutputFile::create(cx.session(), StateDir::JOBS, cx.call_id()).await;
        Ok(Self::new(file.map_err(not_started)?))
    }

    pub(crate) fn path(&self) -> &Path {
        self.file.path()
    }

    pub(crate) async fn append(&mut self, text: &str) {
        let room = if self.full.is_some() { 0 } else { MAX_BODY_BYTES - self.written };
        let (kept, rest) = text.split_at(text.floor_char_boundary(room));
        self.written += kept.len();
        self.skipped += rest.len() as u64;
        if !kept.is_empty()
            && let Err(error) = self.file.append(kept).await
        {
            self.skipped += kept.len() as u64;
            self.full = Some(error.to_string());
        }
        if !rest.is_empty() && self.full.is_none() {
            self.full = Some("the limit is 64 MiB".into());
            self.mark_gap().await;
        }
    }

    /// Ends a file that lacks something with the last of the output, if there is room by now.
    pub(crate) async fn add_end(&mut self, end: &str) {
        self.mark_gap().await;
        if self.is_gap_marked {
            let wanted = self.skipped.min(END_BYTES as u64) as usize;
            let end = &end[end.ceil_char_boundary(end.len().saturating_sub(wanted))..];
            // The model is told already that the file is not complete.
            let _ = self.file.append(end).await;
        }
    }

    /// What to tell the model about a job whose file lacks some of its output.
    pub(crate) fn loss(&self) -> Option<String> {
        let why = self.full.as_ref()?;
        Some(format!(
            "Not all of its output could be stored ({why}), so its file is incomplete. TaskOutput \
             still shows the output, or its two ends if it is long."
        ))
    }

    /// A sentence that says where the output is.
    pub(crate) fn whereabouts(&self) -> String {
        let path = self.path().display();
        match &self.full {
            None => format!("Read or Grep the whole output in {path}"),
            Some(why) => format!("Only part of the output could be kept ({why}), in {path}"),
        }
    }

    async fn mark_gap(&mut self) {
        if let Some(why) = self.full.as_ref().filter(|_| !self.is_gap_marked) {
            let mark = format!("\n[Output is left out from here: {why}.]\n");
            self.is_gap_marked = self.file.append(&mark).await.is_ok();
        }
    }
}
