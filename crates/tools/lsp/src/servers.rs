//! The servers that a conversation has started.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use toolyard_core::support::{lock, spawn_blocking};
use toolyard_core::{ChildKind, Extension, Inherit, async_trait};

use crate::server::{Server, Wanted};

const MAX_SERVERS: usize = 8;
const ROOT_CHECK_INTERVAL: Duration = Duration::from_secs(5);

/// Oldest first. Sub-agents share them, since each holds a whole project in memory.
#[derive(Debug, Default)]
pub(crate) struct Servers(Mutex<VecDeque<Arc<Server>>>);

impl Servers {
    pub(crate) fn find(&self, wanted: &Wanted) -> Option<Arc<Server>> {
        let fits =
            |server: &&Arc<Server>| serves(server, wanted) && server.hold.is_like(&wanted.hold);
        lock(&self.0).iter().filter(fits).find(|server| server.connection.is_alive()).cloned()
    }

    /// Ends the servers whose root is no longer the folder that they know. Blocks on the file system.
    pub(crate) fn end_those_without_a_root(&self) {
        let servers = lock(&self.0).clone();
        for server in servers {
            server.end_if_its_root_is_lost();
        }
    }

    /// Keeps `server`, unless another call has started the same one meanwhile.
    pub(crate) fn keep(&self, server: Server, wanted: &Wanted) -> Arc<Server> {
        if let Some(earlier) = self.find(wanted) {
            return earlier;
        }
        let server = Arc::new(server);
        tokio::spawn(watch_root(Arc::downgrade(&server)));
        let mut servers = lock(&self.0);
        // It replaces one that was held otherwise. Another agent's rules may still suit its own.
        let is_replaced = |old: &Server| serves(old, wanted) && old.starter == server.starter;
        servers.retain(|old| old.connection.is_alive() && !is_replaced(old));
        if servers.len() == MAX_SERVERS {
            servers.pop_front();
        }
        servers.push_back(server.clone());
        server
    }
}

fn serves(server: &Server, wanted: &Wanted) -> bool {
    server.config == wanted.config && server.root == wanted.root
}

/// A removed worktree's server would otherwise keep its memory until the next call, if one ever comes.
async fn watch_root(server: Weak<Server>) {
    loop {
        tokio::time::sleep(ROOT_CHECK_INTERVAL).await;
        let Some(server) = server.upgrade().filter(|it| it.connection.is_alive()) else { return };
        let _ = spawn_blocking(move || server.end_if_its_root_is_lost()).await;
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
