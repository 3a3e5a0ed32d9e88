use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::TempDir;
use toolyard_core::host::{self, CallHost};
use toolyard_core::*;
use toolyard_hooks::HookCall;

/// A call to `Write`, in a folder of its own.
pub(crate) struct Scene {
    pub(crate) call: HookCall,
    pub(crate) folder: TempDir,
}

impl Scene {
    pub(crate) fn new() -> Self {
        Self::in_session(SessionState::default())
    }

    pub(crate) fn in_session(session: SessionState) -> Self {
        Self::in_conversation(session, None)
    }

    pub(crate) fn in_conversation(
        session: SessionState,
        conversation: Option<Conversation>,
    ) -> Self {
        let folder = tempfile::Builder::new().prefix("a $project ").tempdir().unwrap();
        let host = Host {
            call: ToolCall::new("first", "Write", Value::Null),
            session: Arc::new(session),
            directories: Directories::new(folder.path()),
            cancellation: Cancellation::new(),
            values: TurnValues::default(),
            conversation,
        };
        let tool = build_tool("Write", |_: NoInput, _| async { Ok(()) }).with_alias("Save");
        let cx = host::context(Arc::new(host), None);
        Self { call: HookCall::new(cx, tool.into(), json!({"content": "é"})), folder }
    }
}

struct Host {
    call: ToolCall,
    session: Arc<SessionState>,
    directories: Directories,
    cancellation: Cancellation,
    values: TurnValues,
    conversation: Option<Conversation>,
}

#[async_trait]
impl CallHost for Host {
    fn call(&self) -> &ToolCall {
        &self.call
    }
    fn session(&self) -> &Arc<SessionState> {
        &self.session
    }
    fn directories(&self) -> &Directories {
        &self.directories
    }
    fn cancellation(&self) -> &Cancellation {
        &self.cancellation
    }
    fn turn_values(&self) -> &TurnValues {
        &self.values
    }
    fn conversation(&self) -> Option<&Conversation> {
        self.conversation.as_ref()
    }
    fn policy(&self) -> Arc<dyn Policy> {
        Arc::new(Planning)
    }
    fn progress(&self, _: Progress) {}
    fn stored(&self, _: &Path) {}
    async fn call_tool(&self, _: ToolCall) -> CallResult {
        panic!("hooks make no calls")
    }
    async fn ask_permission(&self, _: &Prepared) -> Result<(), ToolError> {
        panic!("hooks ask for nothing")
    }
    async fn begin_prompt(&self) -> Box<dyn Send> {
        Box::new(())
    }
}

struct Planning;

impl Policy for Planning {
    fn mode(&self) -> Mode {
        Mode::Plan
    }
    fn check(&self, _: &Access) -> Verdict {
        Verdict::Deny
    }
    fn hides(&self, _: &Path, _: bool) -> bool {
        false
    }
    fn allow_rule_names_host(&self, _: &str) -> bool {
        false
    }
    fn path_limits(&self) -> PathLimits {
        PathLimits::default()
    }
    fn confined_to(&self) -> Option<Vec<PathBuf>> {
        None
    }
    fn trusts_project(&self) -> bool {
        false
    }
}
