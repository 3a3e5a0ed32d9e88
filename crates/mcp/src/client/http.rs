//! The Streamable HTTP transport.

use std::collections::HashMap;
use std::error::Error;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use reqwest::redirect::{Attempt, Policy};
use reqwest::{Client, Url};
use rmcp::transport::StreamableHttpClientTransport as Transport;
use rmcp::transport::common::client_side_sse::SseRetryPolicy;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};

use super::connection::{Fault, MAX_MESSAGE_BYTES};
use super::shorten;

pub(super) async fn transport(
    url: &str,
    headers: &[(String, String)],
    token: Option<&str>,
) -> Result<Transport<Client>, Fault> {
    let parsed = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let parsed = parsed.ok_or(Fault::Lost("its `url` is not an http or https URL".into()))?;
    let bearer = token.map(|token| (AUTHORIZATION.to_string(), format!("Bearer {token}")));
    let headers: Result<HashMap<_, _>, _> = headers.iter().chain(&bearer).map(header).collect();
    let mut config = StreamableHttpClientTransportConfig::with_uri(url)
        .custom_headers(headers?)
        .max_sse_event_size(MAX_MESSAGE_BYTES)
        .max_json_response_size(MAX_MESSAGE_BYTES);
    config.retry_config = Arc::new(BriefRetry);
    // Building it reads the system's certificates.
    let client = tokio::task::spawn_blocking(move || {
        let builder = Client::builder().redirect(Policy::custom(follow)).pool_max_idle_per_host(0);
        let builder = match (is_loopback(&parsed), parsed.scheme()) {
            // A local server must work on a machine that has no certificates.
            (true, "http") => builder.no_proxy().tls_certs_only([]),
            (true, _) => builder.no_proxy(),
            (false, _) => builder,
        };
        builder.build().map_err(|error| {
            let cause = std::error::Error::source(&error).unwrap_or(&error);
            Fault::Lost(format!("HTTP could not be set up: {cause}"))
        })
    });
    let client = client.await.map_err(|error| Fault::Lost(error.to_string()))?;
    Ok(Transport::with_client(client?, config))
}

/// A proxy cannot reach a server on this machine, and must not see its token.
fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn header((name, value): &(String, String)) -> Result<(HeaderName, HeaderValue), Fault> {
    let both = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.trim()).ok());
    let (name, mut value) = both.ok_or_else(|| {
        Fault::Lost(format!("the header {name:?} has a character that HTTP forbids"))
    })?;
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

pub(super) fn fault(error: &(dyn Error + 'static)) -> Option<Fault> {
    Some(match error.downcast_ref::<StreamableHttpError<reqwest::Error>>()? {
        StreamableHttpError::AuthRequired(required) => {
            Fault::Unauthorized(Some(required.www_authenticate_header.clone()))
        }
        // This is how a 401 without a challenge arrives.
        StreamableHttpError::UnexpectedServerResponse(text) if text.starts_with("HTTP 401") => {
            Fault::Unauthorized(None)
        }
        StreamableHttpError::ResponseBodyTooLarge { .. } => Fault::too_large(),
        answer @ (StreamableHttpError::HttpStatus(_)
        | StreamableHttpError::InsufficientScope(_)
        | StreamableHttpError::UnexpectedContentType(_)
        | StreamableHttpError::UnexpectedServerResponse(_)) => {
            Fault::Answered(shorten(&answer.to_string(), 500))
        }
        StreamableHttpError::Client(error) => {
            let causes =
                std::iter::successors(Some(error as &dyn Error), |error| (*error).source());
            Fault::Lost(format!("it cannot be reached: {}", causes.last()?))
        }
        other => Fault::Lost(other.to_string()),
    })
}
