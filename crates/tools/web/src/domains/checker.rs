use std::path::PathBuf;
use std::time::Duration;

use toolyard_core::support::spawn_blocking;
use toolyard_core::{BoxError, async_trait};
use toolyard_media::{Kind, sniff};

use super::site::{Site, is_within};
use crate::service::Service;
use crate::{ConfigError, Network};

const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(10);

/// Decides whether a host may be fetched, before its name is even looked up. Verdicts are kept for five minutes.
#[async_trait]
pub trait DomainChecker: Send + Sync {
    /// Whether the host may be fetched. An error refuses it too, and its text reaches the model.
    async fn check(&self, request: &DomainCheck) -> Result<bool, BoxError>;
}

/// What a [`DomainChecker`] is asked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DomainCheck {
    /// The host: lower-case ASCII, with no trailing dot.
    pub domain: String,
}

impl DomainCheck {
    /// A question about `domain`.
    pub fn new(domain: impl Into<String>) -> Self {
        Self { domain: domain.into() }
    }
}

/// Refuses the domains in a file, and their subdomains.
///
/// The file has one domain a line, or is in the format of `/etc/hosts`; `#` starts a comment. It is read for each
/// check. If it is missing or has a line that is not a domain, every host is refused.
#[derive(Clone, Debug)]
pub struct Blocklist {
    path: PathBuf,
}

impl Blocklist {
    /// The list in the file at `path`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    fn lists(&self, host: &str) -> Result<bool, String> {
        let file = self.path.display();
        let bytes =
            std::fs::read(&self.path).map_err(|error| format!("cannot read {file}: {error}"))?;
        let Kind::Text { encoding, .. } = sniff(&bytes) else {
            return Err(format!("{file} is not a text file"));
        };
        let mut listed = false;
        for (index, line) in
            encoding.decode(&bytes).replace("\r\n", "\n").split(['\n', '\r']).enumerate()
        {
            let words: Vec<_> =
                line.split('#').next().unwrap_or_default().split_whitespace().collect();
            let has_address = words.len() > 1
                && (words[0].contains(':') || words[0].parse::<std::net::IpAddr>().is_ok());
            for word in &words[usize::from(has_address)..] {
                let site = Site::parse(word.trim_start_matches("*.").trim_start_matches('.'));
                let site =
                    site.filter(|site| site.path.is_empty() && !word.contains([',', ';', '"']));
                let site =
                    site.ok_or_else(|| format!("line {} of {file} is not a domain", index + 1))?;
                listed |= is_within(host, &site.host);
            }
        }
        Ok(listed)
    }
}

#[async_trait]
impl DomainChecker for Blocklist {
    async fn check(&self, request: &DomainCheck) -> Result<bool, BoxError> {
        let list = self.clone();
        let host = request.domain.clone();
        Ok(!spawn_blocking(move || list.lists(&host)).await??)
    }
}

/// Asks an endpoint: `GET <url>?domain=<host>`, answered with `{"can_fetch": true}` or `false` within ten seconds.
#[derive(Clone, Debug)]
#[must_use]
pub struct HttpChecker {
    service: Service,
}

impl HttpChecker {
    /// The endpoint at `url`. It learns the name of every host that is fetched.
    pub fn new(url: &str) -> Result<Self, ConfigError> {
        Ok(Self { service: Service::new(url)? })
    }

    /// Sets the proxy and certificates.
    pub fn network(mut self, network: Network) -> Self {
        self.service.network = network;
        self
    }
}

#[async_trait]
impl DomainChecker for HttpChecker {
    async fn check(&self, request: &DomainCheck) -> Result<bool, BoxError> {
        let reply = tokio::time::timeout(
            ENDPOINT_TIMEOUT,
            self.service.get(&[("domain", &request.domain)]),
        )
        .await;
        let reply = reply.map_err(|_| "the service did not answer in 10 s")??;
        Ok(reply["can_fetch"]
            .as_bool()
            .ok_or("the service's reply has no true or false `can_fetch`")?)
    }
}
