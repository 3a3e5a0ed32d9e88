//! What went wrong with one attempt, and whether another is worth making.

mod said;

use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;
use toolyard_core::{ModelError, ModelErrorKind as Kind};

use self::said::Said;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(8);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(120);
const MAX_MESSAGE: usize = 1_000;
/// Anything shorter is a placeholder such as `none`, and masking it would garble the message.
const MIN_SECRET: usize = 8;

/// One failed attempt. Its message may still hold a key, so show it only through
/// [`into_error`](Self::into_error), which masks keys.
#[derive(thiserror::Error)]
#[error("a request to a model failed")]
pub(crate) struct Failure {
    error: Box<ModelError>,
    /// The server's own words and code, in lower case.
    complaint: String,
    /// The same request may succeed later.
    is_temporary: bool,
    retry_after: Option<Duration>,
    /// The server itself declared the reply failed, so its calls must not run.
    pub(crate) voids_calls: bool,
    /// The account has no credit left, or has reached its spending limit.
    pub(crate) is_empty_account: bool,
}

impl Failure {
    pub(crate) fn new(kind: Kind, message: impl Into<String>) -> Self {
        use Kind::{Aborted, Connection, RateLimited, Server};
        Self {
            error: Box::new(ModelError::new(kind, message)),
            complaint: String::new(),
            is_temporary: matches!(kind, Connection | Server | RateLimited | Aborted),
            retry_after: None,
            voids_calls: kind == Aborted,
            is_empty_account: false,
        }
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

    /// A reply whose stop reason is an error, or one that we do not know.
    pub(crate) fn aborted(reason: &str, details: Option<&str>) -> Self {
        let mut message = format!("the server ended its reply with `{reason}`");
        if let Some(details) = details {
            message += &format!(": {details}");
        }
        let mut failure = Self::new(Kind::Aborted, message);
        failure.error.code = Some(reason.to_owned());
        failure
    }

    pub(crate) fn transport(what: &str, error: reqwest::Error) -> Self {
        let cause = toolyard_net::http::root_cause(&error.without_url());
        Self::new(Kind::Connection, format!("{what}: {cause}"))
    }

    /// A response that is not a stream.
    pub(crate) fn of_response(
        url: &str,
        status: StatusCode,
        headers: &HeaderMap,
        body: &str,
    ) -> Self {
        let json = toolyard_core::support::json::parse(body).unwrap_or_default();
        if status.is_success() {
            if json["error"].is_null() && json[0]["error"].is_null() {
                return Self::protocol(format!("{url} did not stream. Check the base URL"));
            }
            return Self::of_event(&json);
        }
        let status = status.as_u16();
        let said = Said::read(&json, body.trim(), Some(status));
        let hint = match status {
            300..=399 => " (redirects are not followed; give the final address as the base URL)",
            401 => " (check the API key)",
            _ if said.mentions(&["v1/responses"]) && url.ends_with("/chat/completions") => {
                " (write the model as openai-responses/NAME)"
            }
            404 => " (check the base URL and the model's name)",
            _ => "",
        };
        let mut failure = Self::of_said(&format!("{url} answered HTTP {status}{hint}"), &said);
        match header(headers, "x-should-retry") {
            Some("true") => failure.is_temporary = !said.is_empty_account(),
            Some("false") => failure.is_temporary = false,
            _ => {}
        }
        failure.asking_to_wait(retry_after(headers).or(said.retry_delay))
    }

    /// An error that came after HTTP 200.
    pub(crate) fn of_event(event: &Value) -> Self {
        let said = Said::read(event, &event.to_string(), None);
        Self::of_said("the server broke off its reply", &said).asking_to_wait(said.retry_delay)
    }

    /// An error after HTTP 200 that the server also gives as the reply's stop reason.
    pub(crate) fn of_ending(event: &Value) -> Self {
        Self { voids_calls: true, ..Self::of_event(event) }
    }

    fn of_said(what: &str, said: &Said) -> Self {
        let mut failure = Self::new(said.kind(), format!("{what}: {}", said.message));
        failure.error.code.clone_from(&said.code);
        failure.error.context_tokens = said.window();
        failure.error.has_too_many_bytes = said.has_too_many_bytes();
        failure.complaint.clone_from(&said.complaint);
        failure.is_empty_account = said.is_empty_account();
        if failure.is_empty_account {
            failure.is_temporary = false;
        }
        failure
    }

    fn asking_to_wait(mut self, wait: Option<Duration>) -> Self {
        self.retry_after = wait;
        if let Some(wait) = wait
            && wait > MAX_RETRY_AFTER
        {
            self.is_temporary = false;
            self.error.message += &format!(" (try again in {} s)", wait.as_secs());
        }
        self
    }

    pub(crate) fn kind(&self) -> Kind {
        self.error.kind
    }

    /// Whether the server used any of these phrases, which are in lower case.
    pub(crate) fn mentions(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.complaint.contains(phrase))
    }

    /// Whether the server used this field's name as a word of its own.
    pub(crate) fn names(&self, field: &str) -> bool {
        let mut words = self.complaint.split(|c: char| !c.is_alphanumeric() && c != '_');
        words.any(|word| word.eq_ignore_ascii_case(field))
    }

    /// How long to wait after `retried` earlier retries; `None` if the request would only fail again.
    pub(crate) fn wait_before_retry(&self, retried: u32) -> Option<Duration> {
        if !self.is_temporary {
            return None;
        }
        if let Some(wait) = self.retry_after {
            return Some(wait);
        }
        let backoff = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(retried)).min(MAX_BACKOFF);
        // Up to a quarter less, so that agents that failed together do not return together.
        let jitter = fastrand::f64() / 4.0;
        Some(backoff.mul_f64(1.0 - jitter))
    }

    pub(crate) fn into_error(self, secrets: &[String]) -> ModelError {
        let mut error = *self.error;
        if self.is_temporary {
            error.retry_after = self.retry_after;
            if error.retry_after.is_none() && error.kind == Kind::RateLimited {
                error.retry_after = Some(MAX_BACKOFF);
            }
        }
        error.message = fit_to_show(error.message, secrets);
        error.code = error.code.map(|code| fit_to_show(code, secrets));
        error
    }
}

impl std::fmt::Debug for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Failure").field("kind", &self.kind()).finish_non_exhaustive()
    }
}

/// Makes a server's text safe to show: it masks keys, cuts the length and removes control characters.
pub(crate) fn fit_to_show(mut text: String, secrets: &[String]) -> String {
    for secret in secrets.iter().filter(|secret| secret.len() >= MIN_SECRET) {
        text = text.replace(secret, "[key]");
    }
    text.truncate(text.floor_char_boundary(MAX_MESSAGE));
    text.replace(char::is_control, " ")
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim)
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    // This header counts milliseconds, so read it as seconds and divide.
    if let Some(wait) = header(headers, "retry-after-ms").and_then(seconds) {
        return Some(wait / 1000);
    }
    let text = header(headers, "retry-after")?;
    match httpdate::parse_http_date(text) {
        Ok(moment) => Some(moment.duration_since(SystemTime::now()).unwrap_or_default()),
        Err(_) => seconds(text),
    }
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}
