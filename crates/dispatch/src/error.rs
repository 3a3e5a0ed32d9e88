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
}

/// The real path of a directory that must exist. Blocks on the file system.
pub(crate) fn real_directory(path: &Path) -> Result<PathBuf, SetupError> {
    let directory = |real: PathBuf| match real.is_dir() {
        true => Ok(real),
        false => Err(std::io::ErrorKind::NotADirectory.into()),
    };
    path.canonicalize().and_then(directory).map_err(|cause| SetupError::Path {
        path: path.to_owned(),
        role: "a working directory",
        cause,
    })
}
