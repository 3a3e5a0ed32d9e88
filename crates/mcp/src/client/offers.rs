//! What a server offers, kept up to date.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::SubscriptionFilter;
use tokio::time::{sleep, timeout};
use toolyard_core::AnyTool;
use toolyard_core::support::lock;

use super::connection::Connection;
use super::fault::Fault;
use super::server::Server;
use super::tools::Catalogue;

/// Keeps a server that announces changes without end from taking a core.
const LIST_PAUSE: Duration = Duration::from_millis(100);

/// What a server listed last. It stays while the server is down.
#[derive(Default)]
pub(super) struct Offers {
    catalogue: Mutex<Catalogue>,
    has_resources: AtomicBool,
}

impl Offers {
    pub(super) fn tools(&self) -> Vec<AnyTool> {
        lock(&self.catalogue).tools()
    }

    pub(super) fn has_resources(&self) -> bool {
        self.has_resources.load(SeqCst)
    }

    /// What the host should know about the server's lists.
    pub(super) fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Lists the server's tools again, for pools to find at their next turn.
pub(super) async fn refresh(server: &Arc<Server>, connection: &Connection) -> Result<(), Fault> {
    let declared = &connection.info.capabilities;
    let listed = match connection.list(&server.name, "tools").await {
        // Some servers have tools without saying so, so each is asked.
        Err(Fault::Answered(_)) if declared.tools.is_none() => Vec::new(),
        listed => listed?,
    };
    let has_resources = declared.resources.is_some();
    let tools_differ = lock(&server.offers.catalogue).replace(server, listed);
    if (server.offers.has_resources.swap(has_resources, SeqCst) != has_resources) || tools_differ {
        server.shared.revision.fetch_add(1, SeqCst);
    }
    Ok(())
}

/// Refreshes whenever the server announces a change, until the connection fails.
pub(super) async fn follow(server: &Arc<Server>, connection: &Connection) -> Fault {
    tokio::select! {
        fault = refresh_when_told(server, connection) => fault,
        never = subscribe(connection) => match never {},
    }
}

async fn refresh_when_told(server: &Arc<Server>, connection: &Connection) -> Fault {
    loop {
        connection.listener.tools_changed.notified().await;
        let refreshing = timeout(server.shared.connect_timeout, refresh(server, connection));
        let late = |_| Err(Fault::Answered("it did not answer in time".into()));
        match refreshing.await.unwrap_or_else(late) {
            Ok(()) => {}
            Err(Fault::Answered(why)) => {
                tracing::warn!("MCP server {:?} keeps its old tools: {why}", server.name);
            }
            Err(fault) => return fault,
        }
        sleep(LIST_PAUSE).await;
    }
}

/// From 2026-07-28 on, a server announces changes only to those who subscribe.
async fn subscribe(connection: &Connection) -> Infallible {
    let offered = connection.info.capabilities.tools.as_ref().and_then(|tools| tools.list_changed);
    if connection.info.protocol_version.has_initialize() || offered != Some(true) {
        return std::future::pending().await;
    }
    let mut filter = SubscriptionFilter::new();
    filter.tools_list_changed = Some(true);
    let mut pause = Duration::from_secs(1);
    loop {
        let subscribing = timeout(Duration::from_secs(30), connection.peer.listen(filter.clone()));
        if let Ok(Ok(mut subscription)) = subscribing.await {
            // The list may have changed while nobody was listening.
            connection.listener.tools_changed.notify_one();
            while let Ok(Some(_)) = subscription.next().await {
                connection.listener.tools_changed.notify_one();
            }
        }
        sleep(pause).await;
        pause = Duration::from_secs(60).min(pause * 2);
    }
}
