use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::Value;
use tempfile::TempDir;
use toolyard_core::{AnyTool, BoxError, CallResult, EnvPolicy, Mode, ToolCall};
use toolyard_dispatch::{Runtime, RuntimeBuilder, Session, SessionBuilder};

/// A real runtime and session in a scratch folder, which goes when the bench is dropped.
///
/// The folder holds `work` (the working directory), `home` (also `$HOME` for child processes) and
/// `state`.
#[derive(Debug)]
pub struct ToolBench {
    session: Session,
    runtime: Runtime,
    root: PathBuf,
    calls: AtomicU64,
    _scratch: TempDir,
}

type SessionStep = Box<dyn FnOnce(SessionBuilder) -> SessionBuilder + Send>;

/// Builds a [`ToolBench`]. The mode is `default`, and nobody is there to ask.
#[derive(Default)]
#[must_use]
pub struct ToolBenchBuilder {
    runtime: RuntimeBuilder,
    session: Vec<SessionStep>,
}

impl ToolBench {
    /// A bench for one tool, in `bypassPermissions` mode.
    pub fn new(tool: impl Into<AnyTool>) -> Result<Self, BoxError> {
        Self::builder().tool(tool).mode(Mode::BypassPermissions).build()
    }

    /// A bench with several tools, rules, hooks or a prompter.
    pub fn builder() -> ToolBenchBuilder {
        ToolBenchBuilder::default()
    }

    /// Runs one call as a turn of its own.
    pub async fn call(&self, tool: &str, input: Value) -> CallResult {
        let outcome = self.session.turn([self.tool_call(tool, input)]).await;
        outcome.into_results().pop().unwrap_or_default()
    }

    /// A call with a fresh id, for a turn of the [`session`](Self::session).
    pub fn tool_call(&self, tool: &str, input: Value) -> ToolCall {
        ToolCall::new(format!("call-{}", self.calls.fetch_add(1, Relaxed) + 1), tool, input)
    }

    /// The session.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The runtime.
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// The working directory.
    pub fn dir(&self) -> PathBuf {
        self.root.join("work")
    }

    /// The scratch folder, which is outside the working directory.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Writes a file and its parents, relative to the working directory.
    pub fn write(
        &self,
        path: impl AsRef<Path>,
        bytes: impl AsRef<[u8]>,
    ) -> std::io::Result<PathBuf> {
        let path = self.dir().join(path);
        path.parent().map(std::fs::create_dir_all).transpose()?;
        std::fs::write(&path, bytes)?;
        Ok(path)
    }

    /// Reads a text file, relative to the working directory.
    pub fn read(&self, path: impl AsRef<Path>) -> std::io::Result<String> {
        std::fs::read_to_string(self.dir().join(path))
    }
}

impl ToolBenchBuilder {
    /// Adds a tool.
    pub fn tool(self, tool: impl Into<AnyTool>) -> Self {
        self.runtime(|runtime| runtime.tool(tool))
    }

    /// Sets the mode.
    pub fn mode(self, mode: Mode) -> Self {
        self.runtime(|runtime| runtime.mode(mode))
    }

    /// Configures the runtime: rules, hooks, limits. The bench sets the home, and the session's
    /// `env_policy`.
    pub fn runtime(mut self, step: impl FnOnce(RuntimeBuilder) -> RuntimeBuilder) -> Self {
        self.runtime = step(self.runtime);
        self
    }

    /// Configures the session: a prompter, a budget, events.
    pub fn session(
        mut self,
        step: impl FnOnce(SessionBuilder) -> SessionBuilder + Send + 'static,
    ) -> Self {
        self.session.push(Box::new(step));
        self
    }

    /// Makes the scratch folder, the runtime and the session.
    pub fn build(self) -> Result<ToolBench, BoxError> {
        let scratch = tempfile::Builder::new().prefix("bench-").tempdir()?;
        let root = scratch.path().canonicalize()?;
        let work = root.join("work");
        let home = root.join("home");
        std::fs::create_dir(&work)?;
        std::fs::create_dir(&home)?;
        let runtime = self.runtime.home(&home).build()?;
        let environment = EnvPolicy::default().set("HOME", home);
        let session =
            runtime.session_builder(work).state_dir(root.join("state")).env_policy(environment);
        let session =
            self.session.into_iter().fold(session, |session, step| step(session)).build()?;
        Ok(ToolBench { session, runtime, root, calls: AtomicU64::new(0), _scratch: scratch })
    }
}

impl std::fmt::Debug for ToolBenchBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ToolBenchBuilder").field("runtime", &self.runtime).finish_non_exhaustive()
    }
}
