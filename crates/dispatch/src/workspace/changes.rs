//! What a call has changed in a workspace.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use toolyard_core::support::any_path;

/// What a call has changed, with its hooks, nested calls and sub-agents.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Changes {
    /// The mark up to which this holds.
    pub until: u64,
    /// The real paths.
    #[serde(with = "any_path::list")]
    pub paths: Vec<PathBuf>,
    /// Lines for the model.
    pub remarks: Vec<String>,
}
