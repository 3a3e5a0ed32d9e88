//! Has a remote workspace watched while the host's own hooks run. Those can reach its files through
//! a shared folder, or with a command such as `docker exec`.
//!
//! The workspace's hooks need none of this: the worker opens a window round each.

use std::sync::Arc;

use toolyard_core::far::Elsewhere;
use toolyard_core::support::random_id;
use toolyard_core::{ChildKind, Extension, Inherit, SessionState};

use crate::workspace::hooks::{CloseWindow, OpenWindow, WatchForm};

/// The worker has said that it cannot undo commands, so it is not asked again.
struct Unwatched;

impl Extension for Unwatched {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

/// Dropping it closes the window too.
pub(super) struct FarWindow {
    workspace: Elsewhere,
    /// `None` once there is nothing to close.
    id: Option<String>,
}

impl FarWindow {
    pub(super) async fn open(session: &Arc<SessionState>, watch: WatchForm) -> Option<Self> {
        let workspace = session.elsewhere.clone()?;
        if session.extensions.get::<Unwatched>().is_some() {
            return None;
        }
        let id = random_id();
        let mut window = Self { workspace, id: Some(id.clone()) };
        match window.workspace.ask(&OpenWindow { id, watch }).await {
            Ok(true) => return Some(window),
            Ok(false) => drop(session.extensions.insert(Unwatched)),
            // The worker closes a window whose question was given up, or whose link was lost.
            Err(_) => {}
        }
        window.id = None;
        None
    }

    pub(super) async fn close(mut self) {
        if let Some(closing) = self.start_closing() {
            let _ = closing.await;
        }
    }

    fn start_closing(&mut self) -> Option<tokio::task::JoinHandle<()>> {
        let question = CloseWindow { id: self.id.take()? };
        let workspace = self.workspace.clone();
        let runtime = tokio::runtime::Handle::try_current().ok()?;
        Some(runtime.spawn(async move { drop(workspace.ask(&question).await) }))
    }
}

impl Drop for FarWindow {
    fn drop(&mut self) {
        self.start_closing();
    }
}
