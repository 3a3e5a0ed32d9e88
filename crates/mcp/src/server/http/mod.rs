//! Streamable HTTP, behind a bearer token.

mod backlog;
mod connection;
mod door;
mod protocol_sessions;
mod roster;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use rmcp::transport::StreamableHttpServerConfig;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use toolyard_core::Cancellation;

use self::connection::converse;
use self::door::Door;
use self::roster::Roster;
use super::guest::Guests;
use super::{McpServer, random_token};

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];
const MAX_CONNECTIONS: usize = 2048;
/// How long a client may take to send a request's body, or to read on in a reply.
const STALL_TIME: Duration = Duration::from_secs(600);

/// Where an [`HttpServer`] listens, and whom it lets in. The default is a free port on 127.0.0.1
/// and one generated token.
#[derive(Clone)]
#[must_use]
pub struct HttpOptions {
    address: SocketAddr,
    tokens: Vec<String>,
    hosts: Vec<String>,
    origins: Vec<String>,
    max_request_bytes: usize,
    max_clients: usize,
}

impl Default for HttpOptions {
    fn default() -> Self {
        Self {
            address: (Ipv4Addr::LOCALHOST, 0).into(),
            tokens: Vec::new(),
            hosts: LOOPBACK.map(str::to_owned).into(),
            origins: LOOPBACK.map(|host| format!("http://{host}:*")).into(),
            max_request_bytes: 4 << 20,
            max_clients: 1000,
        }
    }
}

impl HttpOptions {
    /// The default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the address. There is no TLS, so put a proxy in front of any but loopback.
    pub fn address(mut self, address: SocketAddr) -> Self {
        self.address = address;
        self
    }

    /// Adds a bearer token. Clients of the 2026-07-28 protocol that use the same token share their
    /// state, so give each its own.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.tokens.push(token.into());
        self
    }

    /// Accepts this name in the `Host` header, beside loopback's and the address listened on.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    /// Accepts an `Origin` such as `https://example.com:443`, beside loopback's.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.origins.push(origin.into());
        self
    }

    /// Sets the size of the largest request: 4 MiB by default.
    pub fn max_request_bytes(mut self, bytes: usize) -> Self {
        self.max_request_bytes = bytes;
        self
    }

    /// Sets how many protocol sessions there may be at once: 1,000 by default. Beyond that, the one
    /// that has been idle for longest ends.
    pub fn max_clients(mut self, clients: usize) -> Self {
        self.max_clients = clients;
        self
    }
}

impl std::fmt::Debug for HttpOptions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HttpOptions").field("address", &self.address).finish_non_exhaustive()
    }
}

/// An [`McpServer`] that is listening, from [`McpServer::listen`].
#[derive(Debug)]
pub struct HttpServer {
    server: McpServer,
    listener: TcpListener,
    options: HttpOptions,
}

impl McpServer {
    /// Opens the port. Nothing is answered until [`HttpServer::run`].
    pub async fn listen(&self, mut options: HttpOptions) -> io::Result<HttpServer> {
        if options.tokens.is_empty() {
            options.tokens.push(random_token()?);
        }
        let is_fit =
            |token: &String| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        if !options.tokens.iter().all(is_fit) {
            let cause = "a bearer token must be printable ASCII without spaces, and not empty";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
        }
        let listener = TcpListener::bind(options.address).await.map_err(|error| {
            io::Error::new(error.kind(), format!("cannot listen on {}: {error}", options.address))
        })?;
        options.address = listener.local_addr()?;
        if !options.address.ip().is_unspecified() {
            options.hosts.push(options.address.to_string());
        }
        Ok(HttpServer { server: self.clone(), listener, options })
    }
}

impl HttpServer {
    /// The URL that clients use.
    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.options.address)
    }

    /// The tokens that are accepted: those given, or else the generated one.
    pub fn tokens(&self) -> &[String] {
        &self.options.tokens
    }

    /// Serves until `stop` is signalled, and then ends what the clients' sessions started.
    pub async fn run(self, stop: &Cancellation) {
        let guests = Guests::new(self.server.sessions.clone());
        let _ending = guests.stop.cancel_on_drop();
        let config = StreamableHttpServerConfig::default()
            .with_allowed_hosts(self.options.hosts)
            .with_allowed_origins(self.options.origins)
            .enforce_origin_validation()
            .with_max_request_body_bytes(self.options.max_request_bytes);
        let closing = config.cancellation_token.clone().drop_guard();
        let roster = Arc::new(Roster::new(self.options.max_clients));
        let door =
            |token: &String| Door::new(token, guests.clone(), roster.clone(), config.clone());
        let doors: Arc<[Door]> = self.options.tokens.iter().map(door).collect();

        let mut connections = JoinSet::new();
        while let Some(accepted) = stop.run(self.listener.accept()).await {
            while connections.try_join_next().is_some() {}
            match accepted {
                Ok((stream, _)) if connections.len() < MAX_CONNECTIONS => {
                    let _ = stream.set_nodelay(true);
                    connections.spawn(converse(stream, doors.clone()));
                }
                Ok(_) => {}
                // Most likely out of descriptors, which passes.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
        drop((closing, connections));
        guests.shutdown().await;
    }
}
