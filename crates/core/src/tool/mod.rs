pub(crate) mod around;
pub(crate) mod closure;
pub(crate) mod erased;
pub(crate) mod hints;
pub(crate) mod parsed;
pub(crate) mod prepared;
pub(crate) mod reply;
pub(crate) mod schema;
pub(crate) mod wrap;

use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::host::Need;
use crate::{Block, Context, Opinion, Prepared, Reply, SessionState, ToolError, ToolHints};

/// Something that a model can call.
///
/// Only the two types, [`name`](Self::name) and [`call`](Self::call) are required. The defaults
/// fail closed: the tool runs alone, is not read-only, and needs approval.
///
/// A call goes through [`validate_input`](Self::validate_input), [`prepare`](Self::prepare),
/// [`check_permissions`](Self::check_permissions) and `call`, in that order. One tool value serves
/// many conversations, so it keeps their state in an [`Extension`](crate::Extension).
///
/// To rename or wrap a tool that exists, use [`ToolExt`](crate::ToolExt). A `Tool` that only
/// passes `call` on would lose the other tool's accesses and checks.
///
/// ```
/// use toolyard_core::{Context, NoInput, Reply, Tool, ToolError, async_trait};
///
/// struct Where;
///
/// #[async_trait]
/// impl Tool for Where {
///     type Input = NoInput;
///     type Output = String;
///
///     fn name(&self) -> &str {
///         "Where"
///     }
///
///     async fn call(&self, _: NoInput, cx: Context) -> Result<Reply<String>, ToolError> {
///         Ok(cx.cwd().display().to_string().into())
///     }
/// }
/// ```
#[allow(unused_variables, reason = "the defaults name their parameters for the documentation")]
#[async_trait]
pub trait Tool: Send + Sync + 'static {
    /// The arguments: a struct, or [`Value`] with [`input_schema`](Self::input_schema). Add
    /// `#[serde(deny_unknown_fields)]` to have a misspelt field refused.
    type Input: DeserializeOwned + JsonSchema + Send + Sync + 'static;
    /// The result's data.
    type Output: Serialize + Send + 'static;

    /// The name that the model calls: up to 64 letters, digits, `_` and `-`.
    fn name(&self) -> &str;

    /// Does the work. When `cx` is cancelled the tool has a few seconds to return what it has,
    /// if [`stops_when_cancelled`](Self::stops_when_cancelled) says so; otherwise the future is
    /// dropped at once.
    async fn call(&self, input: Self::Input, cx: Context)
    -> Result<Reply<Self::Output>, ToolError>;

    /// Other names that reach this tool, and that rules and hooks may use. The model is not told.
    fn aliases(&self) -> Vec<String> {
        Vec::new()
    }

    /// What the model is told about the tool. By default, the input's doc comment.
    fn description(&self) -> String {
        schema::description_of::<Self::Input>()
    }

    /// The input's JSON Schema, which must have an object at its root.
    fn input_schema(&self) -> Value {
        schema::schema_of::<Self::Input>()
    }

    /// Text for the system prompt. Keep it the same for everyone, so that prompt caches hit.
    fn system_prompt(&self) -> Option<String> {
        None
    }

    /// What the model must still know once the older part of its conversation has been summarised,
    /// such as the open items of a to-do list. It is given to the model after the summary.
    ///
    /// It is called on a thread where it may block.
    fn reminder(&self, session: &SessionState) -> Option<String> {
        None
    }

    /// Whether the session has what the tool needs. If not, its model is not offered the tool.
    fn is_enabled(&self, session: &SessionState) -> bool {
        true
    }

    /// What else it cannot work without.
    #[doc(hidden)] // For `toolyard-planning` and `toolyard-subagents`.
    fn need(&self) -> Option<Need> {
        None
    }

    /// The field of the input that holds a job's id. The call goes to the machine where that job runs.
    #[doc(hidden)] // For `toolyard-shell`.
    fn job_field(&self) -> Option<&'static str> {
        None
    }

    /// Whether it runs on the host even in a remote session, because it needs the model or the
    /// conversation. The paths that it declares are then the workspace's, and it opens none of them.
    #[doc(hidden)] // For `toolyard-subagents`.
    fn leads_from_host(&self) -> bool {
        false
    }

    /// Whether it was given a sandbox that is on, which a worker's tool in its place would lack.
    #[doc(hidden)] // For `toolyard-shell`.
    fn has_sandbox(&self) -> bool {
        false
    }

    /// Its description, if this session's differs from the usual one.
    #[doc(hidden)] // For `toolyard-subagents`, since a remote session has its own skills.
    fn description_in(&self, session: &SessionState) -> Option<String> {
        None
    }

    /// Whether a session with very many tools may leave this one out of the model's request until
    /// the model searches for it. By default that is true of tools from MCP servers.
    fn is_deferrable(&self) -> bool {
        self.mcp_origin().is_some()
    }

    /// The MCP server that the tool belongs to.
    fn mcp_origin(&self) -> Option<&McpOrigin> {
        None
    }

    /// How long a result may be.
    fn result_limit(&self) -> ResultLimit {
        ResultLimit::Default
    }

    /// Whether `call` watches [`Context::cancellation`] and returns by itself. Say yes to show
    /// partial output, or so that the model always learns of a write that has happened.
    fn stops_when_cancelled(&self) -> bool {
        false
    }

    /// How long the call may run, not counting prompts. `None` is the runtime's default.
    fn timeout(&self, input: &Self::Input) -> Option<Duration> {
        None
    }

    /// What holds for every call, whatever its input. MCP clients are told this.
    fn hints(&self) -> ToolHints {
        ToolHints::default()
    }

    /// Whether the call changes nothing. Such a call may run in plan mode, but it needs permission
    /// like any other. By default that is true if the [`hints`](Self::hints) say so of every call.
    fn is_read_only(&self, input: &Self::Input) -> bool {
        self.hints().read_only
    }

    /// Whether the call may run beside others.
    fn is_concurrency_safe(&self, input: &Self::Input) -> bool {
        false
    }

    /// Whether the call destroys something. A prompt shows this.
    fn is_destructive(&self, input: &Self::Input) -> bool {
        false
    }

    /// Turns a copy of the input into the form that hooks and rules see, for instance with
    /// [`Context::make_absolute`]. The tool still gets the model's own.
    fn normalize_input(&self, input: &mut Value, cx: &Context) {}

    /// Checks what the schema cannot. It runs before permission is given, so its errors must not
    /// reveal anything about a file.
    async fn validate_input(&self, input: &Self::Input, cx: &Context) -> Result<(), ToolError> {
        Ok(())
    }

    /// Says what the call will touch, and changes nothing. It runs before permission is given, so
    /// its errors must not reveal anything about a file, and it may run more than once.
    async fn prepare(&self, input: &Self::Input, cx: &Context) -> Result<Prepared, ToolError> {
        Ok(Prepared::unknown())
    }

    /// What the tool itself thinks of allowing the call. It is weighed with the rules and hooks.
    /// `cx` holds what `prepare` returned.
    async fn check_permissions(&self, input: &Self::Input, cx: &Context) -> Opinion {
        Opinion::none()
    }

    /// What the model reads. `None` shows a string as it is, and anything else as JSON.
    fn to_blocks(&self, output: &Self::Output) -> Option<Vec<Block>> {
        None
    }

    /// The call as plain text for a UI. `None` shows the name and the input.
    fn render_call(&self, input: &Self::Input) -> Option<String> {
        None
    }

    /// The result as plain text for a UI: a line, or a diff.
    fn render_result(&self, output: &Self::Output) -> Option<String> {
        None
    }
}

/// How long a tool's result may be before it is stored in a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum ResultLimit {
    /// The runtime's limit.
    #[default]
    Default,
    /// This many characters.
    Chars(usize),
    /// The tool pages, and keeps each result small by itself.
    SelfBounded,
}

/// Where a tool from an MCP server came from, in the server's own spelling.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct McpOrigin {
    /// The server's name in the configuration.
    pub server: String,
    /// The tool's name on that server.
    pub tool: String,
}

impl McpOrigin {
    /// The tool `tool` of `server`.
    pub fn new(server: impl Into<String>, tool: impl Into<String>) -> Self {
        Self { server: server.into(), tool: tool.into() }
    }
}
