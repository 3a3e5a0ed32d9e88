//! What went wrong with one attempt, and whether another is worth making.

use std::error::Error;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;
use toolyard_core::{ModelError, ModelErrorKind as Kind};

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(8);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);
const MAX_MESSAGE: usize = 1_000;
/// Anything shorter is a placeholder such as `none`, and masking it would garble the message.
const MIN_SECRET: usize = 8;

/// Its message may hold a key, until [`into_error`](Self::into_error).
#[derive(thiserror::Error)]
#[error("a request to a model failed")]
pub(crate) struct Failure {
    kind: Kind,
    message: String,
    is_passing: bool,
    retry_after: Option<Duration>,
}

impl Failure {
    pub(crate) fn new(kind: Kind, message: impl Into<String>) -> Self {
        let is_passing = matches!(kind, Kind::Connection | Kind::Server | Kind::RateLimited);
        Self { kind, message: message.into(), is_passing, retry_after: None }
    }

    pub(crate) fn protocol(what: impl std::fmt::Display) -> Self {
        Self::new(Kind::Protocol, format!("the server's reply makes no sense: {what}"))
    }

    pub(crate) fn cut_short() -> Self {
        Self::new(Kind::Connection, "the reply ended before it was complete")
    }

    pub(crate) fn silence(lasted: Duration) -> Self {
        Self::new(Kind::Connection, format!("the server stalled: it sent nothing for {lasted:?}"))
    }

    pub(crate) fn transport(what: &str, error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        Self::new(Kind::Connection, format!("{what}: {cause}"))
    }

    /// A response that is not a stream.
    pub(crate) fn of_response(
        url: &str,
        status: StatusCode,
        headers: &HeaderMap,
        body: &str,
    ) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        if status.is_success() {
            return match &json["error"] {
                Value::Null => Self::protocol(format!("{url} did not stream. Check the base URL")),
                _ => Self::of_event(&json),
            };
        }
        let said = explanation(&json).unwrap_or(body.trim());
        let hint = match status.as_u16() {
            300..=399 => " (redirects are not followed; give the final address as the base URL)",
            401 => " (check the API key)",
            404 => " (check the base URL and the model's name)",
            _ => "",
        };
        let message = format!("{url} answered HTTP {}{hint}: {said}", status.as_u16());
        let mut failure = Self::new(kind_of_status(status.as_u16().into()), message);
        let header = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
        let wait = |name: &str, per_second: f64| {
            Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? / per_second).ok()
        };
        failure.retry_after = wait("retry-after-ms", 1000.0).or_else(|| wait("retry-after", 1.0));
        failure.is_passing = match header("x-should-retry") {
            Some("true") => true,
            Some("false") => false,
            _ => failure.is_passing && json["error"]["code"] != "insufficient_quota",
        };
        if let Some(long) = failure.retry_after.filter(|wait| *wait > MAX_RETRY_AFTER) {
            failure.is_passing = false;
            failure.message += &format!(" (try again in {} s)", long.as_secs());
        }
        failure
    }

    /// An error that came after HTTP 200.
    pub(crate) fn of_event(event: &Value) -> Self {
        let error = &event["error"];
        let kind = match (error["type"].as_str().unwrap_or_default(), error["code"].as_u64()) {
            (_, Some(status @ 400..600)) => kind_of_status(status),
            ("invalid_request_error" | "not_found_error" | "request_too_large", _) => Kind::Request,
            ("authentication_error" | "permission_error", _) => Kind::Authentication,
            ("rate_limit_error" | "billing_error", _) => Kind::RateLimited,
            _ => Kind::Server,
        };
        let said = explanation(event).map_or_else(|| event.to_string(), str::to_owned);
        Self::new(kind, format!("the server broke off its reply: {said}"))
    }

    /// `None` if the same request would only fail again.
    pub(crate) fn wait_before_retry(&self, retried: u32) -> Option<Duration> {
        let backoff = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(retried)).min(MAX_BACKOFF);
        // Up to a quarter less, so that agents that failed together do not return together.
        let jitter = (RandomState::new().hash_one(retried) % 250) as f64 / 1000.0;
        self.is_passing.then(|| self.retry_after.unwrap_or(backoff.mul_f64(1.0 - jitter)))
    }

    pub(crate) fn into_error(self, secrets: &[String]) -> ModelError {
        let secrets = secrets.iter().filter(|secret| secret.len() >= MIN_SECRET);
        let mut message = secrets.fold(self.message, |text, key| text.replace(key, "[key]"));
        message.truncate(message.floor_char_boundary(MAX_MESSAGE));
        // It is likely to be shown in a terminal.
        ModelError::new(self.kind, message.replace(char::is_control, " "))
    }
}

impl std::fmt::Debug for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Failure").field("kind", &self.kind).finish_non_exhaustive()
    }
}

fn kind_of_status(status: u64) -> Kind {
    match status {
        401..=403 => Kind::Authentication,
        429 => Kind::RateLimited,
        408 | 409 | 500.. => Kind::Server,
        _ => Kind::Request,
    }
}

/// Servers put their message in one of several places.
fn explanation(body: &Value) -> Option<&str> {
    let places = [&body["error"]["message"], &body["error"], &body["message"], &body["detail"]];
    places.into_iter().find_map(Value::as_str)
}
