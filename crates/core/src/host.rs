//! What a runtime needs in order to drive tools. Tool authors and users of `toolyard-dispatch`
//! need nothing from here.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

#[doc(hidden)]
pub use crate::error::Attachments;
pub use crate::tool::parsed::{Output, ParsedCall};
use crate::{
    CallResult, Cancellation, ChildKind, Context, Conversation, Directories, Extension, Inherit,
    Policy, Prepared, Progress, SessionState, ToolCall, ToolError, TurnValues,
};

/// Something without which every call of a tool would fail, and which its [`SessionState`] does
/// not show. A session that lacks it is not offered the tool.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Need {
    /// A mode in which a person may be asked.
    Prompts,
    /// The tool of this name.
    Tool(&'static str),
    /// The session's files on the machine that the tool is on. Even its `prepare` looks at them.
    Files,
}

/// What a result shows of a text that is stored in a file.
#[doc(hidden)] // For `toolyard-shell`.
#[derive(Debug, Clone)]
#[allow(clippy::exhaustive_structs, reason = "it is hidden, and may change freely")]
pub struct Excerpt {
    /// What stands for the file in the result's text.
    pub in_text: String,
    /// What stands for it in the result's data.
    pub in_data: String,
    /// Turns what is stored into what the model would be shown of it.
    pub render: fn(&str) -> String,
    /// The file lacks something that the excerpt may have, so it cannot take its place.
    pub is_file_partial: bool,
}

impl From<&str> for Excerpt {
    fn from(text: &str) -> Self {
        Self {
            in_text: text.into(),
            in_data: text.into(),
            render: str::to_owned,
            is_file_partial: false,
        }
    }
}

/// Finds where a session's next command starts, if a `cd` has left the session's directory, which is
/// the second argument. It must not block.
#[doc(hidden)] // From `toolyard-shell`, for `toolyard-hooks`.
#[derive(Debug)]
#[allow(clippy::exhaustive_structs, reason = "it is hidden, and may change freely")]
pub struct ShellLocator(pub fn(&SessionState, &Path) -> Option<PathBuf>);

impl Extension for ShellLocator {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

/// The runtime's side of a [`Context`], whose methods say what each of these must do.
#[async_trait]
pub trait CallHost: Any + Send + Sync {
    /// The call.
    fn call(&self) -> &ToolCall;
    /// Whether another tool made the call.
    fn is_nested(&self) -> bool {
        false
    }
    /// The session.
    fn session(&self) -> &Arc<SessionState>;
    /// The working directories.
    fn directories(&self) -> &Directories;
    /// The call's signal to stop.
    fn cancellation(&self) -> &Cancellation;
    /// The turn's values.
    fn turn_values(&self) -> &TurnValues;
    /// The exchange that the call came from.
    fn conversation(&self) -> Option<&Conversation>;
    /// The permissions as they are now.
    fn policy(&self) -> Arc<dyn Policy>;
    /// Passes on progress.
    fn progress(&self, progress: Progress);
    /// Notes that part of the call's result is in this file.
    fn stored(&self, file: &Path);
    /// Notes that `excerpt`, in the call's result, stands for all the text in a stored file.
    fn excerpted(&self, _file: &Path, _excerpt: Excerpt) {}
    /// Runs a nested call, under an id of the runtime's choosing.
    async fn call_tool(&self, call: ToolCall) -> CallResult;
    /// Decides on further, resolved accesses.
    async fn ask_permission(&self, more: &Prepared) -> Result<(), ToolError>;
    /// Waits for the right to prompt, which lasts until the guard is dropped.
    async fn begin_prompt(&self) -> Box<dyn Send>;
    /// Starts the call's timeout afresh, up to a ceiling on its whole running time.
    fn renew_timeout(&self, _ceiling: Duration) {}
    /// Keeps the call's clock still until the guard is dropped.
    #[doc(hidden)]
    fn pause_clock(&self) -> Box<dyn Send> {
        Box::new(())
    }
}

/// The context for a call, with what `prepare` returned once that is known.
pub fn context(host: Arc<dyn CallHost>, prepared: Option<Arc<Prepared>>) -> Context {
    Context { host, prepared }
}

/// The runtime behind a context, if it is a `T`.
pub fn host_of<T: CallHost>(cx: &Context) -> Option<&T> {
    let host: &dyn Any = &*cx.host;
    host.downcast_ref()
}
