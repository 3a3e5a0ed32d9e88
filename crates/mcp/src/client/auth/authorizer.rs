use toolyard_core::{BoxError, async_trait};

/// Supplies bearer tokens for HTTP servers.
#[async_trait]
pub trait Authorizer: Send + Sync {
    /// Called when a server answers 401. With a token, the client connects again and uses it from
    /// then on. Without one, or after ten minutes, the server stays
    /// [`NeedsAuth`](crate::ServerState::NeedsAuth) until the next
    /// [`reconnect`](crate::McpClient::reconnect) or call asks again.
    async fn token(&self, request: AuthRequest) -> Result<Option<String>, BoxError>;
}

/// A server that has answered 401.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct AuthRequest {
    /// Its name in the configuration.
    pub server: String,
    /// Its URL.
    pub url: String,
    /// Its `WWW-Authenticate` header, which says where to log in.
    pub challenge: Option<String>,
}
