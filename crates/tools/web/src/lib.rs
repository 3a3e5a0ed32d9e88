//! The web tools: [`WebFetch`], [`WebSearch`] and, with the `browser` feature, `WebBrowser`.
//!
//! [`Domains`] says which hosts need no prompt and which [`DomainChecker`]s get a say. [`Network`] says how hosts are
//! reached. WebSearch takes a [`SearchBackend`], or uses the session's model if that can search.
//!
//! ```
//! use toolyard_core::Tool;
//! use toolyard_web::{Blocklist, Domains, Searxng, WebFetch, WebSearch};
//!
//! let domains = Domains::new().preapprove(["wiki.example.com/handbook"])?.checker(Blocklist::new("/etc/blocked.txt"));
//! let fetch = WebFetch::new().domains(domains);
//! let search = WebSearch::new().backend(Searxng::new("http://localhost:8888")?);
//! assert_eq!([fetch.name(), search.name()], ["WebFetch", "WebSearch"]);
//! # Ok::<(), toolyard_web::ConfigError>(())
//! ```
//!
//! Whatever the mode, no tool connects to a loopback, private, link-local or metadata address unless an allow rule
//! names the host. The manual's `web` page has the details.

#[cfg(feature = "browser")]
mod browser;
mod domains;
mod fetch;
mod html;
mod network;
mod search;
mod service;
mod target;
mod window;

#[cfg(feature = "browser")]
pub use browser::{BrowserInput, WebBrowser};
pub use domains::{Blocklist, DomainCheck, DomainChecker, Domains, HttpChecker};
pub use fetch::{FetchInput, FetchOutput, WebFetch};
pub use network::Network;
pub use search::{
    AnthropicSearch, Brave, SearchBackend, SearchHit, SearchInput, SearchRequest, SearchResults,
    Searxng, WebSearch,
};

/// A setting that the host gave cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);
