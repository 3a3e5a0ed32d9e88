//! Taking in a command's output: masked, decoded, kept in constant memory, and stored if long.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use toolyard_core::host::Excerpt;
use toolyard_core::support::{OutputFile, lock};
use toolyard_core::{Context, Job, SecretFilter};

use super::plain::Plain;
use super::printed::Printed;
use super::store::Store;
use super::text::Decoder;

#[derive(Debug)]
pub(crate) struct Capture {
    secrets: SecretFilter,
    decoder: Decoder,
    printed: Arc<Mutex<Printed>>,
    store: Option<Store>,
    /// The call that gets progress and owns the file. A job has neither.
    call: Option<Context>,
}

/// What a command printed.
#[derive(Debug)]
pub(crate) struct Captured {
    /// For the model: without escape codes or redrawn lines.
    pub(crate) text: String,
    /// What the model should know about `text`.
    pub(crate) note: Option<String>,
    /// For the host.
    pub(crate) raw: String,
    pub(crate) file: Option<PathBuf>,
    /// Says that the file lacks some of the output.
    pub(crate) loss: Option<String>,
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
        let secrets = &cx.session().secrets;
        Self {
            secrets: secrets.filter(),
            decoder: Decoder::default(),
            printed: Arc::new(Mutex::new(Printed::new(secrets.clone()))),
            store: None,
            call: None,
        }
    }

    /// Lets TaskOutput see the output as it comes.
    pub(crate) fn attach_to(&self, job: &Job) {
        job.attach(self.printed.clone());
    }

    /// Returns the text that the bytes complete, with secrets masked.
    pub(crate) async fn push(&mut self, bytes: &[u8]) -> String {
        let text = self.decoder.push(&self.secrets.push(bytes));
        self.add(&text).await;
        text
    }

    /// Takes in what was held back in case more would follow, and returns it.
    pub(crate) async fn flush(&mut self) -> String {
        let rest = self.decoder.push(&self.secrets.finish()) + &self.decoder.finish();
        self.add(&rest).await;
        rest
    }

    pub(crate) fn loss(&self) -> Option<String> {
        self.store.as_ref()?.loss()
    }

    pub(crate) async fn finish(mut self) -> Captured {
        self.flush().await;
        if let Some(store) = self.store.as_mut().filter(|store| store.loss().is_some()) {
            let latest = lock(&self.printed).latest_raw().to_owned();
            store.add_end(&latest).await;
        }
        let mut printed = lock(&self.printed);
        printed.shrink();
        let captured = Captured {
            text: printed.text(),
            note: printed.note(),
            raw: printed.raw(),
            file: self.store.as_ref().map(|store| store.path().to_owned()),
            loss: self.loss(),
        };
        if let Some(cx) = &self.call
            && let Some(file) = &captured.file
        {
            let excerpt = Excerpt {
                in_text: captured.text.clone(),
                in_data: captured.raw.clone(),
                render: Plain::of,
                is_file_partial: captured.loss.is_some(),
            };
            cx.mark_excerpt(file, excerpt);
        }
        captured
    }

    async fn add(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        let overflow = lock(&self.printed).push(text);
        if let Some(store) = &mut self.store {
            store.append(text).await;
        } else if let Some(all) = overflow {
            self.spill(&all).await;
        }
        if let Some(store) = &self.store {
            let mut printed = lock(&self.printed);
            printed.whereabouts = store.whereabouts();
            printed.loss = store.loss();
        }
        if let Some(cx) = &self.call {
            cx.progress(text);
        }
    }

    async fn spill(&mut self, all: &str) {
        let Some(cx) = &self.call else { return };
        let why = match cx.blocking(|cx| Ok(cx.create_result_file())).await {
            Ok(Ok(file)) => {
                let mut store = Store::new(OutputFile::adopt(file, cx.session()));
                store.append(all).await;
                self.store = Some(store);
                return;
            }
            Ok(Err(error)) => error.to_string(),
            Err(crash) => crash.message().to_owned(),
        };
        lock(&self.printed).whereabouts =
            format!("No file could be made for them ({why}); narrow the command to see them.");
    }
}
