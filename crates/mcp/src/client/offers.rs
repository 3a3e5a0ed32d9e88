//! What a server offers, kept up to date.

use std::collections::BTreeMap;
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
use super::listing::Listing;
use super::prompts::McpPrompt;
use super::server::Server;
use super::tools::{Catalogue, instructions};

/// Keeps a server that announces changes without end from taking a core.
const LIST_PAUSE: Duration = Duration::from_millis(100);
/// A server's tools wait for its prompts, so a stall there must be short.
const PROMPTS_TIME: Duration = Duration::from_secs(5);

/// What a server listed last. It stays while the server is down.
#[derive(Default)]
pub(super) struct Offers {
    catalogue: Mutex<Catalogue>,
    prompts: Mutex<Vec<McpPrompt>>,
    has_resources: AtomicBool,
    /// By subject, such as `tools`.
    warnings: Mutex<BTreeMap<&'static str, String>>,
}

impl Offers {
    pub(super) fn tools(&self) -> Vec<AnyTool> {
        lock(&self.catalogue).tools()
    }

    /// The server's instructions, if it has no tool that brings them into the system prompt.
    pub(super) fn instructions_without_tools(&self) -> Option<Arc<str>> {
        lock(&self.catalogue).instructions_without_tools()
    }

    pub(super) fn prompts(&self) -> Vec<McpPrompt> {
        lock(&self.prompts).clone()
    }

    pub(super) fn has_resources(&self) -> bool {
        self.has_resources.load(SeqCst)
    }

    /// What the host should know about the server's lists.
    pub(super) fn warnings(&self) -> Vec<String> {
        lock(&self.warnings).values().cloned().collect()
    }
}

/// Sets or clears the warning about a subject. It is logged if it is news.
pub(super) fn set_warning(server: &Server, subject: &'static str, warning: Option<String>) {
    let mut warnings = lock(&server.offers.warnings);
    let Some(mut warning) = warning else {
        warnings.remove(subject);
        return;
    };
    server.entry.secrets.mask(&mut warning);
    if warnings.insert(subject, warning.clone()).as_ref() != Some(&warning) {
        tracing::warn!("MCP server {:?}: {warning}", server.name);
    }
}

/// Lists what the server offers again, for pools to find at their next turn.
pub(super) async fn refresh(server: &Arc<Server>, connection: &Connection) -> Result<(), Fault> {
    let declared = &connection.info.capabilities;
    let mut listed = match list(server, connection, "tools").await {
        // Some servers have tools without saying so, so each is asked.
        Err(Fault::Answered(_)) if declared.tools.is_none() => Listing::default(),
        listed => listed?,
    };
    if listed.has_broken_off {
        // The tools of the later pages are likely to be there still.
        listed.add("tools", lock(&server.offers.catalogue).definitions());
    }
    set_warning(server, "tools", listed.cut);
    let instructions = instructions_for_model(server, connection);
    let has_resources = declared.resources.is_some();
    let tools_differ = lock(&server.offers.catalogue).replace(server, listed.items, instructions);
    if (server.offers.has_resources.swap(has_resources, SeqCst) != has_resources) || tools_differ {
        server.shared.revision.fetch_add(1, SeqCst);
    }
    if declared.prompts.is_some() {
        refresh_prompts(server, connection).await;
    } else {
        lock(&server.offers.prompts).clear();
        set_warning(server, "prompts", None);
    }
    Ok(())
}

/// A server may quote its own token in a description.
async fn list(server: &Server, connection: &Connection, kind: &str) -> Result<Listing, Fault> {
    let mut listed = connection.list(kind).await?;
    for description in listed.items.iter_mut().filter_map(|item| item.get_mut("description")) {
        server.entry.secrets.mask_json(description);
    }
    Ok(listed)
}

fn instructions_for_model(server: &Server, connection: &Connection) -> Option<Arc<str>> {
    let mut given = connection.info.instructions.clone().unwrap_or_default();
    server.entry.secrets.mask(&mut given);
    let is_cut = given.trim().len() > instructions::MAX_BYTES;
    let warning = format!("its instructions are cut after {} bytes", instructions::MAX_BYTES);
    set_warning(server, "instructions", is_cut.then_some(warning));
    instructions::marked(&server.name, &given).map(Arc::from)
}

/// A fault here costs only the prompts.
async fn refresh_prompts(server: &Server, connection: &Connection) {
    let limit = PROMPTS_TIME.min(server.shared.connect_timeout / 2);
    let warning = match timeout(limit, list(server, connection, "prompts")).await {
        Ok(Ok(listed)) => {
            let prompts = listed.items.iter().filter_map(|it| McpPrompt::read(&server.name, it));
            *lock(&server.offers.prompts) = prompts.collect();
            listed.cut
        }
        Ok(Err(Fault::Answered(why))) => Some(format!("its prompts cannot be listed: {why}")),
        Ok(Err(_)) | Err(_) => Some("it did not answer when asked for its prompts".to_owned()),
    };
    set_warning(server, "prompts", warning);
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
        connection.listener.lists_changed.notified().await;
        let refreshing = timeout(server.shared.connect_timeout, refresh(server, connection));
        let late = |_| Err(Fault::Answered("it did not answer in time".into()));
        match refreshing.await.unwrap_or_else(late) {
            Ok(()) => {}
            Err(Fault::Answered(why)) => {
                set_warning(server, "tools", Some(format!("its old tools are kept: {why}")));
            }
            Err(fault) => return fault,
        }
        sleep(LIST_PAUSE).await;
    }
}

/// From 2026-07-28 on, a server announces changes only to those who subscribe.
async fn subscribe(connection: &Connection) -> Infallible {
    let declared = &connection.info.capabilities;
    let of_tools = declared.tools.as_ref().is_some_and(|it| it.list_changed == Some(true));
    let of_prompts = declared.prompts.as_ref().is_some_and(|it| it.list_changed == Some(true));
    if connection.info.protocol_version.has_initialize() || !(of_tools || of_prompts) {
        return std::future::pending().await;
    }
    let mut filter = SubscriptionFilter::new();
    filter.tools_list_changed = of_tools.then_some(true);
    filter.prompts_list_changed = of_prompts.then_some(true);
    let mut pause = Duration::from_secs(1);
    loop {
        let subscribing = timeout(Duration::from_secs(30), connection.peer.listen(filter.clone()));
        if let Ok(Ok(mut subscription)) = subscribing.await {
            // The list may have changed while nobody was listening.
            connection.listener.lists_changed.notify_one();
            while let Ok(Some(_)) = subscription.next().await {
                connection.listener.lists_changed.notify_one();
            }
        }
        sleep(pause).await;
        pause = Duration::from_secs(60).min(pause * 2);
    }
}
