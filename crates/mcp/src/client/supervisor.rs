//! The task that starts a server, follows its list of tools, and ends it.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::config::Endpoint;
use super::connection::{Connection, Running};
use super::fault::{Fault, MAX_MESSAGE_BYTES};
use super::offers;
use super::process::Process;
use super::server::{Phase, Server};
use crate::odd_json::Pipes;

/// For what a server wrote just before it exited, and for saying goodbye.
const LAST_MESSAGES_TIME: Duration = Duration::from_millis(250);
const CLOSE_TIME: Duration = Duration::from_secs(1);
/// The pause before a server that has never connected is tried again doubles between these.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// A program that starts and never answers may be waiting for a person, in a window that each start
/// opens anew. After this many such starts, only a call starts it again.
const MAX_SILENT_STARTS: usize = 3;

pub(super) async fn run(server: Arc<Server>) {
    let _gone = server.gone.cancel_on_drop();
    let mut supervisor = Supervisor {
        server: server.clone(),
        process: None,
        running: None,
        renewed: Arc::default(),
        pause: FIRST_PAUSE,
        silent_starts: 0,
    };
    server.shared.closed.run(supervisor.follow_phases()).await;
    server.phase.send_replace(Phase::Closed);
    supervisor.disconnect().await;
}

struct Supervisor {
    server: Arc<Server>,
    process: Option<Process>,
    running: Option<Running>,
    /// Told when an HTTP server has been given a new session, in which its tools may differ.
    renewed: Arc<Notify>,
    pause: Duration,
    silent_starts: usize,
}

impl Supervisor {
    async fn follow_phases(&mut self) {
        let server = self.server.clone();
        let mut token_is_new = false;
        while let Some(phase) = self.next_work().await {
            let next = match phase {
                Phase::Up(connection) => Phase::Up(connection),
                Phase::Authorizing(challenge) => {
                    server.credentials.authorize(&server, challenge).await
                }
                _ => match self.connect().await {
                    Ok(connection) => Phase::Up(connection),
                    Err(Fault::Unauthorized(challenge))
                        if token_is_new
                            && !server.credentials.wants_another(challenge.as_deref()).await =>
                    {
                        Phase::NeedsAuth
                    }
                    Err(fault) => self.end_with(fault).await,
                },
            };
            token_is_new = matches!(next, Phase::Connecting);
            if let Phase::Up(connection) = &next {
                // Over HTTP, 2026-07-28 keeps nothing for a connection.
                if self.process.is_some() || connection.info.protocol_version.has_initialize() {
                    server.lives.begin();
                }
                server.has_connected.store(true, SeqCst);
                server.vigil.clear();
            }
            server.phase.send_replace(next.clone());
            match next {
                Phase::Up(connection) => self.attend(&connection).await,
                Phase::Down(_) => self.report(),
                Phase::NeedsAuth => self.await_sign_in().await,
                _ => {}
            }
        }
    }

    /// Waits for a phase that needs work. Meanwhile a server that has never connected is tried
    /// again, because it has no tools whose call would start it.
    async fn next_work(&mut self) -> Option<Phase> {
        let mut phases = self.server.phase.subscribe();
        let is_down = matches!(*phases.borrow(), Phase::Down(_));
        let is_missing = is_down && !self.server.has_connected.load(SeqCst);
        let busy = async { phases.wait_for(Phase::is_busy).await.ok().map(|phase| phase.clone()) };
        tokio::select! {
            biased;
            phase = busy => phase,
            phase = self.keep_trying(), if is_missing => Some(phase),
        }
    }

    /// The server stays `Down` during these tries, so nobody waits for them or is warned again.
    async fn keep_trying(&mut self) -> Phase {
        let is_down = |phase: &Phase| matches!(phase, Phase::Down(_));
        loop {
            sleep(FIRST_PAUSE).await;
            let is_due = self.silent_starts < MAX_SILENT_STARTS;
            tokio::select! {
                () = sleep(self.pause - FIRST_PAUSE), if is_due => {}
                () = self.server.wanted.notified() => {}
            }
            self.pause = LONGEST_PAUSE.min(self.pause * 2);
            let next = match self.connect().await {
                Ok(connection) => return Phase::Up(connection),
                Err(fault) => self.end_with(fault).await,
            };
            if !is_down(&next) {
                self.server.phase.send_replace(next.clone());
                return next;
            }
            self.server.change_if(is_down, next);
        }
    }

    fn report(&self) {
        let status = self.server.status();
        let news = status.advice.unwrap_or_else(|| status.state.to_string());
        tracing::warn!("MCP server {:?} {news}", status.name);
    }

    /// Ends when the server is to be tried again: for a call, or after a sign-in elsewhere.
    async fn await_sign_in(&self) {
        self.report();
        let needs_auth = |phase: &Phase| matches!(phase, Phase::NeedsAuth);
        let mut phases = self.server.phase.subscribe();
        tokio::select! {
            _ = phases.wait_for(|phase| !needs_auth(phase)) => return,
            () = self.server.credentials.stored_anew() => {}
        }
        self.server.change_if(needs_auth, Phase::Connecting);
    }

    async fn connect(&mut self) -> Result<Arc<Connection>, Fault> {
        let limit = self.server.shared.connect_timeout;
        let connecting = async {
            let connection = match self.open(true).await {
                // Some older servers exit on a request that they do not know.
                Err(Fault::Answered(_) | Fault::Lost(_)) => self.open(false).await?,
                opened => opened?,
            };
            offers::refresh(&self.server, &connection).await?;
            Ok(Arc::new(connection))
        };
        let Ok(connected) = timeout(limit, connecting).await else {
            self.silent_starts += usize::from(self.process.is_some());
            return Err(Fault::Lost(format!("it did not answer within {limit:?}")));
        };
        connected
    }

    async fn open(&mut self, probe: bool) -> Result<Connection, Fault> {
        self.disconnect().await;
        let (connection, running) = match &self.server.entry.endpoint {
            Endpoint::Stdio(program) => {
                let (process, (stdout, stdin)) = Process::start(program, &self.server.shared)
                    .map_err(|error| Fault::Lost(error.to_string()))?;
                self.process = Some(process);
                let pipes = Pipes::new(stdout, stdin, MAX_MESSAGE_BYTES, |_| None);
                Connection::open(pipes, probe, &self.server).await?
            }
            #[cfg(feature = "client-http")]
            Endpoint::Http { url, headers } => {
                let credentials = &self.server.credentials;
                let transport =
                    super::http::transport(url, headers, credentials, self.renewed.clone()).await?;
                Connection::open(transport, probe, &self.server).await?
            }
            #[cfg(not(feature = "client-http"))]
            Endpoint::Http { .. } => {
                return Err(Fault::Lost("this program was built without `client-http`".into()));
            }
        };
        self.running = Some(running);
        Ok(connection)
    }

    /// Stays with a connection until it is lost or replaced.
    async fn attend(&mut self, connection: &Arc<Connection>) {
        let server = self.server.clone();
        let mut phases = server.phase.subscribe();
        let renewals = async {
            loop {
                self.renewed.notified().await;
                server.lives.begin();
                connection.listener.lists_changed.notify_one();
            }
        };
        let next = tokio::select! {
            _ = phases.wait_for(|phase| !phase.uses(connection)) => None,
            fault = offers::follow(&server, connection) => Some(fault.into()),
            fault = server.vigil.keep(connection) => Some(fault.map_or_else(|| self.stuck(), Phase::from)),
            () = self.exit() => Some(Phase::Down("it exited".into())),
            () = renewals => None,
            never = server.vigil.prod(connection), if self.process.is_some() => match never {},
        };
        if let Some(next) = next {
            server.change_if(|phase| phase.uses(connection), next);
        }
        let last_words = self.disconnect().await;
        server.phase.send_modify(|phase| {
            if let Phase::Down(reason) = phase {
                reason.push_str(&last_words);
            }
        });
        if matches!(*server.phase.borrow(), Phase::Down(_)) {
            self.report();
        }
    }

    fn stuck(&self) -> Phase {
        tracing::warn!("MCP server {:?} is stuck, and is being replaced", self.server.name);
        Phase::Connecting
    }

    async fn exit(&self) {
        let Some(process) = &self.process else { return std::future::pending().await };
        process.exited.cancelled().await;
        sleep(LAST_MESSAGES_TIME).await;
    }

    async fn end_with(&mut self, fault: Fault) -> Phase {
        let last_words = self.disconnect().await;
        match fault.into() {
            Phase::Down(reason) => Phase::Down(reason + &last_words),
            other => other,
        }
    }

    /// Returns the process's last words. If it is cut short, a second call finishes the work.
    async fn disconnect(&mut self) -> String {
        if let Some(running) = self.running.take() {
            let _ = timeout(CLOSE_TIME, running.cancel()).await;
        }
        let Some(process) = &mut self.process else { return String::new() };
        let last_words = process.end().await;
        self.process = None;
        last_words
    }
}
