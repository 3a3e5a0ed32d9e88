//! The decision on each connection that reaches the proxy.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;

use toolyard_net::{
    AddressClass, Destination, OuterProxies, Pinned, Proxy, ResolveError, Route, classify,
    parse_address,
};

use super::{Domains, Pattern};
use crate::obstacle::Obstacles;
use crate::{AskForHost, HostRefusal, Invocation, Obstacle};

/// Connects to an address in the commands' own network.
pub(crate) type Dial = dyn Fn(SocketAddr) -> io::Result<TcpStream> + Send + Sync;

pub(crate) struct Gate {
    domains: Domains,
    outer_proxies: OuterProxies,
    obstacles: Obstacles,
    /// Decides on a host that neither list names.
    pub(crate) ask: Option<Arc<AskForHost>>,
    pub(crate) dial_inside: Option<Box<Dial>>,
}

type Refused = (HostRefusal, String);

impl Gate {
    pub(crate) fn new(domains: Domains, outer_proxies: OuterProxies, obstacles: Obstacles) -> Self {
        Self { domains, outer_proxies, obstacles, ask: None, dial_inside: None }
    }

    /// Whether any connection is allowed without asking.
    pub(crate) fn has_allowed_domains(&self) -> bool {
        !self.domains.allowed.is_empty()
    }

    pub(crate) fn serve(self, listener: TcpListener) -> io::Result<Proxy> {
        Proxy::start(listener, move |destination| {
            self.route(destination).map_err(|(refusal, reason)| {
                let Destination { host, port, .. } = destination;
                let sentence = format!("the sandbox refused {host}:{port}: {reason}");
                let host = host.clone();
                self.obstacles.add(Obstacle::Host { host, refusal, sentence: sentence.clone() });
                sentence
            })
        })
    }

    /// Points the usual variables at the proxy.
    pub(crate) fn announce(&self, port: u16, invocation: &mut Invocation) {
        let url = format!("http://127.0.0.1:{port}");
        // Unless the machine's loopback is allowed, `localhost` is only for servers that commands start.
        let outer_loopback = self.domains.allowed.iter().any(Pattern::is_loopback);
        let direct = if outer_loopback { "" } else { "localhost,127.0.0.1,::1,0.0.0.0" };
        for (name, value) in [
            ("http_proxy", &*url),
            ("https_proxy", &url),
            ("all_proxy", &url),
            ("no_proxy", direct),
        ] {
            invocation.env.insert(name.into(), value.into());
            invocation.env.insert(name.to_ascii_uppercase().into(), value.into());
        }
        // From version 2, Yarn reads only variables of its own.
        for name in ["YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"] {
            invocation.env.insert(name.into(), url.as_str().into());
        }
        invocation.env.insert("NODE_USE_ENV_PROXY".into(), "1".into());
    }

    /// The name is judged before it is looked up, since a look-up alone can carry data out.
    fn route(&self, destination: &Destination) -> Result<Route, Refused> {
        let Destination { host, port, .. } = destination;
        if let Some(server) = self.own_server(host, *port) {
            return Ok(Route::Connected(server));
        }
        if self.domains.denies(host, *port) {
            return Err((HostRefusal::Denied, "it is a denied domain".into()));
        }
        let mut approved_address = None;
        if !self.domains.allows(host, *port) {
            self.ask_for(host, *port)?;
            approved_address = parse_address(host);
        }

        let lists = |patterns: &[Pattern], address| {
            patterns.iter().any(|pattern| pattern.names(address, *port))
        };
        let found = Pinned::resolve(host, *port, |address| {
            approved_address == Some(address) || lists(&self.domains.allowed, address)
        });
        let mut addresses = found.iter().flat_map(Pinned::addresses).map(SocketAddr::ip);
        if let Some(address) = addresses.find(|address| lists(&self.domains.denied, *address)) {
            return Err((HostRefusal::Denied, format!("its address {address} is denied")));
        }
        self.outer_proxies.route(destination, found).map_err(|error| match &error {
            ResolveError::NotPublic { address, .. } => {
                (HostRefusal::NotPublic(*address), error.to_string())
            }
            _ => (HostRefusal::Other, error.to_string()),
        })
    }

    /// Nobody is asked for this machine's own services, or for its cloud's metadata: only the policy opens those.
    fn ask_for(&self, host: &str, port: u16) -> Result<(), Refused> {
        let is_elsewhere = match parse_address(host).map(classify) {
            Some(class) => class.is_public() || class == AddressClass::Private,
            None => loopback_addresses(host).is_empty(),
        };
        match &self.ask {
            Some(ask) if is_elsewhere => ask(host, port),
            _ => Err((HostRefusal::NotAllowed, "it is not an allowed domain".into())),
        }
    }

    /// A connection to the server that a command has started at this place, if there is one.
    fn own_server(&self, host: &str, port: u16) -> Option<TcpStream> {
        let dial = self.dial_inside.as_ref()?;
        loopback_addresses(host).into_iter().find_map(|address| dial((address, port).into()).ok())
    }
}

/// The addresses of a host that means "this machine".
fn loopback_addresses(host: &str) -> Vec<IpAddr> {
    match parse_address(host) {
        Some(address) if address.is_loopback() || address.is_unspecified() => vec![address],
        None if host == "localhost" || host.ends_with(".localhost") => {
            vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
        }
        _ => Vec::new(),
    }
}
