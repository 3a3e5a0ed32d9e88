//! The host's handle on one mirror: keeps it told, takes in its news, and closes it.

mod for_dispatch;
mod reopening;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use serde_json::Value;
use tokio::time::timeout;
use toolyard_core::support::lock;
use toolyard_core::{Inbox, SessionState};
use toolyard_dispatch::hooks::far::Exports;
use toolyard_dispatch::permissions::{Permissions, PermissionsForm};
use toolyard_dispatch::workspace::{LivePermissions, Wishes};

use super::Workspace;
use super::ahead::Ahead;
use super::connection::{Connection, Failure};
use super::conversation::Conversation;
use super::kept::Kept;
use super::opening::Opening;
use super::tools::FarTools;
use crate::protocol::{News, Open, OpenChild, Order, Saved, Update};

/// A stopped job has ten seconds to end.
const CLOSING_LIMIT: Duration = Duration::from_secs(30);

pub(super) struct RemoteSession {
    pub(super) number: u64,
    pub(super) conversation: Arc<Conversation>,
    pub(super) kept: Mutex<Kept>,
    pub(super) ahead: Ahead,
    kind: Kind,
    attached: OnceLock<Attached>,
    /// The notices that came before the host's session was built.
    early_notices: Inbox,
    /// The worker that has the mirror, or had it last. Held while that is told anything.
    told: Mutex<Option<Told>>,
    /// A call that is cancelled leaves its request here for the next. If that sent another, two
    /// mirrors would share the state folder, and both would send their changes to one state.
    reopening: tokio::sync::Mutex<Option<Opening>>,
    is_closed: AtomicBool,
    this: Weak<Self>,
}

enum Kind {
    /// `made_its_folder` unless that came with a snapshot.
    Root {
        open: Box<Open>,
        made_its_folder: bool,
    },
    Child {
        parent: Arc<RemoteSession>,
        open: Box<OpenChild>,
    },
}

struct Attached {
    state: Weak<SessionState>,
    permissions: LivePermissions,
}

struct Told {
    connection: Arc<Connection>,
    permissions: Option<Arc<Permissions>>,
    /// The number of the last update.
    updates: u64,
}

impl RemoteSession {
    pub(super) fn root(workspace: Workspace, wishes: Wishes, setup: Value) -> Arc<Self> {
        let restored = wishes.saved.and_then(|saved| {
            let restored = Kept::from_snapshot(&saved);
            restored
                .inspect_err(|error| tracing::warn!(%error, "saved state was not restored"))
                .ok()
        });
        let made_its_folder = restored.is_none();
        let kept = restored.unwrap_or_else(Kept::new);
        let open = Box::new(Open {
            opening: wishes.opening,
            setup,
            folder: kept.folder.clone(),
            keeps_state: wishes.keeps_state,
            saved: Saved::default(),
            is_reconnect: false,
            exports: Exports::default(),
        });
        let tools = FarTools::new(wishes.host_tools, wishes.stay_on_host);
        let conversation = Arc::new(Conversation::new(workspace, tools));
        Self::new(conversation, Kind::Root { open, made_its_folder }, kept)
    }

    fn new(conversation: Arc<Conversation>, kind: Kind, kept: Kept) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            number: conversation.workspace.new_session_number(),
            conversation,
            kept: Mutex::new(kept),
            ahead: Ahead::default(),
            kind,
            attached: OnceLock::new(),
            early_notices: Inbox::default(),
            told: Mutex::default(),
            reopening: tokio::sync::Mutex::default(),
            is_closed: AtomicBool::new(false),
            this: this.clone(),
        })
    }

    /// Sends what the mirror has not heard, so that the next request meets it. Returns the
    /// permissions.
    pub(super) fn bring_up_to_date(
        &self,
        connection: &Arc<Connection>,
    ) -> Result<Arc<Permissions>, Failure> {
        // Held until the lock is free, because the end of the state closes the mirror.
        let state = self.state().ok_or_else(ended)?;
        let mut told = lock(&self.told);
        let Some(told) = told.as_mut().filter(|told| Arc::ptr_eq(&told.connection, connection))
        else {
            return Err(Failure::NotSent("the link to the workspace was lost".to_owned()));
        };
        let now = self.permissions().ok_or_else(ended)?;
        if !told.permissions.as_ref().is_some_and(|then| now.is_same_as(then)) {
            let form = PermissionsForm::new(&now, &state.secrets);
            connection.tell(self.number, 0, Order::Permit(Box::new(form)))?;
            told.permissions = Some(now.clone());
        }
        let kept = lock(&self.kept);
        for (number, update) in (kept.updates_applied + 1..).zip(&kept.updates) {
            if number > told.updates {
                connection.tell(
                    self.number,
                    0,
                    Order::Update { number, update: update.clone() },
                )?;
                told.updates = number;
            }
        }
        Ok(now)
    }

    /// What cannot be sent now is sent before the next request.
    fn bring_up_to_date_if_open(&self) {
        if let Some(connection) = self.open_connection() {
            let _ = self.bring_up_to_date(&connection);
        }
    }

    pub(super) fn update(&self, update: Update) {
        lock(&self.kept).updates.push_back(update);
        self.bring_up_to_date_if_open();
    }

    /// An error is the reason to end the link.
    pub(super) fn take_in(
        &self,
        news: News,
        bytes: usize,
        connection: &Arc<Connection>,
    ) -> Result<(), &'static str> {
        let mut kept = lock(&self.kept);
        kept.change(news.extensions, news.missed, bytes)?;
        kept.acknowledge(news.applied.unwrap_or(0));
        drop(kept);
        if let Some(tools) = news.tools {
            self.conversation.tools.replace(tools, bytes)?;
        }
        if let Some(mark) = news.mark {
            self.conversation.mark.store(mark, Relaxed);
        }
        self.tell_model(news.notices);
        if let Some(state) = self.state() {
            // If that is over the limit, the next call finds out.
            let _ = news.stored_bytes.map(|bytes| state.budget.charge_stored_bytes(bytes));
            if !news.jobs.is_empty() {
                self.conversation.jobs.take_in(news.jobs, self.number, &state, connection);
            }
        }
        Ok(())
    }

    pub(super) fn report_lost_jobs(&self) {
        self.tell_model(self.conversation.jobs.lose(self.number));
    }

    fn tell_model(&self, notices: impl IntoIterator<Item = String>) {
        for mut notice in notices {
            match self.state() {
                Some(state) => {
                    // Masked first, since the inbox may cut it.
                    state.secrets.mask(&mut notice);
                    state.inbox.push(notice);
                }
                None => self.early_notices.push(notice),
            }
        }
    }

    pub(super) fn permissions(&self) -> Option<Arc<Permissions>> {
        (self.attached.get()?.permissions)()
    }

    fn state(&self) -> Option<Arc<SessionState>> {
        self.attached.get()?.state.upgrade()
    }

    /// Tells the worker now to end the mirror. The future waits until it has.
    pub(super) fn close(&self) -> impl Future<Output = ()> + Send + use<> {
        let was_closed = self.is_closed.swap(true, Relaxed);
        self.ahead.clear();
        if let Ok(mut opening) = self.reopening.try_lock() {
            *opening = None;
        }
        let connection = lock(&self.told).as_ref().map(|told| told.connection.clone());
        let closing = connection.filter(|_| !was_closed).and_then(|it| self.send_close(&it));
        async move {
            if let Some(closed) = closing {
                let _ = timeout(CLOSING_LIMIT, closed).await;
            }
        }
    }

    fn send_close(
        &self,
        connection: &Arc<Connection>,
    ) -> Option<impl Future<Output = ()> + Send + use<>> {
        let keeps_state = match &self.kind {
            Kind::Root { open, made_its_folder } => open.keeps_state || !made_its_folder,
            Kind::Child { .. } => true,
        };
        let request = connection.new_request(self.number);
        request.settle();
        let closed = request.send(Order::Close { keeps_state }).ok()?;
        Some(async move {
            let _ = closed.await;
            drop(request);
        })
    }
}

fn ended() -> Failure {
    Failure::NotSent("the session has ended".to_owned())
}

impl Drop for RemoteSession {
    fn drop(&mut self) {
        drop(self.close());
        self.conversation.jobs.lose(self.number);
        if let Some(told) = lock(&self.told).as_ref() {
            told.connection.remove_session(self.number);
        }
    }
}
