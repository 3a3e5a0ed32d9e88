//! The tokens that HTTP servers want.

mod authorizer;

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::timeout;
use toolyard_core::support::lock;

pub use self::authorizer::{AuthRequest, Authorizer};
use super::config::Endpoint;
use super::server::{Phase, Server};

const LOGIN_TIME: Duration = Duration::from_secs(600);

/// What one server is sent to show who is calling.
#[derive(Default)]
pub(super) struct Credentials {
    token: Mutex<Option<String>>,
}

impl Credentials {
    #[cfg(feature = "client-http")]
    pub(super) fn token(&self) -> Option<String> {
        lock(&self.token).clone()
    }

    /// Tries to meet a server's challenge, and says what the server should do next.
    pub(super) async fn authorize(&self, server: &Server, challenge: Option<String>) -> Phase {
        let (Some(authorizer), Endpoint::Http { url, .. }) =
            (&server.shared.authorizer, &server.entry.endpoint)
        else {
            return Phase::NeedsAuth;
        };
        let request = AuthRequest { server: server.name.clone(), url: url.clone(), challenge };
        match timeout(LOGIN_TIME, authorizer.token(request)).await {
            Ok(Ok(Some(token))) => {
                *lock(&self.token) = Some(token);
                return Phase::Connecting;
            }
            Ok(Err(error)) => tracing::warn!("no token for MCP server {:?}: {error}", server.name),
            Ok(Ok(None)) | Err(_) => {}
        }
        Phase::NeedsAuth
    }
}
