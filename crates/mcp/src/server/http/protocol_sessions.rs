//! One token's protocol sessions, which exist up to 2025-11-25. They are rmcp's, with a [`Roster`]
//! to limit their number and a [`backlog`] for each stream.

use std::sync::Arc;
use std::time::Duration;

use futures_util::Stream;
use rmcp::model::{ClientJsonRpcMessage, GetExtensions, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_server::session::ServerSseMessage;
use rmcp::transport::streamable_http_server::session::local::{
    LocalSessionManager, LocalSessionManagerError as Error, SessionTransport,
};
use rmcp::transport::streamable_http_server::{SessionId, SessionManager};

use super::backlog;
use super::roster::Roster;
use crate::server::internal;

/// A protocol session that is silent for this long ends, and its jobs with it.
const IDLE_TIME: Duration = Duration::from_secs(4 * 60 * 60);

pub(super) struct ProtocolSessions {
    local: Arc<LocalSessionManager>,
    roster: Arc<Roster>,
}

impl ProtocolSessions {
    pub(super) fn new(roster: Arc<Roster>) -> Self {
        let mut local = LocalSessionManager::default();
        local.session_config.keep_alive = Some(IDLE_TIME);
        Self { local: Arc::new(local), roster }
    }
}

impl SessionManager for ProtocolSessions {
    type Error = Error;
    type Transport = SessionTransport;

    async fn create_session(&self) -> Result<(SessionId, SessionTransport), Error> {
        self.local.create_session().await
    }

    async fn initialize_session(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<ServerJsonRpcMessage, Error> {
        if let Some(_busy) = self.roster.add(id, &self.local) {
            return self.local.initialize_session(id, message).await;
        }
        self.local.close_session(id).await?;
        let why = format!(
            "this server takes {} clients at once, and each has a call running. Try again later.",
            self.roster.limit
        );
        let request_id = message.into_request().map(|(_, id)| id);
        Ok(ServerJsonRpcMessage::error(internal(why), request_id))
    }

    /// rmcp asks this first for each request, which makes the session the last to be ended.
    async fn has_session(&self, id: &SessionId) -> Result<bool, Error> {
        Ok(self.local.has_session(id).await? && self.roster.busy(id).is_some())
    }

    async fn close_session(&self, id: &SessionId) -> Result<(), Error> {
        self.roster.remove(id);
        self.local.close_session(id).await
    }

    async fn create_stream(
        &self,
        id: &SessionId,
        mut message: ClientJsonRpcMessage,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, Error> {
        // The handler holds the extensions until it returns, even if the client has hung up.
        if let ClientJsonRpcMessage::Request(request) = &mut message {
            request.request.extensions_mut().insert(self.roster.busy(id));
        }
        Ok(backlog::drained(self.local.create_stream(id, message).await?))
    }

    async fn accept_message(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<(), Error> {
        self.local.accept_message(id, message).await
    }

    async fn create_standalone_stream(
        &self,
        id: &SessionId,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, Error> {
        Ok(backlog::drained(self.local.create_standalone_stream(id).await?))
    }

    async fn resume(
        &self,
        id: &SessionId,
        last_event_id: String,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, Error> {
        Ok(backlog::drained(self.local.resume(id, last_event_id).await?))
    }
}
