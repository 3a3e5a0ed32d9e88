use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::{fmt, io};

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::dns::{Name, Resolve, Resolving};
use reqwest::{Certificate, Client, ClientBuilder};
use toolyard_net::http::{self, USER_AGENT, root_cause};
use toolyard_net::{Pinned, ResolveError, parse_address};
use url::Url;

use crate::ConfigError;

type Resolver = dyn Fn(&str) -> Vec<IpAddr> + Send + Sync;

/// How the web tools reach a host. By default: the system's resolver and certificates, and the proxy that
/// `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY` name.
#[derive(Clone, Default)]
#[must_use]
pub struct Network {
    route: Route,
    roots: Vec<Certificate>,
    resolver: Option<Arc<Resolver>>,
}

#[derive(Clone, Default)]
enum Route {
    #[default]
    Environment,
    Direct,
    Proxy {
        #[cfg_attr(
            not(feature = "browser"),
            expect(dead_code, reason = "only the browser reads it")
        )]
        url: String,
        for_clients: Box<reqwest::Proxy>,
    },
}

impl Network {
    /// The default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ignores the proxy variables.
    pub fn direct(mut self) -> Self {
        self.route = Route::Direct;
        self
    }

    /// Sends every request through this HTTP proxy, whatever the variables say.
    ///
    /// # Errors
    ///
    /// If the URL is not valid.
    pub fn proxy(mut self, url: &str) -> Result<Self, ConfigError> {
        let proxy = reqwest::Proxy::all(url)
            .map_err(|_| ConfigError("the proxy's URL is not valid".into()))?;
        self.route = Route::Proxy { url: url.to_owned(), for_clients: Box::new(proxy) };
        Ok(self)
    }

    /// Also trusts the certificate authorities in this PEM text.
    ///
    /// # Errors
    ///
    /// If the text holds no certificate.
    pub fn add_certificates(mut self, pem: &[u8]) -> Result<Self, ConfigError> {
        let roots = Certificate::from_pem_bundle(pem).unwrap_or_default();
        if roots.is_empty() {
            return Err(ConfigError("the text holds no PEM certificate".into()));
        }
        self.roots.extend(roots);
        Ok(self)
    }

    /// Looks up the names that the model asks for with `resolver`, which may block. Its answers are checked like any
    /// other.
    pub fn resolver(
        mut self,
        resolver: impl Fn(&str) -> Vec<IpAddr> + Send + Sync + 'static,
    ) -> Self {
        self.resolver = Some(Arc::new(resolver));
        self
    }

    /// Resolves a host under the address rule. Blocks.
    pub(crate) fn pin(
        &self,
        host: &str,
        port: u16,
        named_by_rule: bool,
    ) -> Result<Pinned, ResolveError> {
        match &self.resolver {
            Some(resolver) if parse_address(host).is_none() => {
                let addresses = resolver(host)
                    .into_iter()
                    .map(|address| SocketAddr::new(address, port))
                    .collect();
                Pinned::check(host, addresses, |_| named_by_rule)
            }
            _ => Pinned::resolve(host, port, |_| named_by_rule),
        }
    }

    pub(crate) fn is_proxied(&self, url: &Url) -> bool {
        match self.route {
            Route::Environment => url
                .origin()
                .ascii_serialization()
                .parse()
                .is_ok_and(|uri| Matcher::from_env().intercept(&uri).is_some()),
            Route::Direct => false,
            Route::Proxy { .. } => true,
        }
    }

    #[cfg(feature = "browser")]
    pub(crate) fn outer_proxies(&self) -> toolyard_net::OuterProxies {
        use toolyard_net::OuterProxies;
        match &self.route {
            Route::Environment => OuterProxies::from_variables(|name| std::env::var(name).ok()),
            Route::Direct => OuterProxies::none(),
            Route::Proxy { url, .. } => OuterProxies::all(url),
        }
    }

    /// A client that can connect nowhere but to `pinned`, whose port is 0. Blocks to load certificates.
    pub(crate) fn pinned_client(&self, url: &Url, pinned: Pinned) -> io::Result<Client> {
        build(http::direct(url, &self.roots).dns_resolver(Fixed(pinned)))
    }

    /// A client that finds its own way to `url`: through the proxy, or to a service that the host chose. Blocks.
    pub(crate) fn client(&self, url: &Url) -> io::Result<Client> {
        let builder = match &self.route {
            Route::Proxy { for_clients, .. } => {
                http::proxied(&self.roots).proxy((**for_clients).clone())
            }
            Route::Environment if self.is_proxied(url) => http::proxied(&self.roots),
            Route::Environment | Route::Direct => http::direct(url, &self.roots),
        };
        build(builder)
    }
}

fn build(builder: ClientBuilder) -> io::Result<Client> {
    // Another crate could switch on reqwest's decoders, which would take the body's encoding out of our hands.
    let builder = builder.no_gzip().no_deflate().no_brotli().no_zstd();
    builder.user_agent(USER_AGENT).build().map_err(|error| io::Error::other(root_cause(&error)))
}

// A proxy's URL may hold a password.
impl fmt::Debug for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Network").finish_non_exhaustive()
    }
}

struct Fixed(Pinned);

impl Resolve for Fixed {
    fn resolve(&self, _: Name) -> Resolving {
        let addresses = Vec::from(self.0.addresses());
        Box::pin(async move { Ok(Box::new(addresses.into_iter()) as _) })
    }
}

/// Reads a body, or gives `None` as soon as it is known to be over `limit` bytes.
pub(crate) async fn read_body(
    mut response: reqwest::Response,
    limit: usize,
) -> Result<Option<Vec<u8>>, String> {
    if response.content_length().is_some_and(|length| length > limit as u64) {
        return Ok(None);
    }
    http::body_within(&mut response, limit).await.map_err(|error| root_cause(&error))
}
