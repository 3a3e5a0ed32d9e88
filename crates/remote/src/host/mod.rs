//! The host's side: a workspace, and the sessions that are opened in it.
//!
//! ```text
//! Workspace ── Connection      one link; a new one after each loss
//!     └── Conversation         a session with its sub-agents: their tools and jobs
//!             └── RemoteSession ── Ticket      a session's mirror, and a prepared call
//! ```

mod ahead;
mod attendant;
mod calls;
mod connection;
mod conversation;
mod furnishing;
mod jobs;
mod kept;
mod opening;
mod session;
mod ticket;
mod tools;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;
use toolyard_core::far::Elsewhere;
use toolyard_core::support::lock;
use toolyard_dispatch::workspace::Place;
use toolyard_dispatch::{Session, SessionBuilder};

pub use self::attendant::Attendant;
use self::connection::Connection;
pub use self::furnishing::{Furnisher, Furnishing};
use self::session::RemoteSession;
use crate::{Endpoint, Error};

/// An attempt to reconnect that has taken this long to fail is not repeated for as long again. Each
/// call of a turn would otherwise wait for the same timeout.
const SLOW: Duration = Duration::from_secs(2);

/// Another machine, or a container, with a worker in it. Clones share the link.
///
/// Any number of sessions can be [opened](Self::open) in one workspace, from any runtimes. If the
/// link is lost, the next call makes a new one. It is closed when the workspace and all its sessions
/// have been dropped; [`shutdown`](Self::shutdown) also waits for that.
#[derive(Debug, Clone)]
pub struct Workspace(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    endpoint: Endpoint,
    current: Mutex<Arc<Connection>>,
    /// Held while a new link is made, so that all sessions get the same one. If the last attempt
    /// failed slowly, it has when and why.
    reconnecting: tokio::sync::Mutex<Option<(Instant, String)>>,
    sessions_opened: AtomicU64,
    is_shut_down: AtomicBool,
}

/// A session whose mirror is open, and which can still be given what its project has.
#[doc(hidden)] // For the facade's settings.
#[derive(Debug)]
#[non_exhaustive]
pub struct Begun {
    /// The session. Dropping it, and `workspace`, closes the mirror.
    pub builder: SessionBuilder,
    /// For services.
    pub workspace: Elsewhere,
    /// The real paths.
    pub place: Place,
}

impl Workspace {
    /// Connects, and waits for the worker's greeting.
    ///
    /// # Errors
    ///
    /// If no worker answers, or it speaks another version of the protocol.
    pub async fn connect(endpoint: Endpoint) -> Result<Self, Error> {
        let connection = Connection::start(endpoint.connect().await?);
        Ok(Self(Arc::new(Shared {
            endpoint,
            current: Mutex::new(connection),
            reconnecting: tokio::sync::Mutex::default(),
            sessions_opened: AtomicU64::new(0),
            is_shut_down: AtomicBool::new(false),
        })))
    }

    /// Builds a session whose files are here. The builder's directories name folders in the
    /// workspace, and the worker's tools take the place of the runtime's of the same names.
    ///
    /// If the runtime was given settings, the project's are read there, and hold for this session.
    ///
    /// # Errors
    ///
    /// If the link fails, a directory does not exist in the workspace, its settings have a fault,
    /// or the session [cannot be built](SessionBuilder::build).
    pub async fn open(&self, session: SessionBuilder) -> Result<Session, Error> {
        let Some(furnishing) = session.state().extensions.get::<Furnishing>() else {
            return Ok(self.begin(session, Value::Null).await?.builder.build()?);
        };
        let setup = furnishing.0.setup(&session)?;
        let begun = self.begin(session, setup).await?;
        Ok(furnishing.0.furnish(begun).await?.build()?)
    }

    /// Opens the session's mirror. `setup` goes to [`Worker::with_setup`](crate::Worker::with_setup).
    #[doc(hidden)] // For the facade's settings.
    pub async fn begin(&self, session: SessionBuilder, setup: Value) -> Result<Begun, Error> {
        let remote = RemoteSession::root(self.clone(), session.wishes(kept::SAVED_AS), setup);
        let place = remote.open_root(&self.connection().await?, &mut None).await?;
        let builder = session.elsewhere(remote.clone(), place.clone());
        Ok(Begun { builder, workspace: Elsewhere(remote), place })
    }

    /// Closes the link for good, and waits for the connecting command to exit. The worker ends all
    /// that it has started. Shut the sessions down first, so that their state there is removed.
    pub async fn shutdown(&self) {
        self.0.is_shut_down.store(true, Relaxed);
        let _no_new_link = self.0.reconnecting.lock().await;
        let connection = lock(&self.0.current).clone();
        connection.finish().await;
    }

    /// The link, made again if it was lost.
    async fn connection(&self) -> Result<Arc<Connection>, Error> {
        let mut slow_failure = self.0.reconnecting.lock().await;
        if self.0.is_shut_down.load(Relaxed) {
            return Err(Error::connect("the workspace has been shut down"));
        }
        let current = lock(&self.0.current).clone();
        if current.is_open() {
            return Ok(current);
        }
        // Its last news must be in before a new worker is given the state.
        current.drained().await;
        if let Some((failed, why)) = &*slow_failure
            && failed.elapsed() < SLOW
        {
            return Err(Error::connect(why));
        }
        let started = Instant::now();
        let link = self.0.endpoint.connect().await.inspect_err(|error| {
            if started.elapsed() >= SLOW {
                *slow_failure = Some((Instant::now(), error.to_string()));
            }
        })?;
        let new = Connection::start(link);
        *lock(&self.0.current) = new.clone();
        Ok(new)
    }

    fn new_session_number(&self) -> u64 {
        self.0.sessions_opened.fetch_add(1, Relaxed) + 1
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let connection = lock(&self.current).clone();
        match tokio::runtime::Handle::try_current() {
            // The messages that close the sessions are still to be written.
            Ok(runtime) => drop(runtime.spawn(async move { connection.finish().await })),
            Err(_) => connection.close("the workspace was dropped"),
        }
    }
}
