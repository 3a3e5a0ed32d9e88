//! The back ends that are a search engine's JSON API.

use std::time::Duration;

use reqwest::header::HeaderValue;
use serde_json::Value;
use toolyard_core::{BoxError, async_trait};

use super::{SearchBackend, SearchHit, SearchRequest, SearchResults};
use crate::service::{Service, Status};
use crate::{ConfigError, Network, html};

/// Searches a SearXNG instance, which must have `json` among its `search.formats`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Searxng {
    service: Service,
}

impl Searxng {
    /// The instance at `url`, such as `http://localhost:8888`.
    pub fn new(url: &str) -> Result<Self, ConfigError> {
        let mut service = Service::new(url)?;
        let path = format!(
            "{}/search",
            service.url.path().trim_end_matches('/').trim_end_matches("/search")
        );
        service.url.set_path(&path);
        Ok(Self { service })
    }

    /// Sets the proxy and certificates.
    pub fn network(mut self, network: Network) -> Self {
        self.service.network = network;
        self
    }
}

#[async_trait]
impl SearchBackend for Searxng {
    async fn search(&self, request: &SearchRequest) -> Result<SearchResults, BoxError> {
        let reply = self.service.get(&[("q", &with_operators(request)), ("format", "json")]).await;
        let reply = reply.map_err(|error| match error.downcast_ref() {
            Some(Status { status, .. }) if *status == 403 => {
                format!("{error}; SearXNG needs `json` in search.formats").into()
            }
            _ => error,
        })?;
        if !reply["results"].is_array() {
            return Err("the reply has no `results`, so this may not be SearXNG".into());
        }
        let mut results = SearchResults::new(SearchHit::list(&reply["results"], "content"));
        match reply["unresponsive_engines"].as_array().map_or(0, Vec::len) {
            0 => {}
            silent => results.notes.push(format!("{silent} of SearXNG's engines did not answer.")),
        }
        Ok(results)
    }
}

/// Searches with the Brave Search API.
#[derive(Clone, Debug)]
#[must_use]
pub struct Brave {
    service: Service,
}

impl Brave {
    /// The public API, with this subscription token.
    pub fn new(token: &str) -> Result<Self, ConfigError> {
        let token = HeaderValue::from_str(token.trim()).ok().filter(|token| !token.is_empty());
        let mut token = token.ok_or_else(|| {
            ConfigError("the Brave token is empty or has control characters".into())
        })?;
        token.set_sensitive(true);
        let mut service = Service::new("https://api.search.brave.com/res/v1/web/search")?;
        service.headers.insert("x-subscription-token", token);
        Ok(Self { service })
    }

    /// Uses another endpoint, given as its whole URL.
    pub fn endpoint(mut self, url: &str) -> Result<Self, ConfigError> {
        self.service.url = Service::new(url)?.url;
        Ok(self)
    }

    /// Sets the proxy and certificates.
    pub fn network(mut self, network: Network) -> Self {
        self.service.network = network;
        self
    }

    async fn get(&self, query: &str) -> Result<Value, BoxError> {
        let mut retries = 0;
        loop {
            let error = match self.service.get(&[("q", query), ("text_decorations", "false")]).await
            {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            match error.downcast_ref().and_then(wait_after) {
                Some(wait) if retries < MAX_RETRIES => tokio::time::sleep(wait).await,
                _ => return Err(error),
            }
            retries += 1;
        }
    }
}

/// `None` if waiting would not help, as when the month's quota is spent.
fn wait_after(refusal: &Status) -> Option<Duration> {
    let wait = refusal.retry_after.unwrap_or(Duration::from_secs(1));
    let is_passing = refusal.status == 429 && !refusal.said.starts_with("QUOTA_LIMITED");
    (is_passing && wait <= MAX_WAIT).then_some(wait)
}

#[async_trait]
impl SearchBackend for Brave {
    async fn search(&self, request: &SearchRequest) -> Result<SearchResults, BoxError> {
        if request.query.split_whitespace().count() > MAX_WORDS {
            return Err("Brave takes at most 50 words, so shorten the query".into());
        }
        let reply = self.get(&with_operators(request)).await?;
        let mut hits = SearchHit::list(&reply["web"]["results"], "description");
        for hit in &mut hits {
            (hit.title, hit.snippet) =
                (html::without_highlights(&hit.title), html::without_highlights(&hit.snippet));
        }
        Ok(SearchResults::new(hits))
    }
}

const MAX_WORDS: usize = 50;
/// Brave's smallest plan takes one search a second, and a turn may run ten at once.
const MAX_RETRIES: u32 = 9;
const MAX_WAIT: Duration = Duration::from_secs(15);

/// The query with the filters as `site:` operators, if they fit, so that the engine's one page of results is not
/// spent on what will be removed.
fn with_operators(request: &SearchRequest) -> String {
    let allowed: Vec<_> =
        request.allowed_domains.iter().map(|domain| format!(" site:{domain}")).collect();
    let blocked: String =
        request.blocked_domains.iter().map(|domain| format!(" -site:{domain}")).collect();
    let query = format!("{}{}{blocked}", request.query, allowed.join(" OR"));
    let fits = query.chars().count() <= super::MAX_QUERY_CHARS
        && query.split_whitespace().count() <= MAX_WORDS;
    if fits { query } else { request.query.clone() }
}
