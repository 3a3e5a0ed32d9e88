//! A worker's answers to the questions that hooks give rise to.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;
use tokio::task::spawn_blocking;
use toolyard_core::far::Service;
use toolyard_core::support::any_path::AnyPath;
use toolyard_core::support::lock;
use toolyard_core::{Cancellation, Extension, StateDir, ToolError, async_trait};
use toolyard_disk::CommandUndo;
use toolyard_hooks::far::{Exports, IdentifyProject, RunEnvFile, RunHook};

use super::Mirror;
use crate::call::watch::Window;
use crate::pipeline::post_hooks::in_worker;
use crate::workspace::hooks::{CloseWindow, OpenWindow, Settle, StoreFile, WatchForm};

/// The windows that are open for the host's hooks, by the host's id.
#[derive(Default)]
struct Windows(Mutex<HashMap<String, Window>>);

#[async_trait]
impl Extension for Windows {
    async fn shutdown(&self) {
        let all = std::mem::take(&mut *lock(&self.0));
        for window in all.into_values() {
            window.close().await;
        }
    }
}

pub(super) const SERVICES: [&str; 8] = [
    RunHook::NAME,
    RunEnvFile::NAME,
    Exports::NAME,
    IdentifyProject::NAME,
    Settle::NAME,
    OpenWindow::NAME,
    CloseWindow::NAME,
    StoreFile::NAME,
];

impl Mirror {
    /// Answers one of the [`SERVICES`].
    pub(super) async fn answer_for_hooks(
        &self,
        service: &str,
        question: Value,
        cancellation: Cancellation,
    ) -> Result<Value, ToolError> {
        let session = self.session.inner();
        Ok(match service {
            RunHook::NAME => {
                let question = serde_json::from_value(question)?;
                serde_json::to_value(self.run_hook(question, &cancellation).await?)?
            }
            RunEnvFile::NAME => {
                let question: RunEnvFile = serde_json::from_value(question)?;
                let ran = cancellation.run(question.answer(&session.for_hooks())).await;
                serde_json::to_value(ran.ok_or_else(ToolError::cancelled)?)?
            }
            Exports::NAME => {
                Exports::deserialize(question)?.apply(self.state());
                Value::Null
            }
            IdentifyProject::NAME => {
                let question: IdentifyProject = serde_json::from_value(question)?;
                serde_json::to_value(question.answer(&session.for_hooks()).await)?
            }
            Settle::NAME => {
                let question = serde_json::from_value(question)?;
                serde_json::to_value(in_worker::settle(session, question).await)?
            }
            OpenWindow::NAME => {
                self.open_window(serde_json::from_value(question)?, &cancellation).await.into()
            }
            CloseWindow::NAME => {
                self.close_window(serde_json::from_value(question)?).await;
                Value::Null
            }
            _ => serde_json::to_value(self.store_file(serde_json::from_value(question)?).await?)?,
        })
    }

    async fn run_hook(
        &self,
        question: RunHook,
        cancellation: &Cancellation,
    ) -> Result<<RunHook as Service>::Answer, ToolError> {
        let session = self.session.inner();
        let mut window = None;
        if let Some(watch) = Option::<WatchForm>::deserialize(&question.watch)? {
            // A guard must run even if this fails.
            window = Window::open(session, watch).await;
        }
        let ran = cancellation.run(Box::pin(question.answer(&session.for_hooks()))).await;
        if let Some(window) = window {
            window.close().await;
        }
        ran.ok_or_else(ToolError::cancelled)
    }

    async fn open_window(&self, question: OpenWindow, cancellation: &Cancellation) -> bool {
        let extensions = &self.state().extensions;
        if let Some(window) = Window::open(self.session.inner(), question.watch).await {
            let windows = extensions.get_or_default::<Windows>();
            let mut windows = lock(&windows.0);
            // A host that has given the question up may have asked to close it already.
            if !cancellation.is_cancelled() {
                windows.insert(question.id, window);
            }
        }
        extensions.get::<CommandUndo>().is_some()
    }

    async fn close_window(&self, question: CloseWindow) {
        let windows = self.state().extensions.get_or_default::<Windows>();
        let window = lock(&windows.0).remove(&question.id);
        if let Some(window) = window {
            window.close().await;
        }
    }

    async fn store_file(&self, question: StoreFile) -> Result<AnyPath, ToolError> {
        let state_dir = self.state().state_dir.clone();
        let store = move || {
            let bytes = BASE64_STANDARD.decode(question.base64)?;
            let (path, mut file) = state_dir.create_file(StateDir::RESULTS, &question.call_id)?;
            // Nobody will be told of a part that was written, and it keeps a full disk full.
            file.write_all(&bytes).inspect_err(|_| drop(std::fs::remove_file(&path)))?;
            Ok(AnyPath(path))
        };
        spawn_blocking(store).await?
    }
}
