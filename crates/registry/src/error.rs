/// Why a tool cannot be registered.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RegistryError {
    /// Model APIs would refuse the name or alias.
    #[error("{name:?} cannot name a tool: use 1 to 64 letters, digits, `_` and `-`")]
    #[non_exhaustive]
    IllegalName {
        /// The name or alias.
        name: String,
    },
    /// Another tool has the name or alias.
    #[error("there is already a tool named {name}")]
    #[non_exhaustive]
    DuplicateName {
        /// The name or alias.
        name: String,
    },
    /// The input schema does not describe an object, or is not valid.
    #[error("the input schema of {name} cannot be used: {reason}")]
    #[non_exhaustive]
    Schema {
        /// The tool.
        name: String,
        /// What is wrong with the schema.
        reason: String,
    },
}

/// Why a saved pool cannot be restored.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RestoreError {
    /// It has a format version that this release does not know.
    #[error("the saved tool pool has format version {found}, which needs a newer toolyard")]
    #[non_exhaustive]
    Version {
        /// Its version.
        found: u64,
    },
    /// It is not a saved pool.
    #[error("the saved tool pool is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
}
