//! A worker's answers to the questions that hooks give rise to.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;
use toolyard_core::far::Service;
use toolyard_core::support::any_path::AnyPath;
use toolyard_core::support::{lock, spawn_blocking};
use toolyard_core::{Cancellation, Extension, StateDir, ToolError, async_trait};
use toolyard_disk::CommandUndo;
use toolyard_hooks::far::{Exports, IdentifyProject, RunEnvFile, RunHook};

use super::Mirror;
use super::services::answer;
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
        match service {
            RunHook::NAME => {
                answer(question, async |it: RunHook| self.run_hook(it, &cancellation).await).await
            }
            RunEnvFile::NAME => {
                let run = async |it: RunEnvFile| {
                    let ran = cancellation.run(it.answer(&session.for_hooks())).await;
                    ran.ok_or_else(ToolError::cancelled)
                };
                answer(question, run).await
            }
            Exports::NAME => {
                let apply = async |it: Exports| {
                    it.apply(self.state());
                    Ok(())
                };
                answer(question, apply).await
            }
            IdentifyProject::NAME => {
                let identify =
                    async |it: IdentifyProject| Ok(it.answer(&session.for_hooks()).await);
                answer(question, identify).await
            }
            Settle::NAME => {
                answer(question, async |it: Settle| Ok(in_worker::settle(session, it).await)).await
            }
            OpenWindow::NAME => {
                let open = async |it: OpenWindow| Ok(self.open_window(it, &cancellation).await);
                answer(question, open).await
            }
            CloseWindow::NAME => {
                let close = async |it: CloseWindow| {
                    self.close_window(it).await;
                    Ok(())
                };
                answer(question, close).await
            }
            _ => answer(question, async |it: StoreFile| self.store_file(it).await).await,
        }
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
