//! What a hook is told about a call.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use toolyard_core::{AnyTool, Block, Context, Failure, PermissionRequest};

use crate::Occasion;

type MatchesRule = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// A call whose input is valid.
#[derive(Clone)]
#[non_exhaustive]
pub struct HookCall {
    /// The call's id, session, directories and accesses.
    pub cx: Context,
    /// The tool. If it was renamed, its name here is the original one, and the others are aliases.
    pub tool: AnyTool,
    /// The input, normalised: paths are absolute.
    pub input: Value,
    /// Where the session began. Commands get it as `CLAUDE_PROJECT_DIR`.
    pub project_dir: PathBuf,
    /// Whether the call matches a permission rule, for a hook's `if`. Without it such a hook runs
    /// for every call, and cannot allow one.
    #[doc(hidden)] // Set by toolyard-dispatch.
    pub matches_rule: Option<MatchesRule>,
    /// The same work as calls of other tools, for the hooks that match those and not this one.
    #[doc(hidden)] // Set by toolyard-dispatch.
    pub equivalents: Vec<HookCall>,
    /// The tool is a remote workspace's, and not the host's.
    #[doc(hidden)] // Set by toolyard-dispatch.
    pub runs_in_workspace: bool,
    /// See [`HookSession::watch`](crate::HookSession::watch).
    #[doc(hidden)] // Set by toolyard-dispatch.
    pub watch: Value,
}

impl HookCall {
    /// A call whose project is its working directory.
    #[doc(hidden)] // For toolyard-dispatch.
    pub fn new(cx: Context, tool: AnyTool, input: Value) -> Self {
        let project_dir = cx.cwd().to_owned();
        Self {
            cx,
            tool,
            input,
            project_dir,
            matches_rule: None,
            equivalents: Vec::new(),
            runs_in_workspace: false,
            watch: Value::Null,
        }
    }
}

// The input may hold secrets.
impl fmt::Debug for HookCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("HookCall");
        fields.field("cx", &self.cx).field("tool", &self.tool).finish_non_exhaustive()
    }
}

/// A call that is about to be put to a person.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PendingApproval {
    /// The call.
    pub call: HookCall,
    /// What the person would be asked.
    pub request: PermissionRequest,
}

/// A call that has succeeded.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ToolSuccess {
    /// The call.
    pub call: HookCall,
    /// The tool's output as JSON.
    pub data: Value,
    /// What the model would read.
    pub blocks: Vec<Block>,
    /// How long the tool ran.
    pub duration: Duration,
}

/// A call that ran and failed, timed out or was cancelled.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ToolFailure {
    /// The call.
    pub call: HookCall,
    /// What went wrong.
    pub failure: Failure,
}

/// Any one event about a call.
#[derive(Clone, Copy)]
pub(crate) enum Event<'a> {
    Pre(&'a HookCall),
    Approval(&'a PendingApproval),
    Success(&'a ToolSuccess),
    Failure(&'a ToolFailure),
}

impl<'a> Event<'a> {
    pub(crate) fn occasion(self) -> Occasion {
        match self {
            Self::Pre(_) => Occasion::Pre,
            Self::Approval(_) => Occasion::Approval,
            Self::Success(_) => Occasion::Success,
            Self::Failure(_) => Occasion::Failure,
        }
    }

    pub(crate) fn call(self) -> &'a HookCall {
        match self {
            Self::Pre(call)
            | Self::Approval(PendingApproval { call, .. })
            | Self::Success(ToolSuccess { call, .. })
            | Self::Failure(ToolFailure { call, .. }) => call,
        }
    }
}
