//! The task that starts a server, follows its list of tools, and ends it.

use std::sync::Arc;
use std::time::Duration;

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

pub(super) async fn run(server: Arc<Server>) {
    let _gone = server.gone.cancel_on_drop();
    let mut supervisor = Supervisor { server: server.clone(), process: None, running: None };
    server.shared.closed.run(supervisor.follow_phases()).await;
    server.phase.send_replace(Phase::Closed);
    supervisor.disconnect().await;
}

struct Supervisor {
    server: Arc<Server>,
    process: Option<Process>,
    running: Option<Running>,
}

impl Supervisor {
    async fn follow_phases(&mut self) {
        let server = self.server.clone();
        let mut phases = server.phase.subscribe();
        let mut token_is_new = false;
        while let Ok(phase) = phases.wait_for(Phase::is_busy).await.map(|phase| phase.clone()) {
            let next = match phase {
                Phase::Authorizing(challenge) => {
                    server.credentials.authorize(&server, challenge).await
                }
                _ => match self.connect().await {
                    Ok(connection) => Phase::Up(connection),
                    Err(Fault::Unauthorized(_)) if token_is_new => Phase::NeedsAuth,
                    Err(fault) => self.end_with(fault).await,
                },
            };
            token_is_new = matches!(next, Phase::Connecting);
            server.phase.send_replace(next.clone());
            match next {
                Phase::Up(connection) => self.attend(&connection).await,
                Phase::Down(_) | Phase::NeedsAuth => self.report(),
                _ => {}
            }
        }
    }

    fn report(&self) {
        tracing::warn!("MCP server {:?} {}", self.server.name, self.server.status().state);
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
        let late = |_| Err(Fault::Lost(format!("it did not answer within {limit:?}")));
        timeout(limit, connecting).await.unwrap_or_else(late)
    }

    async fn open(&mut self, probe: bool) -> Result<Connection, Fault> {
        self.disconnect().await;
        let (connection, running) = match &self.server.entry.endpoint {
            Endpoint::Stdio(program) => {
                let (process, (stdout, stdin)) = Process::start(program, &self.server.shared)
                    .map_err(|error| Fault::Lost(error.to_string()))?;
                self.process = Some(process);
                let pipes = Pipes::new(stdout, stdin, MAX_MESSAGE_BYTES);
                Connection::open(pipes, probe, &self.server).await?
            }
            #[cfg(feature = "client-http")]
            Endpoint::Http { url, headers } => {
                let token = self.server.credentials.token();
                let transport = super::http::transport(url, headers, token.as_deref()).await?;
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
        let fault = tokio::select! {
            _ = phases.wait_for(|phase| !phase.uses(connection)) => None,
            fault = offers::follow(&server, connection) => Some(fault),
            () = self.exit() => Some(Fault::Lost("it exited".into())),
        };
        if let Some(fault) = fault {
            server.change_if(|phase| phase.uses(connection), fault.into());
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
