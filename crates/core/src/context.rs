use std::any::Any;
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::host::{CallHost, Excerpt};
use crate::support::spawn_blocking;
use crate::{
    Access, CallResult, Cancellation, Conversation, Extension, PathAccess, Policy, Prepared,
    SessionState, StateDir, ToolCall, ToolError, TurnValues,
};

/// A session's working directories, as real paths.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Directories {
    /// Where relative paths start.
    pub cwd: PathBuf,
    /// The others.
    pub additional: Vec<PathBuf>,
}

impl Directories {
    /// Just `cwd`.
    pub fn new(cwd: impl Into<PathBuf>) -> Self {
        Self { cwd: cwd.into(), additional: Vec::new() }
    }

    /// All of them, `cwd` first.
    pub fn iter(&self) -> impl Iterator<Item = &Path> {
        std::iter::once(&self.cwd).chain(&self.additional).map(PathBuf::as_path)
    }

    /// Whether a resolved path is one of them, or beneath one.
    pub fn contains(&self, path: &Path) -> bool {
        self.iter().any(|directory| path.starts_with(directory))
    }
}

/// News from a running call, for the host.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Progress {
    /// New output, or a line about what is happening.
    pub text: String,
    /// How much is done, in the tool's own unit.
    pub done: Option<f64>,
    /// How much there is to do.
    pub total: Option<f64>,
}

impl<T: Into<String>> From<T> for Progress {
    fn from(text: T) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// One call's view of its session. It is cheap to clone, and does not keep the session alive.
///
/// A tool gets one with each call. This tool reports progress, and runs another tool:
///
/// ```
/// use serde_json::json;
/// use toolyard_core::{Context, NoInput, build_tool};
///
/// let todos = build_tool("ListTodos", |_: NoInput, cx: Context| async move {
///     cx.progress(format!("Searching {}", cx.cwd().display()));
///     let found = cx.call_tool("Grep", json!({"pattern": "TODO"})).await;
///     match found.failure {
///         Some(failure) => Err(failure.into()),
///         None => Ok(found.text()),
///     }
/// })
/// .harmless(); // The nested Grep needs permission of its own.
/// ```
#[derive(Clone)]
pub struct Context {
    pub(crate) host: Arc<dyn CallHost>,
    pub(crate) prepared: Option<Arc<Prepared>>,
}

impl Context {
    /// The call's id.
    pub fn call_id(&self) -> &str {
        &self.host.call().id
    }

    /// Whether another tool made this call, through [`call_tool`](Self::call_tool). The result
    /// then goes to that tool, which has not seen what the model has.
    pub fn is_nested(&self) -> bool {
        self.host.is_nested()
    }

    /// What the whole conversation shares: jobs, inbox, budget, secrets, model and more.
    pub fn session(&self) -> &Arc<SessionState> {
        self.host.session()
    }

    /// The session's value of an extension, made on first use.
    pub fn extension<T: Extension + Default>(&self) -> Arc<T> {
        self.session().extensions.get_or_default()
    }

    /// What the host attached to this turn, such as a request's credentials.
    pub fn turn_values(&self) -> &TurnValues {
        self.host.turn_values()
    }

    /// The exchange that the call came from, if the host gave it.
    pub fn conversation(&self) -> Option<&Conversation> {
        self.host.conversation()
    }

    /// The working directories when the call began.
    pub fn directories(&self) -> &Directories {
        self.host.directories()
    }

    /// Where relative paths start.
    pub fn cwd(&self) -> &Path {
        &self.directories().cwd
    }

    /// What `~` stands for.
    pub fn home(&self) -> Option<&Path> {
        self.session().home.as_deref()
    }

    /// Signalled when the call is cancelled or times out. Work that outlives the call belongs in
    /// a [job](crate::Jobs), which has a signal of its own.
    pub fn cancellation(&self) -> &Cancellation {
        self.host.cancellation()
    }

    /// The session's permissions as they are now.
    pub fn policy(&self) -> Arc<dyn Policy> {
        self.host.policy()
    }

    /// Tells the host how the call is going. It never waits; a slow host misses some.
    pub fn progress(&self, progress: impl Into<Progress>) {
        self.host.progress(progress.into());
    }

    /// Starts the call's timeout afresh, because its work is getting on. However often that
    /// happens, the call times out once it has run for `ceiling`, or for its timeout if that is longer.
    pub fn renew_timeout(&self, ceiling: Duration) {
        self.host.renew_timeout(ceiling);
    }

    /// Keeps the call's clock still until the returned value is dropped. Unlike
    /// [`with_person`](Self::with_person), it holds up no prompt.
    #[doc(hidden)] // For `toolyard-mcp`, whose calls may wait for a question of another call.
    #[must_use]
    pub fn pause_clock(&self) -> Box<dyn Send> {
        self.host.pause_clock()
    }

    /// The environment for a child process, under the session's policy on secrets, and with the
    /// variables that settings and hooks have set.
    pub fn child_env(&self) -> Vec<(OsString, OsString)> {
        self.session().child_env_policy().current()
    }

    /// The accesses that `prepare` declared, resolved. Empty before then.
    pub fn accesses(&self) -> &[Access] {
        match &self.prepared {
            Some(prepared) => &prepared.accesses,
            None => &[],
        }
    }

    /// The real path that permission was given for when `prepare` declared `given`. Open this
    /// rather than `given`, which may lead elsewhere by now.
    ///
    /// # Errors
    ///
    /// If the call did not declare that path.
    pub fn approved_path(&self, given: impl AsRef<Path>) -> Result<&Path, ToolError> {
        let given = given.as_ref();
        let mut declared = self.accesses().iter().filter_map(Access::path);
        let found = declared.find(|path| path.given() == given).map(PathAccess::resolved);
        found.filter(|path| path.is_absolute()).ok_or_else(|| {
            ToolError::denied(format!(
                "Access to {} is denied because the tool did not declare it. This is a fault in \
                 the tool; tell the user.",
                given.display()
            ))
        })
    }

    /// The value that `prepare` attached with [`Prepared::with_payload`].
    ///
    /// # Errors
    ///
    /// If it attached no `T`. That happens when one tool runs another's `call` without its `prepare`.
    pub fn payload<T: Any>(&self) -> Result<&T, ToolError> {
        self.prepared.as_ref().and_then(|prepared| prepared.payload()).ok_or_else(|| {
            ToolError::failed(
                "The call was not prepared. This is a fault in the tool; tell the user. A tool that \
                 wraps another must be made with `ToolExt`.",
            )
        })
    }

    /// A path made absolute, with `~` expanded. It touches no file.
    pub fn absolute(&self, path: impl AsRef<Path>) -> PathBuf {
        crate::path::absolute(path.as_ref(), self.cwd(), self.home()).components().collect()
    }

    /// Makes the path in one field of an input absolute, if the field is there.
    pub fn make_absolute(&self, input: &mut Value, field: &str) {
        if let Some(Value::String(path)) = input.get_mut(field) {
            *path = self.absolute(&*path).to_string_lossy().into_owned();
        }
    }

    /// Resolves a path now, for a `prepare` that must look at the file.
    ///
    /// # Errors
    ///
    /// Only if the blocking thread crashes.
    pub async fn resolve(&self, mut path: PathAccess) -> Result<PathAccess, ToolError> {
        self.blocking(move |cx| {
            path.resolve_in(cx);
            Ok(path)
        })
        .await
    }

    /// Runs blocking work off the async threads. Long work should poll
    /// [`cancellation`](Self::cancellation), since a thread cannot be dropped.
    ///
    /// # Errors
    ///
    /// What `work` returns, or a failure if it panics.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, ToolError> + Send + 'static,
    ) -> Result<T, ToolError> {
        let cx = self.clone();
        spawn_blocking(move || work(&cx)).await.map_err(|crash| {
            ToolError::failed("The tool crashed. Try another way, and tell the user.")
                .with_source(crash)
        })?
    }

    /// Creates a private file for output too long for the result, which the model may read without
    /// asking. You must mask secrets in what you write, and charge it to the session's budget. If a
    /// hook replaces the result, the file is deleted. Blocks on the file system.
    ///
    /// # Errors
    ///
    /// If the session's state folder cannot be written.
    pub fn create_result_file(&self) -> std::io::Result<(PathBuf, File)> {
        let created = self.session().state_dir.create_file(StateDir::RESULTS, self.call_id())?;
        self.host.stored(&created.0);
        Ok(created)
    }

    /// Says that `excerpt`, in this call's result, stands for all the text in a
    /// [result file](Self::create_result_file). Post-hooks then see that text in its place.
    #[doc(hidden)] // For `toolyard-shell`.
    pub fn mark_excerpt(&self, file: &Path, excerpt: impl Into<Excerpt>) {
        self.host.excerpted(file, excerpt.into());
    }

    /// Runs another tool through the whole pipeline, with its own hooks and permission. Calls that
    /// are started together are scheduled as a turn's are, in the order in which they are first
    /// polled. If this call is concurrency-safe, it may run only calls that are concurrency-safe too,
    /// and they run one at a time.
    ///
    /// A nested call that has not finished when this call ends is cancelled.
    pub async fn call_tool(&self, name: &str, input: Value) -> CallResult {
        self.host.call_tool(ToolCall::new(self.call_id(), name, input)).await
    }

    /// Asks permission for more than `prepare` declared, prompting if need be. Returns the
    /// accesses with their paths resolved.
    ///
    /// # Errors
    ///
    /// If permission is refused, or nobody is there to give it.
    pub async fn ask_permission(&self, more: Prepared) -> Result<Vec<Access>, ToolError> {
        let more = more.resolve_paths(self).await?;
        self.host.ask_permission(&more).await?;
        Ok(more.accesses)
    }

    /// Runs `asking`, which waits for a person. Meanwhile no other prompt is shown, and the time
    /// does not count towards the call's timeout.
    pub async fn with_person<T>(&self, asking: impl Future<Output = T>) -> T {
        let _prompting = self.host.begin_prompt().await;
        asking.await
    }
}

impl std::fmt::Debug for Context {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Context");
        fields.field("call_id", &self.call_id()).field("cwd", &self.cwd()).finish_non_exhaustive()
    }
}
