//! The runtime, which a host builds once.

pub(crate) mod builder;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolyard_registry::Registry;

use crate::config::RuntimeConfig;
use crate::error::SetupError;
use crate::session::Session;
use crate::session::builder::SessionBuilder;

/// The tools, rules and hooks that conversations share. It is cheap to clone.
///
/// Build one when the program starts, and open a [`Session`] for each conversation:
///
/// ```
/// use toolyard_core::{Mode, NoInput, build_tool};
/// use toolyard_dispatch::Runtime;
///
/// let deploy = build_tool("Deploy", |_: NoInput, _cx| async { Ok("Deployed.") });
/// let runtime = Runtime::builder().tool(deploy).ask("Deploy").deny("Read(.env)").build()?;
///
/// let working = runtime.session(".")?;
/// let planning = runtime.session_builder(".").mode(Mode::Plan).build()?;
/// assert_ne!(working.mode(), planning.mode());
/// # Ok::<(), toolyard_dispatch::SetupError>(())
/// ```
#[derive(Debug, Clone)]
pub struct Runtime {
    config: Arc<RuntimeConfig>,
    warnings: Arc<[String]>,
}

impl Runtime {
    /// Opens a conversation that works in `cwd`, with nobody to ask.
    ///
    /// # Errors
    ///
    /// If `cwd` is not a directory.
    pub fn session(&self, cwd: impl Into<PathBuf>) -> Result<Session, SetupError> {
        self.session_builder(cwd).build()
    }

    /// Starts a conversation with a prompter, a budget, a snapshot or the like.
    pub fn session_builder(&self, cwd: impl Into<PathBuf>) -> SessionBuilder {
        SessionBuilder::new(self.config.clone(), cwd.into())
    }

    /// The registered tools.
    pub fn registry(&self) -> &Registry {
        &self.config.registry
    }

    pub(crate) fn home(&self) -> Option<&Path> {
        self.config.home.as_deref()
    }

    /// What was odd about the configuration, such as a rule that can never match.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Ends the tool sources, such as MCP servers. Shut the sessions down first.
    pub async fn shutdown(&self) {
        self.config.registry.shutdown().await;
    }
}
