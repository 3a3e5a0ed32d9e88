//! Keeping a command's output in constant memory: masked, decoded, and spilled to a file if long.

use std::path::PathBuf;

use toolyard_core::support::OutputFile;
use toolyard_core::{Context, SecretFilter};

use super::store::Store;
use super::text::{Decoder, END_BYTES, MAX_CHARS, abridge};

#[derive(Debug)]
pub(crate) struct Capture {
    secrets: SecretFilter,
    decoder: Decoder,
    /// All of the output, until it is too long.
    start: String,
    start_chars: usize,
    /// The latest output, once it is too long.
    end: Option<String>,
    total_bytes: u64,
    store: Option<Store>,
    /// The call that gets progress and owns the file. A job has neither.
    call: Option<Context>,
}

/// What a command printed.
#[derive(Debug)]
pub(crate) struct Captured {
    pub(crate) text: String,
    pub(crate) file: Option<PathBuf>,
}

impl Capture {
    /// For a call that waits. It streams progress, and makes a file only if it needs one.
    pub(crate) fn for_call(cx: &Context) -> Self {
        Self { call: Some(cx.clone()), ..Self::new(cx) }
    }

    /// For a job, all of whose output goes to `store` as it comes.
    pub(crate) fn for_job(store: Store, cx: &Context) -> Self {
        Self { store: Some(store), ..Self::new(cx) }
    }

    fn new(cx: &Context) -> Self {
        Self {
            secrets: cx.session().secrets.filter(),
            decoder: Decoder::default(),
            start: String::new(),
            start_chars: 0,
            end: None,
            total_bytes: 0,
            store: None,
            call: None,
        }
    }

    pub(crate) async fn push(&mut self, bytes: &[u8]) {
        let text = self.decoder.push(&self.secrets.push(bytes));
        self.add(text).await;
    }

    pub(crate) async fn finish(mut self) -> Captured {
        let rest = self.decoder.push(&self.secrets.finish()) + &self.decoder.finish();
        self.add(rest).await;
        if let Some(store) = &mut self.store {
            store.finish(self.end.as_deref().unwrap_or_default()).await;
        }
        let file = self.store.as_ref().map(|store| store.path().to_owned());
        let Some(end) = self.end else { return Captured { text: self.start, file } };
        let whereabouts = self.store.as_ref().map_or_else(
            || "No file could be made for them; narrow the command to see them.".to_owned(),
            Store::whereabouts,
        );
        let text = abridge(&self.start, &end, self.total_bytes, &whereabouts);
        if let Some(cx) = &self.call
            && let Some(file) = &file
        {
            cx.mark_excerpt(file, &text);
        }
        Captured { text, file }
    }

    async fn add(&mut self, text: String) {
        if text.is_empty() {
            return;
        }
        self.total_bytes += text.len() as u64;
        if let Some(store) = &mut self.store {
            store.append(&text).await;
        }
        if let Some(end) = &mut self.end {
            end.push_str(&text);
            end.drain(..end.floor_char_boundary(end.len().saturating_sub(END_BYTES)));
        } else {
            self.start.push_str(&text);
            self.start_chars += text.chars().count();
            if self.start_chars > MAX_CHARS {
                self.end = Some(self.start.clone());
                self.spill().await;
            }
        }
        if let Some(cx) = &self.call {
            cx.progress(text);
        }
    }

    async fn spill(&mut self) {
        let Some(cx) = &self.call else { return };
        if let Ok(file) = cx.blocking(|cx| Ok(cx.create_result_file()?)).await {
            let mut store = Store::new(OutputFile::adopt(file, cx.session()));
            store.append(&self.start).await;
            self.store = Some(store);
        }
    }
}
