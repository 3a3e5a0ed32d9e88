//! The clients that connect to a set-up's servers.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use toolyard_core::support::lock;
use toolyard_mcp::{McpClient, McpClientBuilder, McpConfig};

use crate::Settings;

type Step = Arc<dyn Fn(McpClientBuilder) -> McpClientBuilder + Send + Sync>;

/// How many toolyard processes are above this one. A list of servers can hold `toolyard serve`
/// itself, which would otherwise start itself without end.
const DEPTH: &str = "TOOLYARD_MCP_DEPTH";

#[derive(Clone, Default)]
pub(in crate::settings) struct ClientSetup {
    /// What the host wants for every client, in order.
    steps: Vec<Step>,
    /// The servers that the host has been given. Clones share them.
    names: Arc<Mutex<BTreeSet<String>>>,
}

impl ClientSetup {
    pub(super) fn note_names(&self, servers: &McpConfig) {
        lock(&self.names).extend(servers.names().map(str::to_owned));
    }

    #[cfg(feature = "remote")]
    pub(in crate::settings) fn names_so_far(&self) -> Vec<String> {
        lock(&self.names).iter().cloned().collect()
    }
}

impl std::fmt::Debug for ClientSetup {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ClientSetup").finish_non_exhaustive()
    }
}

impl Settings {
    /// Prepares to connect to these servers, which get the settings' [variables](Self::env_policy).
    pub fn mcp_client(&self, servers: McpConfig) -> McpClientBuilder {
        let mut builder = McpClient::builder(servers).env_policy(self.env_policy());
        for step in &self.mcp_setup.steps {
            builder = step(builder);
        }
        builder
    }

    /// As [`mcp_client`](Self::mcp_client), and a server that is a toolyard learns how deep it is.
    #[doc(hidden)] // For the binary.
    pub fn nested_mcp_client(&self, servers: McpConfig) -> McpClientBuilder {
        let depth = Self::mcp_depth().saturating_add(1);
        self.mcp_client(servers).env_policy(self.env_policy().set(DEPTH, depth.to_string()))
    }

    /// How many toolyard processes have started this one as their server.
    #[doc(hidden)] // For the binary.
    pub fn mcp_depth() -> u8 {
        std::env::var(DEPTH).ok().and_then(|depth| depth.parse().ok()).unwrap_or(0)
    }

    /// Adds a step to [`mcp_client`](Self::mcp_client), such as setting an elicitor. The servers
    /// that an agent file defines have clients of their own, and this is how to reach those.
    #[must_use]
    pub fn with_mcp_setup(
        mut self,
        step: impl Fn(McpClientBuilder) -> McpClientBuilder + Send + Sync + 'static,
    ) -> Self {
        self.mcp_setup.steps.push(Arc::new(step));
        self
    }
}
