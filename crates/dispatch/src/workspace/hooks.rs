//! What the two sides tell each other so that hooks keep their guarantees across the link.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use toolyard_core::far::Service;
use toolyard_core::support::any_path::{self, AnyPath};
use toolyard_disk::Lineage;

use super::changes::Changes;

/// What a call's post-hooks will need. It goes with the order to run, which saves a round trip.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct AfterRun {
    /// Keep the files as the tool has left them, under this id, until [`Settle`].
    pub(crate) hold: Option<String>,
    /// Send what the tool has stored of its output.
    pub(crate) wants_stored: bool,
}

/// The answer to [`AfterRun`].
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ForHooks {
    pub(crate) is_held: bool,
    pub(crate) stored: Option<StoredOutput>,
}

/// The whole of an output that its tool has cut.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct StoredOutput {
    #[serde(with = "any_path")]
    pub(crate) path: PathBuf,
    pub(crate) text: String,
    /// What the model would be shown of it, if that differs.
    pub(crate) rendered: Option<String>,
    /// What stands for it in the result's text and in its data, if the tool has said.
    pub(crate) excerpts: Option<(String, String)>,
    pub(crate) is_partial: bool,
}

/// A call's post-hooks have finished.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Settle {
    pub(crate) hold: Option<String>,
    /// The call goes on, so the model will hear what has changed.
    pub(crate) will_be_told: bool,
    /// It may be shown the difference.
    pub(crate) may_show: bool,
    /// Stored output that a hook has replaced.
    #[serde(with = "any_path::list")]
    pub(crate) to_remove: Vec<PathBuf>,
}

impl Service for Settle {
    const NAME: &'static str = "settle_hooks";
    type Answer = Settled;
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Settled {
    /// For the model, about the files that were held.
    pub(crate) remarks: Vec<String>,
    /// All that the call has changed, if any were held.
    pub(crate) changes: Option<Changes>,
    /// For the person, about a file that could not be removed.
    pub(crate) warning: Option<String>,
}

/// Whose work it is if the working directories change.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct WatchForm {
    pub(crate) lineage: Lineage,
    pub(crate) removes_elsewhere: bool,
}

/// Has the working directories watched while the host's own hooks run.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct OpenWindow {
    pub(crate) id: String,
    pub(crate) watch: WatchForm,
}

impl Service for OpenWindow {
    const NAME: &'static str = "open_window";
    /// Whether the worker can undo what commands change.
    type Answer = bool;
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct CloseWindow {
    pub(crate) id: String,
}

impl Service for CloseWindow {
    const NAME: &'static str = "close_window";
    type Answer = ();
}

/// Keeps a copy of a file that one of the host's tools has stored, and has paid for.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct StoreFile {
    pub(crate) call_id: String,
    pub(crate) base64: String,
}

impl Service for StoreFile {
    const NAME: &'static str = "store_file";
    type Answer = AnyPath;
}
