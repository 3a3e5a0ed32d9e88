//! Opening a mirror in the worker, and again after a lost link.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use toolyard_core::support::lock;
use toolyard_dispatch::hooks::far::Exports;
use toolyard_dispatch::workspace::Place;

use super::{Kind, RemoteSession, Told, ended};
use crate::Error;
use crate::host::connection::{Connection, Failure};
use crate::host::opening::Opening;
use crate::protocol::Order;

impl RemoteSession {
    /// A link on which the mirror is open.
    pub(in crate::host) async fn connection(&self) -> Result<Arc<Connection>, Failure> {
        match self.open_connection() {
            Some(connection) => Ok(connection),
            None => Box::pin(self.reopen()).await,
        }
    }

    pub(super) fn open_connection(&self) -> Option<Arc<Connection>> {
        let connection = lock(&self.told).as_ref()?.connection.clone();
        (connection.is_open() && !self.is_closed.load(Relaxed)).then_some(connection)
    }

    async fn reopen(&self) -> Result<Arc<Connection>, Failure> {
        let mut opening = self.reopening.lock().await;
        if let Some(connection) = self.open_connection() {
            return Ok(connection);
        }
        if self.is_closed.load(Relaxed) {
            return Err(ended());
        }
        let unreachable =
            |error: Error| Failure::NotSent(format!("the workspace cannot be reached ({error})"));
        let connection = match &self.kind {
            Kind::Root { .. } => {
                let connection =
                    self.conversation.workspace.connection().await.map_err(unreachable)?;
                self.open_root(&connection, &mut opening).await.map_err(unreachable)?;
                connection
            }
            Kind::Child { parent, .. } => {
                let connection = parent.connection().await?;
                self.open_child(&connection)?;
                connection
            }
        };
        // If it was closed meanwhile, there was no mirror to tell.
        if self.is_closed.load(Relaxed) {
            drop(self.send_close(&connection));
            return Err(ended());
        }
        Ok(connection)
    }

    /// Takes up the `earlier` request if that is still pending.
    pub(in crate::host) async fn open_root(
        &self,
        connection: &Arc<Connection>,
        earlier: &mut Option<Opening>,
    ) -> Result<Place, Error> {
        let opening = match earlier.take() {
            Some(opening) if opening.is_pending_on(connection) => opening,
            _ => self.start_opening(connection)?,
        };
        let place = earlier.insert(opening).wait().await?;
        self.note_opened(connection);
        Ok(place)
    }

    fn start_opening(&self, connection: &Arc<Connection>) -> Result<Opening, Error> {
        let Kind::Root { open, .. } = &self.kind else {
            return Err(Error::refused("a sub-agent is opened through its parent"));
        };
        let mut open = open.clone();
        open.saved = lock(&self.kept).saved.clone();
        if let Some(state) = self.state() {
            open.is_reconnect = true;
            open.exports = Exports::of(&state);
            open.opening.stored_bytes_left = state.budget.stored_bytes_left();
            // They come with the permissions, and one that has gone must not stop the rest.
            open.opening.additional.clear();
            open.opening.confined_to = None;
        }
        connection.add_session(self.number, self.this.clone());
        Opening::start(connection, self.number, open)
    }

    pub(super) fn open_child(&self, connection: &Arc<Connection>) -> Result<(), Failure> {
        let Kind::Child { open, .. } = &self.kind else { return Ok(()) };
        let mut open = open.clone();
        if lock(&self.told).is_some() {
            open.saved = Some(lock(&self.kept).saved.clone());
        }
        connection.add_session(self.number, self.this.clone());
        connection.tell(self.number, 0, Order::OpenChild(open))?;
        self.note_opened(connection);
        Ok(())
    }

    fn note_opened(&self, connection: &Arc<Connection>) {
        let updates = lock(&self.kept).updates_applied;
        *lock(&self.told) =
            Some(Told { connection: connection.clone(), permissions: None, updates });
    }
}
