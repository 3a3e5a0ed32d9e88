//! Git worktrees, for a session and for its agents.

pub(crate) mod any;
pub(crate) mod enter;
pub(crate) mod exit;
pub(crate) mod far;
mod git;
pub(crate) mod repository;

use std::path::PathBuf;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolyard_core::support::lock;
use toolyard_core::{BoxError, Context, Extension};

const FORMAT_VERSION: u64 = 1;

/// One of toolyard's own worktrees.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Worktree {
    pub(crate) path: PathBuf,
    pub(crate) branch: String,
    /// The folder in it that matches the one that the session was in.
    pub(crate) cwd: PathBuf,
}

impl Worktree {
    fn full_branch_name(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }
}

impl std::fmt::Display for Worktree {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}, on the branch {}", self.path.display(), self.branch)
    }
}

/// The worktree that a session has entered.
#[derive(Default)]
struct Entered(Mutex<Option<Visit>>);

#[derive(Clone, Serialize, Deserialize)]
struct Visit {
    worktree: Worktree,
    from: PathBuf,
}

impl Entered {
    /// `None` too if the session is elsewhere, as it is after resuming without the worktree.
    fn current(cx: &Context) -> Option<Visit> {
        lock(&cx.extension::<Self>().0)
            .clone()
            .filter(|visit| cx.cwd().starts_with(&visit.worktree.path))
    }
}

impl Extension for Entered {
    const SAVED_AS: Option<&'static str> = Some("toolyard.worktree");

    fn save(&self) -> Value {
        let visit = serde_json::to_value(&*lock(&self.0)).unwrap_or_default();
        json!({"version": FORMAT_VERSION, "visit": visit})
    }

    fn restore(saved: &Value) -> Result<Self, BoxError> {
        toolyard_core::check_format_version(saved, FORMAT_VERSION)?;
        Ok(Self(Mutex::new(Deserialize::deserialize(&saved["visit"])?)))
    }
}
