//! Reads a server's error, in any API's shape.

use std::time::Duration;

use regex::Regex;
use serde_json::Value;
use toolyard_core::ModelErrorKind as Kind;

use crate::json::elements;

/// Codes and words for an input that does not fit. Few servers have a code for it.
const TOO_LONG: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size_error",
    "prompt is too long",
    "input is too long",
    "exceeds the context window",
    "exceeds the maximum number of tokens allowed",
    "exceeded model token limit",
    "maximum prompt length",
    "context length",
    "context limit",
    "context size",
];

/// Codes and words for a request that has too many bytes. Gemini sends its own with HTTP 400.
const TOO_MANY_BYTES: &[&str] = &["request_too_large", "request payload size exceeds the limit"];

/// Patterns that find the size of the model's window in a message about too long an input.
const WINDOW_PATTERNS: &[&str] = &[
    r"\d(?: tokens)? > ([\d,]+)",
    r"maximum (?:context|prompt) length (?:is|of) ([\d,]+)",
    r"(?:tokens allowed|context size|context length|context window|token limit)\W+(?:of )?(\d[\d,]*)",
    r"limit of ([\d,]+) tokens",
    r"([\d,]+) maximum context length",
];

/// Codes and words for an account that has nothing left to spend. Most come with HTTP 429.
const EMPTY_ACCOUNT: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit_exceeded",
    "spend_limit_reached",
    "usage_limit_exceeded",
    "billing_not_active",
    "billing_error",
    "credits are depleted",
    "credit balance is too low",
    "insufficient balance",
];

/// What a server said of a failure.
pub(super) struct Said {
    pub(super) message: String,
    pub(super) code: Option<String>,
    /// The codes and the message together, in lower case.
    pub(super) complaint: String,
    pub(super) retry_delay: Option<Duration>,
    status: Option<u64>,
    /// llama.cpp gives its window in a field.
    stated_window: Option<u64>,
}

impl Said {
    /// `fallback` is used as the message if the body has none. `status` is the HTTP status, or
    /// `None` for an error inside a stream.
    pub(super) fn read(body: &Value, fallback: &str, status: Option<u16>) -> Self {
        // Gemini wraps some errors in an array.
        let body = body.get(0).unwrap_or(body);
        let error = if body["error"].is_object() { &body["error"] } else { body };

        let places = [&error["message"], &body["error"], &body["message"], &body["detail"]];
        let mut message = places.into_iter().find_map(Value::as_str).unwrap_or(fallback).to_owned();
        // OpenRouter keeps the cause here, and says only that its provider failed.
        if let Some(cause) = error["metadata"]["raw"].as_str() {
            message += &format!(": {cause}");
        }

        // The places where a code can be, the most specific first.
        let places =
            [&error["details"]["error_code"], &error["code"], &error["status"], &error["type"]];
        let codes = places.into_iter().filter_map(Value::as_str);
        let codes: Vec<_> = codes.filter(|code| !matches!(*code, "" | "error")).collect();
        let param = error["param"].as_str().unwrap_or_default();

        let status_in_body = error["code"].as_u64().filter(|code| (400..600).contains(code));
        Self {
            code: codes.first().map(|code| (*code).to_owned()),
            complaint: format!("{} {param} {message}", codes.join(" ")).to_lowercase(),
            message,
            retry_delay: retry_delay(error),
            status: status.map(u64::from).or(status_in_body),
            stated_window: error["n_ctx"].as_u64(),
        }
    }

    pub(super) fn mentions(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.complaint.contains(phrase))
    }

    pub(super) fn is_empty_account(&self) -> bool {
        self.mentions(EMPTY_ACCOUNT)
    }

    pub(super) fn has_too_many_bytes(&self) -> bool {
        self.status == Some(413) || self.mentions(TOO_MANY_BYTES)
    }

    pub(super) fn kind(&self) -> Kind {
        match self.status {
            Some(401..=403) => Kind::Authentication,
            Some(429) => Kind::RateLimited,
            _ if self.has_too_many_bytes() || self.mentions(TOO_LONG) => Kind::InputTooLong,
            // Gemini answers a bad key with HTTP 400.
            _ if self.mentions(&["api key not valid", "api key expired"]) => Kind::Authentication,
            Some(408 | 409 | 500..) => Kind::Server,
            Some(_) => Kind::Request,
            None => self.kind_of_code(),
        }
    }

    fn kind_of_code(&self) -> Kind {
        let code = self.code.as_deref().unwrap_or_default();
        let is_about = |words: &[&str]| words.iter().any(|word| code.contains(word));
        if is_about(&["rate_limit"]) || self.is_empty_account() {
            Kind::RateLimited
        } else if is_about(&["authentication", "permission"]) {
            Kind::Authentication
        } else if is_about(&["invalid", "not_found", "policy", "image"])
            || self.mentions(&["invalid_request_error"])
        {
            Kind::Request
        } else {
            Kind::Server
        }
    }

    /// The model's window, if the input was too long and the server names it.
    pub(super) fn window(&self) -> Option<u64> {
        // If the request had too many bytes, any number in the message is not the window.
        if self.kind() != Kind::InputTooLong || self.has_too_many_bytes() {
            return None;
        }
        if let Some(window) = self.stated_window {
            return Some(window);
        }
        WINDOW_PATTERNS.iter().find_map(|pattern| captured_number(pattern, &self.complaint))
    }
}

/// The wait that Gemini names among an error's details, written like `1.5s`.
fn retry_delay(error: &Value) -> Option<Duration> {
    let delay =
        elements(&error["details"]).iter().find_map(|detail| detail["retryDelay"].as_str())?;
    super::seconds(delay.strip_suffix('s')?)
}

/// The number that a pattern's first group finds in `text`.
fn captured_number(pattern: &str, text: &str) -> Option<u64> {
    let found = Regex::new(pattern).ok()?.captures(text)?;
    found[1].replace(',', "").parse().ok()
}
