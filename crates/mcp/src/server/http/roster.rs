//! The protocol sessions of all tokens, and which of them has been idle for longest.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{SessionId, SessionManager};
use toolyard_core::support::lock;

pub(super) struct Roster {
    pub(super) limit: usize,
    seats: Mutex<HashMap<SessionId, Seat>>,
}

struct Seat {
    manager: Arc<LocalSessionManager>,
    /// Each [`Busy`] has a clone.
    last_active: Arc<Mutex<Instant>>,
}

impl Seat {
    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.last_active) == 1
    }
}

/// Keeps a session from counting as idle.
#[derive(Clone)]
pub(super) struct Busy(Arc<Mutex<Instant>>);

impl Drop for Busy {
    fn drop(&mut self) {
        *lock(&self.0) = Instant::now();
    }
}

impl Roster {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, seats: Mutex::default() }
    }

    /// At the limit it ends the session that has been idle for longest. `None` if none is idle.
    pub(super) fn add(&self, id: &SessionId, manager: &Arc<LocalSessionManager>) -> Option<Busy> {
        let mut seats = lock(&self.seats);
        if seats.len() >= self.limit {
            let idle = seats.iter().filter(|(_, seat)| seat.is_idle());
            let oldest = idle.min_by_key(|(_, seat)| *lock(&seat.last_active))?.0.clone();
            let seat = seats.remove(&oldest)?;
            tokio::spawn(async move { seat.manager.close_session(&oldest).await });
        }
        let last_active = Arc::new(Mutex::new(Instant::now()));
        let busy = Busy(last_active.clone());
        seats.insert(id.clone(), Seat { manager: manager.clone(), last_active });
        Some(busy)
    }

    /// `None` if the session has ended.
    pub(super) fn busy(&self, id: &SessionId) -> Option<Busy> {
        lock(&self.seats).get(id).map(|seat| Busy(seat.last_active.clone()))
    }

    pub(super) fn remove(&self, id: &SessionId) {
        lock(&self.seats).remove(id);
    }
}
