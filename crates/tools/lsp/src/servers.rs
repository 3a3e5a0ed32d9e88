//! The servers that a conversation has started.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, Mutex};

use toolyard_core::support::lock;
use toolyard_core::{ChildKind, Extension, Inherit, async_trait};

use crate::LanguageServer;
use crate::server::Server;

const MAX_SERVERS: usize = 8;

/// Oldest first. Sub-agents share them, since each holds a whole project in memory.
#[derive(Debug, Default)]
pub(crate) struct Servers(Mutex<VecDeque<Arc<Server>>>);

impl Servers {
    pub(crate) fn find(&self, config: &LanguageServer, root: &Path) -> Option<Arc<Server>> {
        let fits = |server: &&Arc<Server>| server.config == *config && server.root == root;
        lock(&self.0).iter().filter(fits).find(|server| server.connection.is_alive()).cloned()
    }

    /// Ends the servers whose root is no longer the folder that they know. Blocks on the file system.
    pub(crate) fn end_those_without_a_root(&self) {
        let servers = lock(&self.0).clone();
        for server in servers.iter().filter(|server| server.has_lost_its_root()) {
            server.connection.abandon();
        }
    }

    /// Keeps `server`, unless another call has started the same one meanwhile.
    pub(crate) fn keep(&self, server: Server) -> Arc<Server> {
        if let Some(earlier) = self.find(&server.config, &server.root) {
            return earlier;
        }
        let server = Arc::new(server);
        let mut servers = lock(&self.0);
        servers.retain(|server| server.connection.is_alive());
        if servers.len() == MAX_SERVERS {
            servers.pop_front();
        }
        servers.push_back(server.clone());
        server
    }
}

#[async_trait]
impl Extension for Servers {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }

    async fn shutdown(&self) {
        let servers = std::mem::take(&mut *lock(&self.0));
        for server in servers {
            server.connection.shut_down().await;
        }
    }
}
