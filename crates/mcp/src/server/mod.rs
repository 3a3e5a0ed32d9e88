//! A pool, offered to MCP clients.

mod approval;
mod call;
mod definition;
mod guest;
mod handler;
#[cfg(feature = "server-http")]
pub(crate) mod http;
mod line;
mod plain_call;
mod running;
#[cfg(unix)]
mod sockets;

use std::io;
use std::pin::Pin;
use std::sync::Arc;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::async_rw::DEFAULT_MAX_LINE_LENGTH;
use tokio::io::{AsyncRead, AsyncWrite};
use toolyard_core::support::spawn_blocking;
use toolyard_core::{BoxError, Cancellation};
use toolyard_dispatch::{Session, SessionBuilder};

use self::guest::Guests;
use self::handler::Handler;
use crate::odd_json::Pipes;

type Building = Pin<Box<dyn Future<Output = Result<Session, BoxError>> + Send>>;

/// How each client's session is made.
#[derive(Clone)]
struct Sessions {
    describe: Arc<dyn Fn() -> Result<SessionBuilder, BoxError> + Send + Sync>,
    build: Arc<dyn Fn(SessionBuilder) -> Building + Send + Sync>,
}

impl Sessions {
    fn new(
        describe: impl Fn() -> Result<SessionBuilder, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let build = |session: SessionBuilder| -> Building {
            Box::pin(async { Ok(spawn_blocking(|| session.build()).await??) })
        };
        Self { describe: Arc::new(describe), build: Arc::new(build) }
    }
}

/// Serves a pool over MCP. Each client gets a session of its own, and each call goes through the
/// whole pipeline.
///
/// A call that needs approval becomes an elicitation if the client supports those. Otherwise it is
/// refused, with the rule that would allow it.
#[derive(Clone)]
pub struct McpServer {
    sessions: Sessions,
}

impl McpServer {
    /// `session` describes each new client's session, and may block. The server sets its prompter.
    pub fn new(
        session: impl Fn() -> Result<SessionBuilder, BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self { sessions: Sessions::new(session) }
    }

    /// Sets what builds each session, in place of [`SessionBuilder::build`]. Use it to open them in
    /// a remote workspace.
    #[must_use]
    pub fn build_with<F>(
        mut self,
        build: impl Fn(SessionBuilder) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Session, BoxError>> + Send + 'static,
    {
        self.sessions.build = Arc::new(move |session| Box::pin(build(session)));
        self
    }

    /// Serves one client on this process's stdin and stdout. See [`serve`](Self::serve).
    pub async fn serve_stdio(&self, stop: &Cancellation) -> io::Result<()> {
        #[cfg(unix)]
        if let Some((input, output, _restore)) = sockets::standard() {
            return self.serve(input, output, stop).await;
        }
        let (input, output) = rmcp::transport::stdio_pipes();
        self.serve(input, output, stop).await
    }

    /// Serves one client, a message of up to 16 MiB to a line, until the input ends or `stop` is
    /// signalled. Then it ends what the client's session started.
    pub async fn serve(
        &self,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
        stop: &Cancellation,
    ) -> io::Result<()> {
        let guests = Guests::new(self.sessions.clone());
        let _ending = guests.stop.cancel_on_drop();
        let pipes = Pipes::new(input, output, DEFAULT_MAX_LINE_LENGTH, plain_call::read);
        let serving = async {
            match Handler::new(guests.clone(), Arc::default()).serve(pipes).await {
                Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                Err(error) => Err(io::Error::other(error.to_string())),
            }
        };
        let ended = stop.run(serving).await;
        guests.shutdown().await;
        ended.unwrap_or(Ok(()))
    }
}

impl std::fmt::Debug for McpServer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("McpServer").finish_non_exhaustive()
    }
}

/// 128 bits that nobody can guess, in hex. It is a credential, so it is not made by `random_id`,
/// which has 122 random bits and panics if the system gives none.
fn random_token() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

/// One of rmcp's types, from the JSON that the specification gives for it.
fn typed<T: serde::de::DeserializeOwned>(json: serde_json::Value) -> Result<T, rmcp::ErrorData> {
    serde_json::from_value(json).map_err(internal)
}

fn internal(error: impl std::fmt::Display) -> rmcp::ErrorData {
    rmcp::ErrorData::internal_error(error.to_string(), None)
}
