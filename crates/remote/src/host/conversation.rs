//! What a remote session shares with its sub-agents.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Workspace;
use super::jobs::FarJobs;
use super::tools::FarTools;

pub(super) struct Conversation {
    pub(super) workspace: Workspace,
    pub(super) tools: Arc<FarTools>,
    pub(super) jobs: FarJobs,
    /// The mark of the next checkpoint.
    pub(super) mark: AtomicU64,
    changes: AtomicU64,
}

impl Conversation {
    pub(super) fn new(workspace: Workspace, tools: FarTools) -> Self {
        Self {
            workspace,
            tools: Arc::new(tools),
            jobs: FarJobs::default(),
            mark: AtomicU64::new(0),
            changes: AtomicU64::new(0),
        }
    }

    /// A number that differs once work that may change files has begun or ended.
    pub(super) fn changes(&self) -> u64 {
        self.changes.load(Relaxed)
    }

    /// Says that such work goes on until the returned value is dropped.
    pub(super) fn changing(&self) -> impl Drop + Send {
        struct Changing<'a>(&'a AtomicU64);
        impl Drop for Changing<'_> {
            fn drop(&mut self) {
                self.0.fetch_add(1, Relaxed);
            }
        }
        self.changes.fetch_add(1, Relaxed);
        Changing(&self.changes)
    }
}
