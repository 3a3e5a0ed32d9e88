//! Other people's servers, as a source of tools.

mod auth;
mod clock;
mod config;
mod connection;
mod fault;
#[cfg(feature = "client-http")]
mod http;
mod listener;
mod listing;
mod lives;
mod offers;
mod process;
mod prompts;
mod questions;
mod rounds;
mod server;
mod stand_in;
mod status;
mod supervisor;
mod tools;
mod vigil;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use toolyard_core::{AnyTool, Cancellation, EnvPolicy, ToolSource, async_trait};

pub use self::auth::{AuthRequest, Authorizer};
#[cfg(feature = "client-oauth")]
pub use self::auth::{Browser, OAuth, SignInError, SignInPage, TokenStore};
pub use self::config::{ConfigError, McpConfig, ServerPattern};
pub use self::prompts::{McpPrompt, McpPromptArgument, PromptError};
pub use self::questions::{Elicitation, ElicitationAnswer, ElicitationMode, Elicitor};
use self::server::Server;
pub use self::status::{ServerState, ServerStatus};

/// Connections to MCP servers, and a [`ToolSource`] of their tools. Clones share them.
///
/// Dropping the last clone ends the servers; [`shutdown`](ToolSource::shutdown) also waits until
/// they are gone.
#[derive(Clone)]
pub struct McpClient(Arc<Inner>);

struct Inner {
    servers: Arc<[Arc<Server>]>,
    shared: Arc<Shared>,
    resource_tools: [AnyTool; 2],
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.shared.closed.cancel();
    }
}

/// What all the servers of a client have in common.
struct Shared {
    cwd: Option<PathBuf>,
    env_policy: EnvPolicy,
    authorizer: Option<Box<dyn Authorizer>>,
    elicitor: Option<Arc<dyn Elicitor>>,
    #[cfg(feature = "client-oauth")]
    oauth: Option<OAuth>,
    /// The tokens that have been seen so far.
    secrets: toolyard_core::Secrets,
    connect_timeout: Duration,
    progress_ceiling: Duration,
    revision: AtomicU64,
    closed: Cancellation,
}

/// Builds an [`McpClient`].
#[must_use]
pub struct McpClientBuilder {
    config: McpConfig,
    shared: Shared,
}

impl McpClientBuilder {
    /// Sets the directory in which servers start. The default is this process's.
    pub fn cwd(mut self, directory: impl Into<PathBuf>) -> Self {
        self.shared.cwd = Some(directory.into());
        self
    }

    /// Sets which variables a server inherits, beside its own `env`. By default, all but those
    /// that look like secrets.
    pub fn env_policy(mut self, policy: EnvPolicy) -> Self {
        self.shared.env_policy = policy;
        self
    }

    /// Sets who is told when a server wants a token.
    pub fn authorizer(mut self, authorizer: impl Authorizer + 'static) -> Self {
        self.shared.authorizer = Some(Box::new(authorizer));
        self
    }

    /// Sets who puts servers' questions to a person. Without one, they are declined.
    pub fn elicitor(mut self, elicitor: impl Elicitor + 'static) -> Self {
        self.shared.elicitor = Some(Arc::new(elicitor));
        self
    }

    /// The elicitor, if one was set.
    #[doc(hidden)] // For the facade, which has servers in remote workspaces too.
    pub fn into_elicitor(self) -> Option<Arc<dyn Elicitor>> {
        self.shared.elicitor
    }

    /// Sets how long a call may run while its server keeps reporting progress: an hour by default.
    /// With zero, progress does not lengthen a call's timeout.
    pub fn progress_ceiling(mut self, ceiling: Duration) -> Self {
        self.shared.progress_ceiling = ceiling;
        self
    }

    /// Turns on signing in to HTTP servers. An [`Authorizer`] is asked before any person is.
    #[cfg(feature = "client-oauth")]
    pub fn oauth(mut self, oauth: OAuth) -> Self {
        self.shared.oauth = Some(oauth);
        self
    }

    /// Sets how long a server may take to start and list its tools: 30 seconds by default.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.shared.connect_timeout = timeout;
        self
    }

    /// Starts connecting to all the servers at once, and returns without waiting for any.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn connect(self) -> McpClient {
        let shared = Arc::new(self.shared);
        let start = |(name, entry)| Server::start(name, entry, shared.clone());
        let servers: Arc<[_]> = self.config.servers.into_iter().map(start).collect();
        let resource_tools = tools::resources::both(&servers);
        McpClient(Arc::new(Inner { servers, shared, resource_tools }))
    }
}

impl McpClient {
    /// Prepares to connect to these servers.
    pub fn builder(config: McpConfig) -> McpClientBuilder {
        let shared = Shared {
            cwd: None,
            env_policy: EnvPolicy::default(),
            authorizer: None,
            elicitor: None,
            #[cfg(feature = "client-oauth")]
            oauth: None,
            secrets: toolyard_core::Secrets::default(),
            connect_timeout: Duration::from_secs(30),
            progress_ceiling: Duration::from_secs(60 * 60),
            revision: AtomicU64::new(0),
            closed: Cancellation::new(),
        };
        McpClientBuilder { config, shared }
    }

    /// Waits until each server has connected or given up, and any [`Authorizer`] has answered.
    pub async fn settled(&self) {
        for server in self.0.servers.iter() {
            server.settled_afresh().await;
        }
    }

    /// As [`settled`](Self::settled), but only for a server that a tool of this name could be from.
    pub async fn settled_for(&self, tool: &str) {
        for server in self.0.servers.iter().filter(|each| tools::name::fits(&each.name, tool)) {
            server.settled_afresh().await;
        }
    }

    /// How each server is doing, by name.
    pub fn status(&self) -> Vec<ServerStatus> {
        self.0.servers.iter().map(|server| server.status()).collect()
    }

    /// Connects to a server afresh, for instance once the user has logged in, and waits for the
    /// outcome. Its pending calls fail. `None` if there is no such server.
    pub async fn reconnect(&self, server: &str) -> Option<ServerStatus> {
        let server = self.0.servers.iter().find(|each| each.name == server)?;
        server.reconnect().await;
        Some(server.status())
    }
}

#[async_trait]
impl ToolSource for McpClient {
    fn tools(&self) -> Vec<AnyTool> {
        let mut tools: Vec<_> =
            self.0.servers.iter().flat_map(|server| server.offers.tools()).collect();
        if self.0.servers.iter().any(|server| server.offers.has_resources()) {
            tools.extend_from_slice(&self.0.resource_tools);
        }
        tools
    }

    fn revision(&self) -> u64 {
        self.0.shared.revision.load(SeqCst)
    }

    fn stand_in(&self, name: &str) -> Option<AnyTool> {
        self.0.servers.iter().find_map(|server| stand_in::of(server, name))
    }

    async fn shutdown(&self) {
        self.0.shared.closed.cancel();
        for server in self.0.servers.iter() {
            server.gone.cancelled().await;
            server.credentials.finish().await;
        }
    }

    fn secrets(&self) -> Option<toolyard_core::Secrets> {
        Some(self.0.shared.secrets.clone())
    }
}

impl std::fmt::Debug for McpClient {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("McpClient").field(&self.status()).finish()
    }
}

impl std::fmt::Debug for McpClientBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("McpClientBuilder").field("config", &self.config).finish_non_exhaustive()
    }
}
