//! Reading GitHub's REST API sparingly: conditional requests, paging and rate limits.

use std::collections::HashMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use reqwest::header::{ACCEPT, HeaderMap, IF_NONE_MATCH};
use reqwest::{Method, Response, StatusCode};
use serde_json::Value;
use url::Url;

use crate::Endpoint;
use crate::endpoint::read_body;

const PER_PAGE: usize = 100;
const MAX_PAGES: usize = 30;
const MAX_PAGE_BYTES: usize = 16 << 20;
const MAX_REDIRECTS: usize = 3;
/// What GitHub asks for when it names no time.
const DEFAULT_WAIT: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("GitHub's rate limit is used up for the next {} seconds", .0.as_secs())]
    Limited(Duration),
    #[error("GitHub answered HTTP {0}: it does not exist, or the user's token does not reach it")]
    Refused(StatusCode),
    #[error("{0}")]
    Other(String),
}

/// What is remembered of a page, whose items have been dealt with.
struct Known {
    etag: Option<String>,
    next: Option<Url>,
}

pub(super) struct Api {
    endpoint: Endpoint,
    repository: Url,
    pages: HashMap<Url, Known>,
    /// The longest pause that a reply has asked for, since this was last taken.
    pub(super) pause: Duration,
}

impl Api {
    pub(super) fn new(endpoint: Endpoint, repository: &str) -> Self {
        let repository = join(&endpoint.url, &format!("repos/{repository}"));
        Self { endpoint, repository, pages: HashMap::new(), pause: Duration::ZERO }
    }

    pub(super) fn url(&self, path: &str) -> Url {
        join(&self.repository, path)
    }

    /// One object, unless it is as it was.
    pub(super) async fn object(&mut self, path: &str) -> Result<Option<Value>, Fault> {
        self.page(&self.url(path)).await
    }

    /// Visits the items on each page that has changed. `key` names the list in a page that is an
    /// object.
    pub(super) async fn list(
        &mut self,
        path: &str,
        key: Option<&str>,
        mut visit: impl FnMut(&Value),
    ) -> Result<(), Fault> {
        let mut url = self.url(path);
        url.query_pairs_mut().append_pair("per_page", &PER_PAGE.to_string());
        for _ in 0..MAX_PAGES {
            let page = self.page(&url).await?;
            let Some(known) = self.pages.get_mut(&url) else { return Ok(()) };
            if let Some(page) = &page {
                let Some(items) = key.map_or(page, |key| &page[key]).as_array() else {
                    known.etag = None;
                    return Err(Fault::Other("GitHub's reply is not a list".to_owned()));
                };
                items.iter().for_each(&mut visit);
                // A full last page stays the same when another begins after it.
                if items.len() >= PER_PAGE && known.next.is_none() {
                    known.etag = None;
                }
            }
            match &known.next {
                Some(next) => url = next.clone(),
                None => return Ok(()),
            }
        }
        Err(Fault::Other(format!("it has over {} items of one kind", MAX_PAGES * PER_PAGE)))
    }

    async fn page(&mut self, url: &Url) -> Result<Option<Value>, Fault> {
        let response = self.get(url).await?;
        let status = response.status();
        let headers = response.headers().clone();
        let wait = wait_asked_for(&headers);
        let interval = number(&headers, "x-poll-interval").map(Duration::from_secs);
        self.pause = self.pause.max(wait.max(interval).unwrap_or_default()).min(LONGEST_WAIT);
        if status == StatusCode::NOT_MODIFIED {
            return Ok(None);
        }
        let body = read_body(response, MAX_PAGE_BYTES).await.map_err(Fault::Other)?;
        let says_limit = || String::from_utf8_lossy(&body).to_lowercase().contains("rate limit");
        match status.as_u16() {
            200 => {}
            403 if wait.is_none() && !says_limit() => return Err(Fault::Refused(status)),
            403 | 429 => return Err(Fault::Limited(wait.unwrap_or(DEFAULT_WAIT))),
            401 | 404 | 410 => return Err(Fault::Refused(status)),
            _ => return Err(Fault::Other(format!("GitHub answered HTTP {status}"))),
        }
        let page = toolyard_core::support::json::parse(&body).map_err(|_| {
            Fault::Other("GitHub's reply is not JSON, or is over 16 MiB".to_owned())
        })?;
        let etag = text(&headers, "etag").map(str::to_owned);
        self.pages.insert(url.clone(), Known { etag, next: next_page(&headers, url) });
        Ok(Some(page))
    }

    /// A repository that has been renamed redirects.
    async fn get(&self, url: &Url) -> Result<Response, Fault> {
        let etag = self.pages.get(url).and_then(|known| known.etag.as_deref());
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let sent = self.endpoint.send(Method::GET, url.clone(), |request| {
                let request = (request.header(ACCEPT, "application/vnd.github+json"))
                    .header("x-github-api-version", "2022-11-28");
                etag.into_iter().fold(request, |request, etag| request.header(IF_NONE_MATCH, etag))
            });
            let response = sent.await.map_err(Fault::Other)?;
            let target = text(response.headers(), "location").and_then(|to| url.join(to).ok());
            match target.filter(|_| matches!(response.status().as_u16(), 301 | 302 | 307 | 308)) {
                Some(target) => url = target,
                None => return Ok(response),
            }
        }
        Err(Fault::Other("GitHub redirects without end".to_owned()))
    }
}

fn join(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(path.split('/'));
    }
    url
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn number(headers: &HeaderMap, name: &str) -> Option<u64> {
    text(headers, name)?.trim().parse().ok()
}

fn wait_asked_for(headers: &HeaderMap) -> Option<Duration> {
    let until_reset = || {
        number(headers, "x-ratelimit-remaining").filter(|left| *left == 0)?;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?.as_secs();
        Some(number(headers, "x-ratelimit-reset")?.saturating_sub(now).saturating_add(1))
    };
    let seconds = number(headers, "retry-after").or_else(until_reset)?;
    Some(Duration::from_secs(seconds).min(LONGEST_WAIT))
}

fn next_page(headers: &HeaderMap, current: &Url) -> Option<Url> {
    text(headers, "link")?.split('<').find_map(|link| {
        let (target, parameters) = link.split_once('>')?;
        parameters.contains("rel=\"next\"").then(|| current.join(target).ok())?
    })
}
