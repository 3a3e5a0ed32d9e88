//! What the sandbox is known to have kept a command from doing.

use std::mem::discriminant;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const MOST_OF_A_KIND: usize = 32;
/// The model is told how many of these there are.
const MOST_LEFT_BEHIND: usize = 1000;

/// One thing that a command tried in vain.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(clippy::exhaustive_enums, reason = "hidden items are not promised")]
pub enum Obstacle {
    /// The proxy refused a connection.
    Host {
        /// The name or address.
        host: String,
        /// Which list would have to change.
        refusal: HostRefusal,
        /// Says what was refused, and why.
        sentence: String,
    },
    /// A connection did not go through the proxy.
    Unproxied(SocketAddr),
    /// A service of this machine listens on this port, and no command does.
    LocalService(u16),
    /// A command listens on this port, but the machine's own is in use and cannot lead there.
    PortTaken(u16),
    /// A Unix socket belongs to a program outside the sandbox.
    Socket(PathBuf),
    /// A path could not be created, changed or removed.
    Write(PathBuf),
    /// git could not bring this file up to date, and may have gone on as if it had.
    LeftBehindByGit(PathBuf),
    /// git was not let change its index, for this reason.
    IndexClosed(String),
}

/// Why the proxy refused a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::exhaustive_enums, reason = "hidden items are not promised")]
pub enum HostRefusal {
    /// It is not among the allowed domains.
    NotAllowed,
    /// It is among the denied domains.
    Denied,
    /// It has this address, which is not public and not allowed.
    NotPublic(IpAddr),
    /// The lists are not the cause.
    Other,
}

/// The obstacles of one command, without repeats. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Obstacles(Arc<Mutex<Vec<Obstacle>>>);

impl Obstacles {
    pub(crate) fn add(&self, obstacle: Obstacle) {
        let most = match obstacle {
            Obstacle::LeftBehindByGit(_) => MOST_LEFT_BEHIND,
            _ => MOST_OF_A_KIND,
        };
        let mut all = lock(&self.0);
        if all.contains(&obstacle) {
            return;
        }
        let is_alike = |other: &Obstacle| discriminant(other) == discriminant(&obstacle);
        // The oldest gives way, since the latest is nearest to a failure.
        if all.iter().filter(|other| is_alike(other)).count() >= most
            && let Some(oldest) = all.iter().position(is_alike)
        {
            all.remove(oldest);
        }
        all.push(obstacle);
    }

    /// Those that have been met since the last call.
    pub fn take(&self) -> Vec<Obstacle> {
        std::mem::take(&mut lock(&self.0))
    }
}

/// What these locks guard stays valid even if a holder has panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
