//! A JSON endpoint that the host has chosen. The address rule is for the model's URLs, so it does not apply.

use std::time::Duration;

use reqwest::header::{ACCEPT, HeaderMap, RETRY_AFTER};
use reqwest::{Response, StatusCode};
use serde_json::Value;
use toolyard_core::BoxError;
use toolyard_core::support::{clip_to_line, spawn_blocking};
use toolyard_net::http::root_cause;
use url::Url;

use crate::network::read_body;
use crate::{ConfigError, Network};

const MAX_REPLY_BYTES: usize = 4 << 20;
const MAX_ERROR_CHARS: usize = 500;
/// Anything shorter is no key, and masking it would garble the message.
const MIN_KEY: usize = 6;

#[derive(Clone)]
pub(crate) struct Service {
    pub(crate) url: Url,
    pub(crate) network: Network,
    pub(crate) headers: HeaderMap,
}

/// An answer that is no success.
#[derive(Debug, thiserror::Error)]
pub(crate) struct Status {
    pub(crate) status: StatusCode,
    /// The code and the text of its error, if it gave them as JSON.
    pub(crate) said: String,
    pub(crate) retry_after: Option<Duration>,
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the service answered HTTP {}", self.status)?;
        if self.said.is_empty() { Ok(()) } else { write!(f, ": {}", self.said) }
    }
}

impl Service {
    pub(crate) fn new(url: &str) -> Result<Self, ConfigError> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            ConfigError("the service's URL must start with https:// or http://".into())
        })?;
        Ok(Self { url, network: Network::new(), headers: HeaderMap::new() })
    }

    /// No error holds the URL, which may carry a key.
    pub(crate) async fn get(&self, query: &[(&str, &str)]) -> Result<Value, BoxError> {
        let mut url = self.url.clone();
        url.query_pairs_mut().extend_pairs(query);
        let network = self.network.clone();
        let endpoint = self.url.clone();
        let client = spawn_blocking(move || network.client(&endpoint)).await??;
        let request =
            client.get(url).header(ACCEPT, "application/json").headers(self.headers.clone());
        let response = request.send().await.map_err(|error| root_cause(&error.without_url()))?;
        if !response.status().is_success() {
            return Err(self.refusal(response).await.into());
        }
        let body = read_body(response, MAX_REPLY_BYTES)
            .await?
            .ok_or("the service's reply is over 4 MiB")?;
        let json = body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&body);
        Ok(toolyard_core::support::json::parse(json)
            .map_err(|error| format!("the service's reply is not JSON ({error})"))?)
    }

    async fn refusal(&self, response: Response) -> Status {
        let status = response.status();
        let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
        let retry_after =
            seconds.and_then(|text| text.trim().parse().ok()).map(Duration::from_secs);

        let body = read_body(response, MAX_REPLY_BYTES).await.ok().flatten().unwrap_or_default();
        let body = toolyard_core::support::json::parse(body).unwrap_or_default();
        let error = &body["error"];
        let places = [&error["code"], &error["detail"], &error["message"], error];
        let mut said = places.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(": ");
        // Brave says here which parameter it refuses, and why.
        if let Some(problems) = error["meta"].get("errors") {
            said += &format!(" {problems}");
        }
        // The model reads this, and a service may quote the key that it refuses.
        let in_headers = self.headers.values().filter_map(|value| value.to_str().ok());
        let mut keys: Vec<_> = in_headers.map(str::to_owned).collect();
        keys.extend(self.url.query_pairs().map(|(_, value)| value.into_owned()));
        for key in keys.iter().filter(|key| key.len() >= MIN_KEY) {
            said = said.replace(key, "[key]");
        }
        Status { status, said: clip_to_line(&said, MAX_ERROR_CHARS), retry_after }
    }
}

impl std::fmt::Debug for Service {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Service").field("host", &self.url.host_str()).finish_non_exhaustive()
    }
}
