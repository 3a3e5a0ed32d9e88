//! What can go wrong between this client and a server.

use std::error::Error;

use rmcp::ServiceError;
use toolyard_core::support::clip_bytes;

/// The longest message that a server may send.
pub(super) const MAX_MESSAGE_BYTES: usize = 32 << 20;

/// The errors with which rmcp itself ends a request that a lost session had taken.
const SESSION_ENDED: [&str; 2] = [
    "Session expired (HTTP 404)",
    "streamable HTTP session was re-initialized before the response arrived",
];

/// Why a request, or the handshake, has no result.
#[derive(Debug, Clone)]
pub(super) enum Fault {
    /// The server answered, and this is what was wrong.
    Answered(String),
    /// The connection is gone. The text may hold secrets, such as a URL.
    Lost(String),
    /// As `Lost`, but the server is known not to have taken the request.
    #[cfg_attr(not(feature = "client-http"), expect(dead_code))]
    Unreached(String),
    /// HTTP 401, with the challenge.
    #[cfg_attr(not(feature = "client-http"), expect(dead_code))]
    Unauthorized(Option<String>),
}

impl Fault {
    fn of_transport(error: &(dyn Error + 'static)) -> Self {
        let causes = || std::iter::successors(Some(error), |error| (*error).source());
        #[cfg(feature = "client-http")]
        if let Some(fault) = causes().find_map(super::http::fault) {
            return fault;
        }
        Self::Lost(causes().last().map(ToString::to_string).unwrap_or_default())
    }

    pub(super) fn too_large() -> Self {
        Self::Answered(format!("its answer is over {} MiB", MAX_MESSAGE_BYTES >> 20))
    }

    pub(super) fn of_handshake(error: rmcp::service::ClientInitializeError) -> Self {
        use rmcp::service::ClientInitializeError as Handshake;
        match error {
            Handshake::LegacyFallbackFailed { fallback, .. } => Self::of_handshake(*fallback),
            Handshake::TransportError { error, .. } => Self::of_transport(&error),
            Handshake::ConnectionClosed(_) => Self::Lost("it closed the connection".into()),
            other => Self::Answered(clip_bytes(&other.to_string(), 500)),
        }
    }
}

impl From<ServiceError> for Fault {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) if SESSION_ENDED.contains(&&*error.message) => {
                Self::Lost("it has lost the session".into())
            }
            ServiceError::McpError(error) => Self::Answered(clip_bytes(&error.message, 10_000)),
            ServiceError::ResponseTooLarge { .. } => Self::too_large(),
            ServiceError::TransportClosed => Self::Lost("it closed the connection".into()),
            ServiceError::TransportSend(error) => Self::of_transport(&error),
            other => Self::Answered(other.to_string()),
        }
    }
}
