//! One live connection to a server, and requests over it.

use std::collections::HashSet;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientRequest, ProgressNotificationParam, ProtocolVersion,
    ServerPeerInfo,
};
use rmcp::service::{
    ClientLifecycleMode, ClientServiceExt, NotificationContext, PeerRequestOptions, RequestHandle,
    RunningService,
};
use rmcp::transport::IntoTransport;
use rmcp::{ClientHandler, Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::sync::{Notify, broadcast};
use toolyard_core::{Context, Progress};

use super::fault::Fault;
use super::server::Server;

const MAX_PAGES: usize = 1000;
const MAX_ITEMS: usize = 10_000;
const MAX_ROUNDS: usize = 10;
const ROUND_PAUSE: Duration = Duration::from_millis(100);

pub(super) type Running = RunningService<RoleClient, Listener>;

/// Passes on what a server announces.
#[derive(Clone)]
pub(super) struct Listener {
    progress: broadcast::Sender<ProgressNotificationParam>,
    pub(super) tools_changed: Arc<Notify>,
}

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(ClientCapabilities::default(), crate::implementation())
            .with_protocol_version(ProtocolVersion::V_2025_11_25)
    }

    async fn on_progress(
        &self,
        news: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        let _ = self.progress.send(news);
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.notify_one();
    }
}

pub(super) struct Connection {
    pub(super) peer: Peer<RoleClient>,
    pub(super) info: Arc<ServerPeerInfo>,
    pub(super) listener: Listener,
}

impl Connection {
    /// With `probe` it tries the newer protocol first.
    pub(super) async fn open<E: Error + Send + Sync + 'static, A>(
        transport: impl IntoTransport<RoleClient, E, A>,
        probe: bool,
        _server: &Arc<Server>,
    ) -> Result<(Self, Running), Fault> {
        let lifecycle = if probe {
            ClientLifecycleMode::Auto {
                preferred_versions: vec![ProtocolVersion::V_2026_07_28],
                legacy_version: None,
            }
        } else {
            ClientLifecycleMode::Initialize
        };
        let listener =
            Listener { progress: broadcast::channel(256).0, tools_changed: Arc::default() };
        let running = listener.clone().serve_with_lifecycle(transport, lifecycle).await;
        let running = running.map_err(Fault::of_handshake)?;
        let info =
            running.peer_info().ok_or(Fault::Answered("it did not introduce itself".into()))?;
        Ok((Self { peer: running.peer().clone(), info, listener }, running))
    }

    /// The result as plain JSON, so that one odd item in it does not cost the rest. The caller sets
    /// the deadline: dropping the future cancels the request.
    pub(super) async fn request(
        &self,
        method: &str,
        mut params: Value,
        cx: Option<&Context>,
    ) -> Result<Value, Fault> {
        for _ in 0..MAX_ROUNDS {
            let mut result = self.exchange(json!({"method": method, "params": params}), cx).await?;
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            // With nothing to ask, the server only wants to be called again.
            if result["inputRequests"].as_object().is_some_and(|asked| !asked.is_empty()) {
                break;
            }
            params["requestState"] = result["requestState"].take();
            tokio::time::sleep(ROUND_PAUSE).await;
        }
        Err(Fault::Answered("it wants further input, which this client cannot give".into()))
    }

    async fn exchange(&self, request: Value, cx: Option<&Context>) -> Result<Value, Fault> {
        let malformed = |error: serde_json::Error| Fault::Answered(error.to_string());
        let request: ClientRequest = serde_json::from_value(request).map_err(malformed)?;
        let mut progress = self.listener.progress.subscribe();
        let options = PeerRequestOptions::no_options();
        let mut pending = Pending(None);
        let handle = pending.0.insert(self.peer.send_cancellable_request(request, options).await?);
        let answer = loop {
            tokio::select! {
                biased;
                news = progress.recv() => {
                    if let (Ok(news), Some(cx)) = (news, cx) && news.progress_token == handle.progress_token {
                        let mut shown = Progress::from(news.message.unwrap_or_default());
                        shown.done = Some(news.progress);
                        shown.total = news.total;
                        cx.progress(shown);
                    }
                }
                answer = &mut handle.rx => break answer,
            }
        };
        pending.0 = None;
        serde_json::to_value(answer.unwrap_or(Err(ServiceError::TransportClosed))?)
            .map_err(malformed)
    }

    /// Every item of `tools` or `resources`, or as many as there are before the pages go round in
    /// a circle or pass the limits.
    pub(super) async fn list(&self, server: &str, kind: &str) -> Result<Vec<Value>, Fault> {
        let mut items = Vec::new();
        let mut cursors = HashSet::new();
        let mut params = json!({});
        loop {
            let mut page = self.request(&format!("{kind}/list"), params, None).await?;
            let Some(Value::Array(more)) = page.get_mut(kind).map(Value::take) else {
                return Err(Fault::Answered(format!("its list of {kind} is malformed")));
            };
            items.extend(more);
            let cursor = page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty());
            let is_endless = cursor.is_some_and(|cursor| !cursors.insert(cursor.to_owned()));
            if is_endless || cursors.len() >= MAX_PAGES || items.len() > MAX_ITEMS {
                items.truncate(MAX_ITEMS);
                tracing::warn!(
                    "MCP server {server:?} lists {kind} without end; the first are kept"
                );
                return Ok(items);
            }
            let Some(cursor) = cursor else { return Ok(items) };
            params = json!({"cursor": cursor});
        }
    }
}

/// Tells the server when a request is abandoned.
struct Pending(Option<RequestHandle<RoleClient>>);

impl Drop for Pending {
    fn drop(&mut self) {
        if let (Some(handle), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(handle.cancel(Some("the call was cancelled or timed out".into())));
        }
    }
}
