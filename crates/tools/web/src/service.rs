//! A JSON endpoint that the host has chosen. The address rule is for the model's URLs, so it does not apply.

use reqwest::header::{ACCEPT, HeaderMap};
use serde_json::Value;
use toolyard_core::BoxError;
use url::Url;

use crate::network::{cause, read_body};
use crate::{ConfigError, Network};

const MAX_REPLY_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub(crate) struct Service {
    pub(crate) url: Url,
    pub(crate) network: Network,
    pub(crate) headers: HeaderMap,
}

#[derive(Debug, thiserror::Error)]
#[error("the service answered HTTP {0}")]
pub(crate) struct Status(pub(crate) reqwest::StatusCode);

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
        let (network, mut url) = (self.network.clone(), self.url.clone());
        url.query_pairs_mut().extend_pairs(query);
        let endpoint = self.url.clone();
        let client = tokio::task::spawn_blocking(move || network.client(&endpoint)).await??;
        let request =
            client.get(url).header(ACCEPT, "application/json").headers(self.headers.clone());
        let response = request.send().await.map_err(|error| cause(&error.without_url()))?;
        if !response.status().is_success() {
            return Err(Status(response.status()).into());
        }
        let body = read_body(response, MAX_REPLY_BYTES)
            .await?
            .ok_or("the service's reply is over 4 MiB")?;
        let json = body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&body);
        Ok(serde_json::from_slice(json)
            .map_err(|error| format!("the service's reply is not JSON ({error})"))?)
    }
}

impl std::fmt::Debug for Service {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Service").field("host", &self.url.host_str()).finish_non_exhaustive()
    }
}
