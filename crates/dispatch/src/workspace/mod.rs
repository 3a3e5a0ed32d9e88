//! The seam between a session and its remote workspace. `toolyard-remote` is the other half.
//!
//! The host's session runs the whole pipeline. In the worker, a [`Mirror`](crate::Mirror) of it
//! only prepares and runs calls. The forms in this module are what passes between the two. Those
//! that come from the worker are not trusted: no path in them is ever opened on the host.

#![allow(clippy::exhaustive_structs, reason = "hidden items are not promised")]

mod call;
mod changes;
mod files_read;
pub(crate) mod hooks;
mod opening;
mod project;
pub(crate) mod services;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use toolyard_core::far::FarSide;
use toolyard_core::{
    AnyTool, CallResult, Progress, SessionState, ToolCall, ToolError, ToolSource, async_trait,
};
use toolyard_permissions::Permissions;

pub use self::call::{
    Facts, FarCall, FarPayload, ForApproval, MoreForm, PreparedForm, RanForm, Traces,
};
pub use self::changes::Changes;
pub(crate) use self::files_read::AlwaysShow;
pub use self::hooks::{AfterRun, ForHooks};
pub use self::opening::{ModelForm, Opening, Place, ToolForm, Wishes};
pub use self::project::{ProjectFile, ProjectFiles, ProjectTerms};

/// Gives a session's permissions as they are now, unless the session has gone.
pub type LivePermissions = Box<dyn Fn() -> Option<Arc<Permissions>> + Send + Sync>;

/// The host's handle on one session's mirror.
pub trait FarSession: FarSide {
    /// Called once, when the host's session has been built.
    fn attach(self: Arc<Self>, state: &Arc<SessionState>, permissions: LivePermissions);

    /// The mirror of a sub-agent.
    fn child(self: Arc<Self>, state: &SessionState) -> Arc<dyn FarSession>;

    /// The tools that stand for the worker's.
    fn tools(&self) -> Arc<dyn ToolSource>;

    /// Whether this is one of them, however it is wrapped.
    fn has_tool(&self, tool: &AnyTool) -> bool;

    /// Whether the worker has a job with this id.
    fn has_job(&self, id: &str) -> bool;

    /// The mark of the next checkpoint, as last heard.
    fn mark(&self) -> u64;

    /// See [`FilesRead::keep_in_sight`](toolyard_disk::FilesRead::keep_in_sight).
    fn keep_in_sight(&self, visible_calls: Vec<String>, has_lost_some: bool);

    /// Tells the worker now that the working directories have changed.
    fn directories_changed(&self);

    /// Whether an answer to [`prepare_ahead`](Self::prepare_ahead) can still be used for this call.
    fn is_prepared_ahead(&self, call_id: &str) -> bool;

    /// Asks the worker to prepare a call whose turn has not come, and does not wait.
    fn prepare_ahead(&self, call_id: &str, tool: &AnyTool, input: Value);
}

/// In a worker, one call's way back to the host.
#[async_trait]
pub trait Upstream: Send + Sync + std::fmt::Debug {
    /// See [`Context::progress`](toolyard_core::Context::progress).
    fn progress(&self, progress: Progress);

    /// See [`Context::renew_timeout`](toolyard_core::Context::renew_timeout).
    fn renew_timeout(&self, ceiling: Duration);

    /// See [`Context::call_tool`](toolyard_core::Context::call_tool).
    async fn call_tool(&self, call: ToolCall) -> Result<CallResult, ToolError>;

    /// See [`Context::ask_permission`](toolyard_core::Context::ask_permission).
    async fn ask_permission(&self, more: MoreForm) -> Result<(), ToolError>;
}
