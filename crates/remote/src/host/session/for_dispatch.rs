//! What the host's session asks of its mirror.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;
use toolyard_core::far::FarSide;
use toolyard_core::support::lock;
use toolyard_core::{AnyTool, ChildKind, SessionState, ToolError, ToolSource, async_trait};
use toolyard_dispatch::workspace::{FarSession, LivePermissions};

use super::{Attached, Kind, RemoteSession};
use crate::host::connection::Failure;
use crate::host::kept::WorkspaceState;
use crate::host::ticket::Preparing;
use crate::protocol::{Answer, OpenChild, Order, Update};

#[async_trait]
impl FarSide for RemoteSession {
    async fn ask(&self, service: &'static str, question: Value) -> Result<Value, ToolError> {
        let asking = async {
            let connection = self.connection().await?;
            // Before the host's session is built, there are no permissions to send.
            if self.attached.get().is_some() {
                self.bring_up_to_date(&connection)?;
            }
            let _changing = self.conversation.changing();
            match connection
                .ask(self.number, Order::Ask { service: service.to_owned(), question })
                .await?
            {
                Answer::Service(answer) => Ok(answer),
                _ => Err(connection.wrong_answer()),
            }
        };
        asking.await.map_err(|failure| match failure {
            Failure::Refused(error) => error,
            other => ToolError::failed(format!("The workspace gave no answer: {}.", other.why())),
        })
    }
}

impl FarSession for RemoteSession {
    fn attach(self: Arc<Self>, state: &Arc<SessionState>, permissions: LivePermissions) {
        self.attached.get_or_init(|| Attached { state: Arc::downgrade(state), permissions });
        self.tell_model(self.early_notices.take());
        state.extensions.insert(WorkspaceState::Live(self));
    }

    fn child(self: Arc<Self>, state: &SessionState) -> Arc<dyn FarSession> {
        let agent = state.agent.as_ref();
        let open = OpenChild {
            parent: self.number,
            name: agent.map(|agent| agent.name.clone()).unwrap_or_default(),
            is_fork: agent.is_some_and(|agent| agent.kind == ChildKind::Fork),
            model: (&state.model_info).into(),
            pinned: state.env_policy.pinned(),
            saved: None,
        };
        let kind = Kind::Child { parent: self.clone(), open: Box::new(open) };
        let child = Self::new(self.conversation.clone(), kind, lock(&self.kept).for_child());
        // At once if that can be, because a fork copies the state as it is now.
        if let Some(connection) = self.open_connection() {
            let _ = self.bring_up_to_date(&connection).and_then(|_| child.open_child(&connection));
        }
        child
    }

    fn tools(&self) -> Arc<dyn ToolSource> {
        self.conversation.tools.clone()
    }

    fn has_tool(&self, tool: &AnyTool) -> bool {
        self.conversation.tools.has(tool)
    }

    fn has_job(&self, id: &str) -> bool {
        self.conversation.jobs.has(id)
    }

    fn mark(&self) -> u64 {
        self.conversation.mark.load(Relaxed)
    }

    fn keep_in_sight(&self, calls: Vec<String>, has_lost_some: bool) {
        self.update(Update::KeepInSight { calls, has_lost_some });
    }

    fn directories_changed(&self) {
        self.bring_up_to_date_if_open();
    }

    fn is_prepared_ahead(&self, call_id: &str) -> bool {
        self.ahead.has(call_id, self.conversation.changes())
    }

    fn prepare_ahead(&self, call_id: &str, tool: &AnyTool, input: Value) {
        let Some(connection) = self.open_connection() else { return };
        let changes = self.conversation.changes();
        let name = tool.original_name();
        let order = Order::Prepare {
            call_id: call_id.to_owned(),
            tool: name.to_owned(),
            input: input.clone(),
            is_nested: false,
        };
        if let Ok(preparing) = Preparing::start(self, &connection, order) {
            self.ahead.add(call_id, name, input, changes, preparing);
        }
    }
}
