//! What a server sends of its own accord.

use std::sync::Arc;

use rmcp::model::{
    ClientConfig, ClientResult, CustomResult, ElicitationCapability, ErrorCode,
    FormElicitationCapability, ProgressNotificationParam, ProtocolVersion, ServerNotification,
    ServerRequest, UrlElicitationCapability,
};
use rmcp::service::{InboundStreamOrigin, NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleClient, Service};
use serde_json::{Value, json};
use tokio::sync::{Notify, broadcast};

use super::questions::{Questions, wire};

#[derive(Clone)]
pub(super) struct Listener {
    pub(super) progress: broadcast::Sender<ProgressNotificationParam>,
    /// Signalled when the server's tools or prompts have changed.
    pub(super) lists_changed: Arc<Notify>,
    pub(super) questions: Arc<Questions>,
}

impl Listener {
    pub(super) fn new(questions: Arc<Questions>) -> Self {
        Self { progress: broadcast::channel(256).0, lists_changed: Arc::default(), questions }
    }

    async fn answer_question(&self, params: &Value, context: &RequestContext<RoleClient>) -> Value {
        let related = match context.extensions.get() {
            Some(InboundStreamOrigin::OutboundRequest(id)) => Some(id),
            _ => None,
        };
        let answering = self.questions.answer_request(params, related);
        let answer = context.ct.run_until_cancelled(answering).await;
        answer.unwrap_or_else(|| json!({"action": "cancel"}))
    }
}

// Not rmcp's `ClientHandler`, which refuses a form that does not fit its own types.
impl Service<RoleClient> for Listener {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::new(Default::default(), crate::implementation());
        // A server that is told of no way to ask may have a way to do without.
        if self.questions.has_somebody_to_ask() {
            let modes = ElicitationCapability::new()
                .with_form(FormElicitationCapability::default())
                .with_url(UrlElicitationCapability::default());
            info.capabilities.elicitation = Some(modes);
        }
        info.with_protocol_version(ProtocolVersion::V_2025_11_25)
    }

    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let params = match &request {
            ServerRequest::ElicitRequest(request) => wire::params(request),
            other => json!(other)["params"].take(),
        };
        let result = match request.method() {
            "ping" => json!({}),
            "roots/list" => json!({"roots": []}),
            "elicitation/create" => self.answer_question(&params, &context).await,
            other => {
                return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, other.to_owned(), None));
            }
        };
        Ok(ClientResult::CustomResult(CustomResult::new(result)))
    }

    async fn handle_notification(
        &self,
        notification: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        match notification {
            ServerNotification::ProgressNotification(news) => {
                // This fails only if no request is under way.
                let _ = self.progress.send(news.params);
            }
            ServerNotification::ToolListChangedNotification(_)
            | ServerNotification::PromptListChangedNotification(_) => {
                self.lists_changed.notify_one();
            }
            _ => {}
        }
        Ok(())
    }
}
