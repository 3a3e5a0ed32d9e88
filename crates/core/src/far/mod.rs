//! How toolyard's crates get work done in a remote workspace.
//!
//! In a session that has [`Elsewhere`], every directory and every path of a call is the workspace's.
//! None of them may be opened on this machine. A crate that needs such a file puts a question to
//! the worker, which is not trusted: its answer is data, and grants nothing.

#![allow(clippy::exhaustive_structs, reason = "hidden items are not promised")]

mod access;
mod forms;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::access::accesses;
pub use self::forms::{ErrorForm, OpinionForm, OutputForm};
use crate::ToolError;
use crate::support::any_path::AnyPath;

const USUAL_LIMIT: Duration = Duration::from_secs(120);

/// A question that a worker answers, if its runtime was given the service.
pub trait Service: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Its name on the wire, such as `undo`.
    const NAME: &'static str;
    /// What comes back.
    type Answer: Serialize + DeserializeOwned + Send + 'static;
}

/// The link to one session's mirror in a worker.
#[async_trait]
pub trait FarSide: Send + Sync {
    /// Reconnects if need be. Dropping the future cancels the work.
    async fn ask(&self, service: &'static str, question: Value) -> Result<Value, ToolError>;
}

/// A session's remote workspace.
#[derive(Clone)]
pub struct Elsewhere(pub Arc<dyn FarSide>);

impl Elsewhere {
    /// Asks the worker, and waits for two minutes at most.
    pub async fn ask<Q: Service>(&self, question: &Q) -> Result<Q::Answer, ToolError> {
        self.ask_within(USUAL_LIMIT, question).await
    }

    /// Asks the worker, and waits for as long as `limit`.
    pub async fn ask_within<Q: Service>(
        &self,
        limit: Duration,
        question: &Q,
    ) -> Result<Q::Answer, ToolError> {
        let name = Q::NAME;
        let asking = self.0.ask(name, serde_json::to_value(question)?);
        let Ok(answer) = tokio::time::timeout(limit, asking).await else {
            let message = format!("The workspace did not answer `{name}` within {limit:?}.");
            return Err(ToolError::new(crate::FailureKind::TimedOut, message));
        };
        serde_json::from_value(answer?).map_err(|error| {
            let message =
                format!("The workspace's answer to `{name}` cannot be read. Tell the user.");
            ToolError::failed(message).with_source(error)
        })
    }
}

impl std::fmt::Debug for Elsewhere {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Elsewhere").finish_non_exhaustive()
    }
}

/// Keeps a long result where the workspace's tools can read it, and gives its path there.
#[derive(Debug, Serialize, Deserialize)]
pub struct StoreResult {
    /// What the file is named after.
    pub call_id: String,
    /// The result, with its secrets masked.
    pub text: String,
}

impl Service for StoreResult {
    const NAME: &'static str = "store_result";
    type Answer = AnyPath;
}

impl StoreResult {
    pub(crate) async fn send_to(self, workspace: &Elsewhere) -> std::io::Result<PathBuf> {
        match workspace.ask(&self).await {
            Ok(path) => Ok(path.0),
            Err(error) => Err(std::io::Error::other(error.into_failure())),
        }
    }
}
