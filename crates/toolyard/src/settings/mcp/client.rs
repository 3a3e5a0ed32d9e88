//! The clients that connect to a set-up's servers.

use std::sync::Arc;

use toolyard_mcp::{McpClient, McpClientBuilder, McpConfig};

use crate::Settings;

type Step = Arc<dyn Fn(McpClientBuilder) -> McpClientBuilder + Send + Sync>;

/// What the host wants for every client, in order.
#[derive(Clone, Default)]
pub(in crate::settings) struct ClientSetup(Vec<Step>);

impl std::fmt::Debug for ClientSetup {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ClientSetup").finish_non_exhaustive()
    }
}

impl Settings {
    /// Prepares to connect to these servers, which get the settings' [variables](Self::env_policy).
    pub fn mcp_client(&self, servers: McpConfig) -> McpClientBuilder {
        let mut builder = McpClient::builder(servers).env_policy(self.env_policy());
        for step in &self.mcp_setup.0 {
            builder = step(builder);
        }
        builder
    }

    /// Adds a step to [`mcp_client`](Self::mcp_client), such as setting an elicitor. The servers
    /// that an agent file defines have clients of their own, and this is how to reach those.
    #[must_use]
    pub fn with_mcp_setup(
        mut self,
        step: impl Fn(McpClientBuilder) -> McpClientBuilder + Send + Sync + 'static,
    ) -> Self {
        self.mcp_setup.0.push(Arc::new(step));
        self
    }
}
