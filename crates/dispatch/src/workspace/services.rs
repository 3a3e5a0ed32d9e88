//! The questions that every worker answers.

use serde::{Deserialize, Serialize};
use toolyard_core::far::Service;
use toolyard_core::support::any_path::AnyPath;
use toolyard_disk::Lineage;
use toolyard_disk::far::{FileDiffForm, UndoneForm};

use super::changes::Changes;

/// For [`Session::mark`](crate::Session::mark).
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Mark;

impl Service for Mark {
    const NAME: &'static str = "mark";
    type Answer = u64;
}

/// For [`Session::mark_before`](crate::Session::mark_before).
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct MarkBefore {
    pub(crate) call_id: String,
}

impl Service for MarkBefore {
    const NAME: &'static str = "mark_before";
    type Answer = Option<u64>;
}

/// For [`Session::undo_to`](crate::Session::undo_to).
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Undo {
    pub(crate) mark: u64,
    pub(crate) force: bool,
}

impl Service for Undo {
    const NAME: &'static str = "undo";
    type Answer = UndoneForm;
}

/// For [`Session::diff`](crate::Session::diff).
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Diff {
    pub(crate) from: u64,
    pub(crate) to: u64,
}

impl Service for Diff {
    const NAME: &'static str = "diff";
    type Answer = Vec<FileDiffForm>;
}

/// What a call has changed, where that did not come with its output.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ChangesOf {
    pub(crate) lineage: Lineage,
}

impl Service for ChangesOf {
    const NAME: &'static str = "changes_of";
    type Answer = Changes;
}

/// For [`Session::changes_around`](crate::Session::changes_around).
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ChangesAround {
    pub(crate) mark: u64,
}

impl Service for ChangesAround {
    const NAME: &'static str = "changes_around";
    type Answer = (usize, Vec<AnyPath>);
}

/// For [`Session::reminders_from_workspace`](crate::Session::reminders_from_workspace).
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Reminders;

impl Service for Reminders {
    const NAME: &'static str = "reminders";
    /// Each with the name of its tool.
    type Answer = Vec<(String, String)>;
}
