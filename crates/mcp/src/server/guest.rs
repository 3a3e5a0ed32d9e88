//! Each client's state.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::ErrorData;
use tokio::sync::{oneshot, watch};
use toolyard_core::support::{lock, spawn_blocking};
use toolyard_core::{AnyTool, Cancellation};
use toolyard_dispatch::{ConversationAccess, Milestone, Session};

use super::approval::{Askers, Parked};
use super::line::Line;
use super::{Sessions, internal};

/// A source of tools does not announce its changes, so the pool is looked at this often.
const POOL_CHECK: Duration = Duration::from_millis(500);
/// How long a client's greeting waits for the `SessionStart` hooks, since clients soon give up on a
/// server. Its calls wait for as long as the hooks take.
const START_WAIT: Duration = Duration::from_secs(5);

/// Opens sessions, and sees each to its end.
#[derive(Clone)]
pub(super) struct Guests {
    sessions: Sessions,
    pub(super) stop: Cancellation,
    /// Each session holds a receiver until it has been shut down.
    open: watch::Sender<()>,
}

impl Guests {
    pub(super) fn new(sessions: Sessions) -> Self {
        Self { sessions, stop: Cancellation::new(), open: watch::Sender::new(()) }
    }

    /// Without `may_ask`, the session has nobody to ask.
    pub(super) async fn admit(&self, may_ask: bool) -> Result<Arc<Guest>, ErrorData> {
        let open = self.open.subscribe();
        let describe = self.sessions.describe.clone();
        let described = spawn_blocking(move || describe()).await.map_err(internal)?;
        let mut builder = described.map_err(internal)?.extension(ConversationAccess::Never);
        let askers = Askers::default();
        if may_ask {
            builder = builder.prompter(askers.clone());
        }
        let session = (self.sessions.build)(builder).await.map_err(internal)?;
        session.pool().disable_deferral();
        // The server cannot know which results the client's model still sees.
        session.always_show_files().await.map_err(internal)?;

        let left = self.stop.child();
        let owned = session.clone();
        let guest = Guest {
            session,
            askers,
            parked: Parked::default(),
            line: Line::default(),
            listed: Mutex::default(),
            left: left.clone(),
        };
        let (started, has_started) = oneshot::channel::<()>();
        tokio::spawn(async move {
            left.run(owned.run_hooks_into_inbox(Milestone::start())).await;
            drop(started);
            left.cancelled().await;
            owned.shutdown().await;
            drop((owned, open));
        });
        let _ = tokio::time::timeout(START_WAIT, has_started).await;
        Ok(Arc::new(guest))
    }

    pub(super) async fn shutdown(&self) {
        self.stop.cancel();
        self.open.closed().await;
    }
}

pub(super) struct Guest {
    pub(super) session: Session,
    pub(super) askers: Askers,
    pub(super) parked: Parked,
    pub(super) line: Line,
    /// The tools that the client was last given.
    pub(super) listed: Mutex<Option<Vec<AnyTool>>>,
    pub(super) left: Cancellation,
}

impl Drop for Guest {
    fn drop(&mut self) {
        self.left.cancel();
    }
}

/// Watches a guest's pool without keeping the guest alive.
pub(super) struct PoolWatch {
    guest: std::sync::Weak<Guest>,
    known: Option<Vec<AnyTool>>,
}

impl PoolWatch {
    pub(super) fn new(guest: &Arc<Guest>) -> Self {
        Self { guest: Arc::downgrade(guest), known: None }
    }

    /// Waits until the client's list is out of date. `None` once the guest has left.
    pub(super) async fn changed(&mut self) -> Option<()> {
        loop {
            tokio::time::sleep(POOL_CHECK).await;
            let guest = self.guest.upgrade().filter(|guest| !guest.left.is_cancelled())?;
            if self.known.is_none() {
                self.known.clone_from(&lock(&guest.listed));
            }
            let Some(known) = &mut self.known else { continue };
            let now: Vec<_> =
                guest.session.pool().tools().iter().map(|it| it.tool().clone()).collect();
            if now.len() != known.len() || now.iter().zip(&*known).any(|(a, b)| !a.is_same(b)) {
                *known = now;
                return Some(());
            }
        }
    }
}
