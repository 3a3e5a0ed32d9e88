//! Taking turns with the git commands that fail when they overlap.
//!
//! `git worktree` and `git branch` read the record of every worktree, and fail on one that is half
//! made or half removed. `git config` fails while another command writes the configuration.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::{Instant, sleep};
use toolyard_core::{ChildKind, Extension, Inherit};

use super::folder::{FolderLock, LOCK_POLL, Sharing};
use super::{Repository, blocking};

/// A turn takes moments, so whoever keeps one this long is probably suspended. The worst that comes
/// of going ahead is that git fails, which is reported.
const PATIENCE: Duration = Duration::from_secs(30);

/// The agents of one conversation queue here, which works on a file system without locks too.
#[derive(Debug, Default)]
pub(super) struct Queue(Arc<Mutex<()>>);

impl Extension for Queue {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

/// It lasts until it is dropped.
pub(super) struct Turn {
    _among_processes: Option<FolderLock>,
    _among_agents: OwnedMutexGuard<()>,
}

impl Repository {
    /// Waits for a turn. The wait can be dropped at any time.
    pub(super) async fn take_turn(&self) -> Turn {
        let deadline = Instant::now() + PATIENCE;
        let _among_agents = self.queue.0.clone().lock_owned().await;
        loop {
            // All checkouts of the repository share this folder, and locking it needs no write.
            let shared = self.git_folder.join("refs");
            let attempt = move || Ok(FolderLock::try_on(File::open(shared)?, Sharing::Nobody));
            match blocking(attempt).await {
                Ok(None) if Instant::now() < deadline => sleep(LOCK_POLL).await,
                lock => return Turn { _among_processes: lock.unwrap_or(None), _among_agents },
            }
        }
    }

    /// Runs git in the checkout that holds the worktrees, in a turn of its own.
    pub(super) async fn run_in_turn(&self, args: &[&str]) -> Result<String, String> {
        let _turn = self.take_turn().await;
        self.git.run(&self.home, args).await
    }
}
