//! What a server's HTTP responses mean.

use std::fmt;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use reqwest::{Response, StatusCode};
use rmcp::RoleClient;
use rmcp::model::{ErrorCode, ErrorData, RequestId, ServerJsonRpcMessage as Message};
use rmcp::transport::streamable_http_client::{AuthRequiredError, InsufficientScopeError};
use serde_json::{Value, json};
use toolyard_core::support::clip_bytes;
use toolyard_net::http::{body_within, start_of_body};

use super::HttpError;
use crate::client::fault::MAX_MESSAGE_BYTES;
use crate::odd_json::{Mended, aside_if_large, mend, unread_answer};

/// How much of a refusal's body is read, and for how long.
const MAX_REFUSAL_BYTES: usize = 1 << 20;
const REFUSAL_TIME: Duration = Duration::from_secs(5);

pub(super) fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    let kind = header(response, CONTENT_TYPE.as_str()).unwrap_or_default();
    kind.trim_start().to_ascii_lowercase().starts_with("text/event-stream")
}

/// Fails if the server wants a token, or one with more scope.
pub(super) fn check_challenge(response: &Response) -> Result<(), HttpError> {
    let Some(challenge) = header(response, WWW_AUTHENTICATE.as_str()) else { return Ok(()) };
    match response.status() {
        StatusCode::UNAUTHORIZED => {
            Err(HttpError::AuthRequired(AuthRequiredError::new(challenge.into())))
        }
        StatusCode::FORBIDDEN => {
            // A sign-in reads the scopes from the challenge itself.
            let lacking = InsufficientScopeError::new(challenge.into(), None);
            Err(HttpError::InsufficientScope(lacking))
        }
        _ => Ok(()),
    }
}

/// The body of a response to a request. Whatever it holds, the result answers that request.
pub(super) async fn answer(mut response: Response, id: &RequestId) -> Result<Message, HttpError> {
    let body = body_within(&mut response, MAX_MESSAGE_BYTES).await?;
    let body = body.ok_or(HttpError::ResponseBodyTooLarge { max_size: MAX_MESSAGE_BYTES })?;
    let id = id.clone();
    Ok(aside_if_large(body.len(), move || read_answer(&body, id)).await??)
}

fn read_answer(body: &[u8], id: RequestId) -> serde_json::Result<Message> {
    if let Ok(Message::Response(answer)) = serde_json::from_slice(body) {
        return Ok(Message::response(answer.result, id));
    }
    let mut answer = answer_in(body).unwrap_or_else(|| {
        let why = format!("it is not a JSON-RPC answer: {:?}", excerpt(body));
        unread_answer(&Value::Null, &why)
    });
    answer["id"] = json!(id);
    serde_json::from_value(answer)
}

fn answer_in(body: &[u8]) -> Option<Value> {
    mend::<RoleClient>(body).into_iter().find_map(|mended| match mended {
        Mended::Message(message) if message.get("method").is_none() => Some(message),
        _ => None,
    })
}

fn excerpt(body: &[u8]) -> String {
    let text = String::from_utf8_lossy(body);
    let words: Vec<_> = text.split_whitespace().take(250).collect();
    clip_bytes(&words.join(" "), 250)
}

/// A response whose status is not a success.
pub(super) struct Refusal {
    pub(super) status: StatusCode,
    /// The JSON-RPC error in its body, and the id that this names.
    pub(super) error: Option<ErrorData>,
    pub(super) id: Value,
    text: String,
}

impl Refusal {
    pub(super) async fn read(mut response: Response) -> Self {
        let body = start_of_body(&mut response, MAX_REFUSAL_BYTES, REFUSAL_TIME).await;
        let mut answer = answer_in(&body).unwrap_or_default();
        Self {
            status: response.status(),
            error: serde_json::from_value(answer["error"].take()).ok(),
            id: answer["id"].take(),
            text: excerpt(&body),
        }
    }

    /// The specification has 404 for a session that the server does not know. Many send 400.
    pub(super) fn may_mean_lost_session(&self) -> bool {
        let lacks_method =
            self.error.as_ref().is_some_and(|it| it.code == ErrorCode::METHOD_NOT_FOUND);
        matches!(self.status.as_u16(), 400 | 404) && !lacks_method
    }

    pub(super) fn is_about_access(&self) -> bool {
        matches!(self.status.as_u16(), 401 | 403)
    }

    pub(super) fn has_same_cause(&self, other: &Self) -> bool {
        let blames_session = |error: &ErrorData| error.message.to_lowercase().contains("session");
        let has_same_error = match (&self.error, &other.error) {
            (Some(own), Some(other)) => {
                own.message == other.message || blames_session(own) && blames_session(other)
            }
            (own, other) => own.is_none() && other.is_none(),
        };
        self.status == other.status && has_same_error
    }

    pub(super) fn into_error(self) -> HttpError {
        HttpError::UnexpectedServerResponse(self.to_string().into())
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HTTP {}: {}", self.status, self.text)
    }
}
