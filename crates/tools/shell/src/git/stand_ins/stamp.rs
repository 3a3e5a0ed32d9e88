use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// Changes whenever a file is written or replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stamp {
    modified: Option<SystemTime>,
    created: Option<SystemTime>,
    length: u64,
}

impl Stamp {
    /// `None` if nothing is there but, perhaps, a placeholder.
    pub(super) fn of(path: &Path) -> Option<Self> {
        let found =
            path.symlink_metadata().ok().filter(|it| !toolyard_sandbox::is_placeholder(it))?;
        Some(Self {
            modified: found.modified().ok(),
            created: found.created().ok(),
            length: found.len(),
        })
    }
}
