//! One live connection to a server, and single exchanges over it.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ClientRequest, ProgressNotificationParam, ProtocolVersion, ServerPeerInfo};
use rmcp::service::{
    ClientLifecycleMode, ClientServiceExt, PeerRequestOptions, RequestHandle, RunningService,
};
use rmcp::transport::IntoTransport;
use rmcp::{ErrorData, Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use toolyard_core::{Context, Progress};

use super::fault::Fault;
use super::listener::Listener;
use super::questions::{Caller, wire};
use super::server::Server;

pub(super) type Running = RunningService<RoleClient, Listener>;

pub(super) struct Connection {
    pub(super) peer: Peer<RoleClient>,
    pub(super) info: Arc<ServerPeerInfo>,
    pub(super) listener: Listener,
    progress_ceiling: Duration,
}

impl Connection {
    /// With `probe` it tries the newer protocol first.
    pub(super) async fn open<E: Error + Send + Sync + 'static, A>(
        transport: impl IntoTransport<RoleClient, E, A>,
        probe: bool,
        server: &Arc<Server>,
    ) -> Result<(Self, Running), Fault> {
        let lifecycle = if probe {
            ClientLifecycleMode::Auto {
                preferred_versions: vec![ProtocolVersion::V_2026_07_28],
                legacy_version: None,
            }
        } else {
            ClientLifecycleMode::Initialize
        };
        let listener = Listener::new(server.questions.clone());
        let running = listener.clone().serve_with_lifecycle(transport, lifecycle).await;
        let running = running.map_err(Fault::of_handshake)?;
        let info =
            running.peer_info().ok_or(Fault::Answered("it did not introduce itself".into()))?;
        let progress_ceiling = server.shared.progress_ceiling;
        Ok((Self { peer: running.peer().clone(), info, listener, progress_ceiling }, running))
    }

    /// Sends one request, and gives its result as plain JSON, so that one odd item in it does not
    /// cost the rest. The caller sets the deadline: dropping the future cancels the request.
    pub(super) async fn exchange(
        &self,
        method: &str,
        params: &Value,
        caller: Option<&Caller>,
    ) -> Result<Value, ServiceError> {
        let malformed = |error: serde_json::Error| {
            ServiceError::McpError(ErrorData::parse_error(error.to_string(), None))
        };
        let request = json!({"method": method, "params": params});
        let request: ClientRequest = serde_json::from_value(request).map_err(malformed)?;
        let mut progress = self.listener.progress.subscribe();
        let options = PeerRequestOptions::no_options();
        let mut pending = Pending(None);
        let handle = pending.0.insert(self.peer.send_cancellable_request(request, options).await?);
        if let Some(caller) = caller {
            caller.sent_as(&handle.id);
        }
        let cx = caller.and_then(|caller| caller.cx.as_ref());
        let answer = loop {
            tokio::select! {
                biased;
                news = progress.recv() => {
                    if let (Ok(news), Some(cx)) = (news, cx) && news.progress_token == handle.progress_token {
                        self.pass_on(news, cx);
                    }
                }
                answer = &mut handle.rx => break answer,
            }
        };
        pending.0 = None;
        if let Some(caller) = caller {
            caller.got_answer();
        }
        wire::plain(&answer.unwrap_or(Err(ServiceError::TransportClosed))?).map_err(malformed)
    }

    fn pass_on(&self, news: ProgressNotificationParam, cx: &Context) {
        cx.renew_timeout(self.progress_ceiling);
        let mut shown = Progress::from(news.message.unwrap_or_default());
        shown.done = Some(news.progress);
        shown.total = news.total;
        cx.progress(shown);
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
