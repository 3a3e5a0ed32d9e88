//! The protocol's requests.

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, DiscoverResult, InitializeRequestParams,
    InitializeResult, ListToolsResult, PaginatedRequestParams, ProtocolVersion, ServerCapabilities,
    ServerConfig, SubscriptionFilter, Tool, ToolsCapability,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::sync::OnceCell;
use toolyard_core::Dialect;
use toolyard_core::support::lock;

use super::definition::{self, Schema};
use super::guest::{Guest, Guests, PoolWatch};
use super::{approval, call};

/// Over HTTP there is one for each protocol session, and one for each request outside any.
pub(super) struct Handler {
    guests: Guests,
    /// The state of a client that has sent `initialize`.
    own: OnceCell<Arc<Guest>>,
    /// The state for requests that belong to no protocol session.
    shared: Arc<OnceCell<Arc<Guest>>>,
}

impl Handler {
    pub(super) fn new(guests: Guests, shared: Arc<OnceCell<Arc<Guest>>>) -> Self {
        Self { guests, own: OnceCell::new(), shared }
    }

    async fn guest(&self) -> Result<&Arc<Guest>, ErrorData> {
        match self.own.get() {
            Some(own) => Ok(own),
            None => self.shared.get_or_try_init(|| self.guests.admit(true)).await,
        }
    }
}

fn instructions(guest: &Guest) -> Option<String> {
    // This settles the tools' texts. That of a tool which comes later follows a result, as a notice.
    guest.session.definitions(Dialect::Anthropic);
    let mut texts = vec![guest.session.system_prompt()];
    // Those may have gone to another client with the same token.
    texts.extend(guest.session.pool().past_notices());
    texts.retain(|text| !text.is_empty());
    Some(texts.join("\n\n")).filter(|text| !text.is_empty())
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = ServerCapabilities::default();
        let mut tools = ToolsCapability::default();
        tools.list_changed = Some(true);
        capabilities.tools = Some(tools);
        ServerConfig::new(capabilities).with_server_info(crate::implementation())
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        let mut result = self.negotiate_initialize(&request)?;
        let may_ask = approval::is_supported(&request.capabilities);
        context.peer.set_peer_info(request.with_protocol_version(result.protocol_version.clone()));
        let guest = self.own.get_or_try_init(|| self.guests.admit(may_ask)).await?;
        result.instructions = instructions(guest);
        Ok(result)
    }

    async fn discover(&self, _: RequestContext<RoleServer>) -> Result<DiscoverResult, ErrorData> {
        let mut info = self.get_info();
        info.instructions = instructions(self.guest().await?);
        Ok(DiscoverResult::from_server_info(ProtocolVersion::KNOWN_VERSIONS.to_vec(), info))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let guest = self.guest().await?;
        let entries = guest.session.pool().tools();
        *lock(&guest.listed) = Some(entries.iter().map(|entry| entry.tool().clone()).collect());
        let schema = if call::is_stateless(&context) { Schema::Whole } else { Schema::Flattened };
        let mut tools = Vec::new();
        for entry in entries.iter() {
            tools.push(definition::of(entry.tool(), entry.definition(Dialect::Anthropic), schema)?);
        }
        Ok(ListToolsResult::with_all_items(tools))
    }

    /// rmcp uses this to check the headers that repeat a call's arguments in 2026-07-28.
    fn get_tool(&self, name: &str) -> Option<Tool> {
        let entry = self.shared.get()?.session.pool().get(name).ok()?;
        let for_model = entry.definition(Dialect::Anthropic);
        // It asks for every call, few tools have such headers, and a tool's own schema is slow to make.
        if !for_model["input_schema"].to_string().contains("x-mcp-header") {
            return None;
        }
        definition::of(entry.tool(), for_model, Schema::Whole).ok()
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // rmcp copies this future ten times over, so the large part goes in a box.
        let guest = self.guest().await?;
        Box::pin(call::run(guest, request, &context)).await
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let Some(mut pool) = self.own.get().map(PoolWatch::new) else { return };
        tokio::spawn(async move {
            while pool.changed().await.is_some() {
                let _ = context.peer.notify_tool_list_changed().await;
            }
        });
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        let mut pool = PoolWatch::new(self.guest().await?);
        loop {
            tokio::select! {
                Some(()) = pool.changed() => drop(subscription.sink().notify_tool_list_changed().await),
                () = subscription.cancelled() => return Ok(()),
            }
        }
    }
}
