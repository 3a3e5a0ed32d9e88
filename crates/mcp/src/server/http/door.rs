//! Takes an HTTP request to the service of its token.

use std::convert::Infallible;
use std::sync::Arc;

use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE};
use hyper::{Method, Request, Response, StatusCode};
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::STALL_TIME;
use super::protocol_sessions::ProtocolSessions;
use super::roster::Roster;
use crate::odd_json::{Mended, mend_request};
use crate::server::guest::Guests;
use crate::server::handler::Handler;

type Reply = Response<BoxBody<Bytes, Infallible>>;

/// One token's service, so that no token reaches another's sessions or state.
pub(super) struct Door {
    /// Hashes are compared in constant time.
    token: blake3::Hash,
    service: StreamableHttpService<Handler, ProtocolSessions>,
}

impl Door {
    pub(super) fn new(
        token: &str,
        guests: Guests,
        roster: Arc<Roster>,
        config: StreamableHttpServerConfig,
    ) -> Self {
        let sessions = Arc::new(ProtocolSessions::new(roster));
        let shared = Arc::default();
        let handler = move || Ok(Handler::new(guests.clone(), Arc::clone(&shared)));
        let service = StreamableHttpService::new(handler, sessions, config);
        Self { token: blake3::hash(token.as_bytes()), service }
    }

    async fn post(&self, request: Request<Incoming>) -> Reply {
        let limit = self.service.config.max_request_body_bytes;
        let (head, body) = request.into_parts();
        let reading = Limited::new(body, limit).collect();
        let Ok(body) = tokio::time::timeout(STALL_TIME, reading).await else {
            return plain(
                StatusCode::REQUEST_TIMEOUT,
                "The request's body never ended. Send it again.",
            );
        };
        let body = match body {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => {
                let why = format!("A request may have at most {limit} bytes. Send less at a time.");
                return plain(StatusCode::PAYLOAD_TOO_LARGE, why);
            }
            Err(error) => return plain(StatusCode::BAD_REQUEST, error.to_string()),
        };
        let (body, refusal) = match mend_request(&body) {
            None => (body, None),
            Some(Mended::Message(message)) => (message.to_string().into(), None),
            Some(Mended::Refusal(refusal)) => (Bytes::new(), Some(refusal)),
        };
        // A refused request goes on without its body, so that its host and origin are checked too.
        let reply = self.service.handle(Request::from_parts(head, Full::new(body))).await;
        let Some(refusal) = refusal.filter(|_| reply.status() == StatusCode::BAD_REQUEST) else {
            return reply;
        };
        // Many clients take a 400 for a fault of the connection, or for a lost session. But without
        // an id, only the status can tell them which request has failed.
        let status = if refusal["id"].is_null() { StatusCode::BAD_REQUEST } else { StatusCode::OK };
        let mut reply = plain(status, refusal.to_string());
        reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        reply
    }
}

pub(super) async fn respond(request: Request<Incoming>, doors: &[Door]) -> Reply {
    let given = bearer(&request).map(|token| blake3::hash(token.as_bytes()));
    let Some(door) = doors.iter().find(|door| Some(door.token) == given) else {
        let mut reply =
            plain(StatusCode::UNAUTHORIZED, "Send `Authorization: Bearer` and the token.");
        reply.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        return reply;
    };
    if !matches!(request.uri().path(), "/" | "/mcp" | "/mcp/") {
        return plain(StatusCode::NOT_FOUND, "The endpoint is /mcp.");
    }
    if request.method() == Method::POST {
        return door.post(request).await;
    }
    let ends_session = request.method() == Method::DELETE;
    let mut reply = door.service.handle(request).await;
    // rmcp answers 202, which the official Python client reports as a failure.
    if ends_session && reply.status() == StatusCode::ACCEPTED {
        *reply.status_mut() = StatusCode::NO_CONTENT;
    }
    reply
}

fn bearer(request: &Request<Incoming>) -> Option<&str> {
    let (scheme, token) = request.headers().get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

fn plain(status: StatusCode, text: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(text.into()).boxed());
    *reply.status_mut() = status;
    reply
}
