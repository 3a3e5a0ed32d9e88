//! What an undo reports, as it crosses a link.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use toolyard_core::support::any_path;

use crate::error::Fault;
use crate::{ErrorKind, FileDiff, ForcedUndo, Undone};

/// An [`Undone`].
#[derive(Debug, Serialize, Deserialize)]
pub struct UndoneForm {
    #[serde(with = "any_path::list")]
    restored: Vec<PathBuf>,
    refused: Vec<Refusal>,
    remarks: Vec<String>,
    /// Its mark and its call's id.
    forced: Option<(u64, String)>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Refusal {
    #[serde(with = "any_path")]
    path: PathBuf,
    kind: ErrorKind,
    text: String,
}

impl From<Undone> for UndoneForm {
    fn from(undone: Undone) -> Self {
        let mut refused = Vec::new();
        for error in undone.refused {
            let path = error.path().to_owned();
            refused.push(Refusal { path, kind: error.kind(), text: error.to_string() });
        }
        let forced = undone.forced.map(|forced| (forced.mark, forced.call_id));
        Self { restored: undone.restored, refused, remarks: undone.remarks, forced }
    }
}

impl From<UndoneForm> for Undone {
    fn from(form: UndoneForm) -> Self {
        let mut refused = Vec::new();
        for Refusal { path, kind, text } in form.refused {
            refused.push(Fault::Told(kind, text).at(&path));
        }
        let forced = form.forced.map(|(mark, call_id)| ForcedUndo { mark, call_id });
        Self { restored: form.restored, refused, remarks: form.remarks, forced }
    }
}

/// A [`FileDiff`].
#[derive(Debug, Serialize, Deserialize)]
pub struct FileDiffForm {
    #[serde(with = "any_path")]
    path: PathBuf,
    text: String,
}

impl From<FileDiff> for FileDiffForm {
    fn from(FileDiff { path, text }: FileDiff) -> Self {
        Self { path, text }
    }
}

impl From<FileDiffForm> for FileDiff {
    fn from(FileDiffForm { path, text }: FileDiffForm) -> Self {
        Self { path, text }
    }
}
