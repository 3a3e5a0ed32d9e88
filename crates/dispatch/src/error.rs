//! Why a runtime or a session cannot be set up.

use std::path::{Path, PathBuf};

use toolyard_permissions::RuleError;
use toolyard_registry::{RegistryError, RestoreError};

/// Why a runtime or a session cannot be built or changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// A tool cannot be registered.
    #[error(transparent)]
    Tool(#[from] RegistryError),
    /// A rule is malformed.
    #[error(transparent)]
    Rule(#[from] RuleError),
    /// A snapshot cannot be restored.
    #[error(transparent)]
    Snapshot(#[from] RestoreError),
    /// A directory or the audit log cannot be used.
    #[error("cannot use {} as {role}: {cause}", path.display())]
    #[non_exhaustive]
    Path {
        /// The path.
        path: PathBuf,
        /// What it was meant to be.
        role: &'static str,
        /// What is wrong with it.
        cause: std::io::Error,
    },
    /// `bypassPermissions` was asked for, and policy has disabled it.
    #[error("policy has disabled the bypassPermissions mode; choose another")]
    BypassDisabled,
    /// A session was to switch to `auto`, and policy has disabled it.
    #[error("policy has disabled the auto mode; choose another")]
    AutoDisabled,
    /// A session in a remote workspace would lose the sandbox that one of the host's tools was given.
    #[error(
        "the sandbox that {tool} was given in code cannot follow it into a remote workspace; take it \
         off, and turn `sandbox.enabled` on in the settings, or give it to the worker's own tool"
    )]
    #[non_exhaustive]
    SandboxOnHost {
        /// The tool's name.
        tool: String,
    },
    /// A tool was to be wrapped or left out, and the runtime has none of that name.
    #[error(
        "there is no tool named {name} to wrap or leave out; check its spelling and its cargo feature"
    )]
    #[non_exhaustive]
    NoSuchTool {
        /// The name.
        name: String,
    },
    /// The closure given to [`wrap_tool`](crate::RuntimeBuilder::wrap_tool) returned another tool.
    #[error(
        "the wrapper of {name} must return the tool that it is given; to replace a default tool, \
         add yours with `tool`"
    )]
    #[non_exhaustive]
    NotAWrapper {
        /// The name of the tool that was to be wrapped.
        name: String,
    },
}

/// The real path of a directory that must exist. Blocks on the file system.
pub(crate) fn real_directory(path: &Path) -> Result<PathBuf, SetupError> {
    let refused =
        |cause| SetupError::Path { path: path.to_owned(), role: "a working directory", cause };
    let real = path.canonicalize().map_err(refused)?;
    if !real.is_dir() {
        return Err(refused(std::io::ErrorKind::NotADirectory.into()));
    }
    Ok(real)
}
