//! One configured server, as calls see it. Its supervisor acts on the phase that they set.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::Value;
use tokio::sync::{Notify, watch};
use toolyard_core::{Cancellation, Context, ToolError};

use super::auth::Credentials;
use super::config::{Endpoint, Entry};
use super::connection::Connection;
use super::fault::Fault;
use super::listing::Listing;
use super::lives::Lives;
use super::offers::Offers;
use super::questions::Questions;
use super::vigil::Vigil;
use super::{ServerState, ServerStatus, Shared, supervisor};

pub(super) struct Server {
    pub(super) name: String,
    pub(super) entry: Entry,
    pub(super) shared: Arc<Shared>,
    pub(super) phase: watch::Sender<Phase>,
    pub(super) has_connected: AtomicBool,
    /// Told when a model asks for a tool before the server has ever connected.
    pub(super) wanted: Notify,
    pub(super) vigil: Vigil,
    pub(super) lives: Lives,
    /// Signalled when the supervisor has ended, and the process with it.
    pub(super) gone: Cancellation,
    pub(super) offers: Offers,
    pub(super) credentials: Credentials,
    pub(super) questions: Arc<Questions>,
}

#[derive(Clone)]
pub(super) enum Phase {
    Connecting,
    Up(Arc<Connection>),
    /// The host is being asked for a token that meets this challenge.
    Authorizing(Option<String>),
    NeedsAuth,
    Down(String),
    Closed,
}

impl Phase {
    pub(super) fn is_busy(&self) -> bool {
        matches!(self, Self::Connecting | Self::Authorizing(_))
    }

    pub(super) fn uses(&self, connection: &Arc<Connection>) -> bool {
        matches!(self, Self::Up(current) if Arc::ptr_eq(current, connection))
    }
}

impl From<Fault> for Phase {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Unauthorized(challenge) => Self::Authorizing(challenge),
            Fault::Answered(reason) | Fault::Lost(reason) | Fault::Unreached(reason) => {
                Self::Down(reason)
            }
        }
    }
}

impl Server {
    pub(super) fn start(name: String, mut entry: Entry, shared: Arc<Shared>) -> Arc<Self> {
        let credentials = Credentials::new(&name, &mut entry, &shared);
        let server = Arc::new(Self {
            questions: Arc::new(Questions::new(&name, &entry, &shared)),
            vigil: Vigil::new(entry.timeout),
            name,
            entry,
            shared,
            phase: watch::Sender::new(Phase::Connecting),
            has_connected: AtomicBool::new(false),
            wanted: Notify::new(),
            lives: Lives::default(),
            gone: Cancellation::new(),
            offers: Offers::default(),
            credentials,
        });
        tokio::spawn(supervisor::run(server.clone()));
        server
    }

    pub(super) fn status(&self) -> ServerStatus {
        let state = match &*self.phase.borrow() {
            Phase::Connecting => ServerState::Connecting,
            Phase::Up(connection) => {
                ServerState::Connected { protocol: connection.info.protocol_version.to_string() }
            }
            Phase::Authorizing(_) | Phase::NeedsAuth => ServerState::NeedsAuth,
            Phase::Down(reason) => {
                let mut reason = reason.clone();
                self.entry.secrets.mask(&mut reason);
                ServerState::Failed { reason }
            }
            Phase::Closed => ServerState::Closed,
        };
        let mut status = ServerStatus {
            name: self.name.clone(),
            state,
            tool_count: self.offers.tools().len(),
            warnings: self.offers.warnings(),
            advice: None,
        };
        self.credentials.amend(&mut status);
        status
    }

    pub(super) async fn settled(&self) -> Phase {
        let mut phases = self.phase.subscribe();
        let settled = phases.wait_for(|phase| !phase.is_busy()).await;
        settled.map_or(Phase::Closed, |phase| phase.clone())
    }

    /// As [`settled`](Self::settled), but a sign-in that has just been made elsewhere counts.
    pub(super) async fn settled_afresh(&self) {
        let needs_auth = |phase: &Phase| matches!(phase, Phase::NeedsAuth);
        if needs_auth(&self.settled().await) && self.credentials.adopt_new_sign_in().await {
            self.change_if(needs_auth, Phase::Connecting);
        }
        self.settled().await;
    }

    pub(super) fn change_if(&self, condition: impl FnOnce(&Phase) -> bool, next: Phase) -> bool {
        self.phase.send_if_modified(|phase| condition(phase).then(|| *phase = next).is_some())
    }

    pub(super) async fn reconnect(&self) {
        // An attempt that is under way began before whatever the host has just put right.
        self.settled().await;
        self.change_if(
            |phase| !phase.is_busy() && !matches!(phase, Phase::Closed),
            Phase::Connecting,
        );
        self.settled().await;
    }

    /// Why its tools are not known, if they are not.
    pub(super) fn why_no_tools(&self) -> Option<ToolError> {
        if self.has_connected.load(SeqCst) {
            return None;
        }
        let phase = self.phase.borrow().clone();
        match phase {
            Phase::Connecting => Some(self.error(CONNECTING)),
            Phase::Authorizing(_) | Phase::NeedsAuth => Some(self.credentials.error()),
            Phase::Down(_) => Some(self.error(DOWN)),
            Phase::Closed => Some(self.error(CLOSED)),
            Phase::Up(_) => None,
        }
    }

    /// Brings forward the next try of a server that has never connected.
    pub(super) fn hurry(&self) {
        self.change_if(|phase| matches!(phase, Phase::NeedsAuth), Phase::Connecting);
        self.wanted.notify_one();
    }

    /// Makes a request, starting the server if it is down. What may have run is never sent again.
    pub(super) async fn request(
        &self,
        method: &str,
        params: Value,
        cx: Option<&Context>,
    ) -> Result<Value, ToolError> {
        let mut is_first_try = true;
        loop {
            let connection = self.credentials.waiting(cx, self.connection()).await?;
            let request = || self.vigil.over(connection.request(method, params.clone(), cx));
            let result = self.credentials.retrying(cx, request).await?;
            if let (Some(cx), Ok(_) | Err(Fault::Answered(_))) = (cx, &result) {
                self.lives.note_answer(&self.name, cx);
            }
            // A server that has come back with another protocol version takes a new connection.
            if is_first_try && matches!(result, Err(Fault::Unreached(_))) && self.vigil.is_idle() {
                is_first_try = false;
                self.change_if(|phase| phase.uses(&connection), Phase::Connecting);
                continue;
            }
            return result.map_err(|fault| self.failed(&connection, fault));
        }
    }

    pub(super) async fn resources(&self) -> Result<Listing, ToolError> {
        let connection = self.connection().await?;
        let request = || self.vigil.over(connection.list("resources"));
        let listed = self.credentials.retrying(None, request).await?;
        listed.map_err(|fault| self.failed(&connection, fault))
    }

    pub(super) fn failed(&self, connection: &Arc<Connection>, fault: Fault) -> ToolError {
        let error = match &fault {
            Fault::Answered(problem) => return self.error(&format!("reports an error: {problem}")),
            Fault::Unauthorized(_) => self.credentials.error(),
            Fault::Lost(reason) => self.error(LOST).with_source(reason.clone()),
            Fault::Unreached(reason) => self.error(UNAVAILABLE).with_source(reason.clone()),
        };
        // Over HTTP one request can break alone. The session and the other calls may be well.
        let is_http = matches!(self.entry.endpoint, Endpoint::Http { .. });
        match fault {
            Fault::Lost(_) if is_http && !connection.peer.is_transport_closed() => {
                self.vigil.doubt();
            }
            Fault::Unreached(_) if !self.vigil.is_idle() => {}
            fault => drop(self.change_if(|phase| phase.uses(connection), fault.into())),
        }
        error
    }

    /// A connection that is not in doubt, or else the one that has replaced it.
    pub(super) async fn connection(&self) -> Result<Arc<Connection>, ToolError> {
        let connection = self.started().await?;
        let mut phases = self.phase.subscribe();
        tokio::select! {
            () = self.vigil.cleared() => {}
            _ = phases.wait_for(|phase| !phase.uses(&connection)) => {}
        }
        self.started().await
    }

    async fn started(&self) -> Result<Arc<Connection>, ToolError> {
        let is_down = |phase: &Phase| match phase {
            Phase::Up(connection) => connection.peer.is_transport_closed(),
            other => matches!(other, Phase::Down(_) | Phase::NeedsAuth),
        };
        self.change_if(is_down, Phase::Connecting);
        match self.settled().await {
            Phase::Up(connection) => Ok(connection),
            Phase::NeedsAuth => Err(self.credentials.error()),
            Phase::Down(reason) => Err(self.error(UNAVAILABLE).with_source(reason)),
            _ => Err(self.error(CLOSED)),
        }
    }

    fn error(&self, what: &str) -> ToolError {
        ToolError::failed(format!("The MCP server {:?} {what}", self.name))
    }
}

const LOST: &str = "stopped before it answered. The call may have taken effect and was not \
                    repeated, so check before you call again. The next call restarts the server \
                    if it is down.";
const UNAVAILABLE: &str = "cannot be started or reached, so the call did not run. Use another \
                           tool, and tell the user.";
const CONNECTING: &str = "is still starting, so its tools cannot be used yet. Try again shortly.";
const DOWN: &str = "cannot be started or reached, so its tools cannot be used for now. It is being \
                    tried again. If it stays down, use another tool, and tell the user.";
const CLOSED: &str = "has been shut down. Use another tool.";
