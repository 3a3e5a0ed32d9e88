//! Where a client wants to go, and the way that its connection takes.

use std::net::TcpStream;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};

use crate::{Pinned, ResolveError};

/// What a client of the proxy asks for.
#[derive(Clone, Debug)]
#[allow(clippy::exhaustive_structs, reason = "hidden items are not promised")]
pub struct Destination {
    /// In lower case, without brackets or a trailing dot.
    pub host: String,
    /// The port.
    pub port: u16,
    /// Whether it asks for a tunnel, as for HTTPS, rather than for one plain request.
    pub is_tunnel: bool,
}

impl Destination {
    /// The host and the port as a URL has them.
    pub fn authority(&self) -> String {
        let Self { host, port, .. } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }
}

/// The way to a destination that the gate lets through.
#[derive(Debug)]
#[non_exhaustive]
pub enum Route {
    /// Straight to these addresses.
    Direct(Pinned),
    /// Through another proxy, which looks the name up itself.
    Through(Box<Intercept>),
    /// Over a connection that the gate has made.
    Connected(TcpStream),
}

/// The proxies that this machine must use to reach the outside.
#[derive(Debug)]
pub struct OuterProxies(Matcher);

impl OuterProxies {
    /// Those that `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY` name, in either case. `variable` gives the
    /// value of one.
    pub fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Self {
        let value = |name: &str| {
            variable(name).or_else(|| variable(&name.to_ascii_lowercase())).unwrap_or_default()
        };
        let builder = Matcher::builder()
            .https(value("HTTPS_PROXY"))
            .http(value("HTTP_PROXY"))
            .all(value("ALL_PROXY"))
            .no(value("NO_PROXY"));
        Self(builder.build())
    }

    /// No proxy at all.
    pub fn none() -> Self {
        Self::from_variables(|_| None)
    }

    /// One proxy for everything.
    pub fn all(url: &str) -> Self {
        Self(Matcher::builder().all(url).build())
    }

    /// The way to `destination`, given what looking it up here has found.
    ///
    /// # Errors
    ///
    /// If it has a refused address, or if it has none and no proxy is there to look it up.
    pub fn route(
        &self,
        destination: &Destination,
        found: Result<Pinned, ResolveError>,
    ) -> Result<Route, ResolveError> {
        // To another proxy, a loopback address would mean that proxy's own machine.
        let is_here =
            |pinned: &Pinned| pinned.addresses().iter().any(|each| each.ip().is_loopback());
        match (self.proxy_for(destination), found) {
            (Some(proxy), Ok(pinned)) if !is_here(&pinned) => Ok(Route::Through(proxy)),
            // Behind a proxy, outside names often do not resolve here.
            (Some(proxy), Err(ResolveError::Lookup { .. })) => Ok(Route::Through(proxy)),
            (_, found) => found.map(Route::Direct),
        }
    }

    /// Only a proxy that speaks plain HTTP can be used.
    fn proxy_for(&self, destination: &Destination) -> Option<Box<Intercept>> {
        let scheme = if destination.is_tunnel { "https" } else { "http" };
        let url = format!("{scheme}://{}", destination.authority()).parse().ok()?;
        let proxy = self.0.intercept(&url)?;
        (proxy.uri().scheme_str() == Some("http")).then(|| Box::new(proxy))
    }
}
