//! The Streamable HTTP transport.

mod events;
mod reply;
mod requests;

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use reqwest::redirect::{Attempt, Policy};
use rmcp::transport::StreamableHttpClientTransport as Transport;
use rmcp::transport::common::client_side_sse::SseRetryPolicy;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
};
use tokio::sync::Notify;
use toolyard_core::support::clip_bytes;
use toolyard_net::http::{self, root_cause};

use self::requests::Requests;
use super::auth::Credentials;
use super::fault::Fault;

/// How long a new session may take, and before that, the calls that the old one has not answered.
const RENEWAL_TIME: Duration = Duration::from_secs(15);

type HttpError = StreamableHttpError<reqwest::Error>;

/// `renewed` is told whenever a new session has taken the place of one that the server lost.
pub(super) async fn transport(
    url: &str,
    headers: &[(String, String)],
    credentials: &Credentials,
    renewed: Arc<Notify>,
) -> Result<Transport<impl StreamableHttpClient + use<>>, Fault> {
    let parsed = parse_url(url).map_err(Fault::Lost)?;
    let mut custom_headers = HashMap::new();
    for (name, value) in headers {
        let (name, value) = secret_header(name, value)?;
        custom_headers.insert(name, value);
    }
    if let Some(token) = credentials.token() {
        let (name, value) = secret_header(AUTHORIZATION.as_str(), &format!("Bearer {token}"))?;
        custom_headers.insert(name, value);
    }
    let mut config =
        StreamableHttpClientTransportConfig::with_uri(url).custom_headers(custom_headers);
    config.session_recovery_timeout = RENEWAL_TIME;
    config.retry_config = Arc::new(BriefRetry);
    let builder =
        http::for_service(&parsed).redirect(Policy::custom(follow)).pool_max_idle_per_host(0);
    let client = http::build(builder)
        .await
        .map_err(|cause| Fault::Lost(format!("HTTP could not be set up: {cause}")))?;
    let client = Requests::new(client, renewed);
    Ok(Transport::with_client(credentials.signed(client), config))
}

/// Reads an entry's `url`.
pub(super) fn parse_url(url: &str) -> Result<Url, String> {
    let parsed = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    parsed.ok_or_else(|| "its `url` is not an http or https URL".into())
}

fn secret_header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), Fault> {
    let forbidden =
        || Fault::Lost(format!("the header {name:?} has a character that HTTP forbids"));
    let name = HeaderName::try_from(name).map_err(|_| forbidden())?;
    let mut value = HeaderValue::try_from(value.trim()).map_err(|_| forbidden())?;
    value.set_sensitive(true);
    Ok((name, value))
}

/// The headers hold credentials, so they never follow a redirect to another origin.
fn follow(attempt: Attempt<'_>) -> reqwest::redirect::Action {
    let same_origin = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
    let keeps_body = matches!(attempt.status().as_u16(), 307 | 308);
    if same_origin && keeps_body && attempt.previous().len() <= 5 {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

/// A broken stream is resumed at once or not at all, so that a dead server's calls fail quickly.
#[derive(Debug)]
struct BriefRetry;

impl SseRetryPolicy for BriefRetry {
    fn retry(&self, attempts: usize) -> Option<Duration> {
        (attempts < 3).then_some(Duration::from_millis(200))
    }
}

/// Whether this is a 401 that has no challenge.
pub(super) fn is_bare_401<E: Error + Send + Sync>(error: &StreamableHttpError<E>) -> bool {
    matches!(error, StreamableHttpError::UnexpectedServerResponse(text) if text.starts_with("HTTP 401"))
}

pub(super) fn fault(error: &(dyn Error + 'static)) -> Option<Fault> {
    Some(match error.downcast_ref::<HttpError>()? {
        StreamableHttpError::AuthRequired(required) => {
            Fault::Unauthorized(Some(required.www_authenticate_header.clone()))
        }
        error if is_bare_401(error) => Fault::Unauthorized(None),
        StreamableHttpError::ResponseBodyTooLarge { .. } => Fault::too_large(),
        answer @ (StreamableHttpError::HttpStatus(_)
        | StreamableHttpError::InsufficientScope(_)
        | StreamableHttpError::UnexpectedContentType(_)
        | StreamableHttpError::UnexpectedServerResponse(_)) => {
            Fault::Answered(clip_bytes(&answer.to_string(), 500))
        }
        StreamableHttpError::Client(error) if error.is_connect() => {
            Fault::Unreached(format!("it cannot be reached: {}", root_cause(error)))
        }
        StreamableHttpError::Client(error) => {
            Fault::Lost(format!("the connection broke: {}", root_cause(error)))
        }
        StreamableHttpError::SessionExpired | StreamableHttpError::ReinitializationFailed(_) => {
            Fault::Unreached("it has lost the session, and refuses a new one".into())
        }
        other => Fault::Lost(other.to_string()),
    })
}
