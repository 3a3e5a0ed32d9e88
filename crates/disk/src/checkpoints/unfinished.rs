//! The record that a call keeps in the state folder while it changes files: one line of JSON with
//! its plan, and then one for each checkpoint. The call keeps it locked, and removes it at its end.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;
use toolyard_core::StateDir;
use toolyard_core::support::any_path;
use toolyard_core::support::random_id;

use super::Checkpoint;
use crate::{Fingerprint, Step};

pub(super) const VERSION: u64 = 1;

/// What a file holds before and after a call. `None` stands for no file.
#[derive(Serialize, Deserialize)]
pub(super) struct Planned {
    #[serde(with = "any_path")]
    pub(super) path: PathBuf,
    pub(super) before: Option<Fingerprint>,
    pub(super) after: Option<Fingerprint>,
}

impl Planned {
    /// `written` has the fingerprint of what each step writes.
    pub(super) fn of(steps: &[Step], written: &[Fingerprint]) -> Vec<Self> {
        let mut plan = BTreeMap::new();
        let mut note = |path: &PathBuf, before, after| {
            let planned = Self { path: path.clone(), before, after };
            plan.entry(path.clone()).or_insert(planned).after = after;
        };
        for (step, &written) in steps.iter().zip(written) {
            match step {
                Step::Write { path, old, .. } => note(path, *old, Some(written)),
                Step::Remove { path, old } => note(path, Some(*old), None),
                Step::Move { from, to, old } => {
                    note(from, Some(*old), None);
                    note(to, None, Some(*old));
                }
                Step::RemoveFolder { .. } => {}
            }
        }
        plan.into_values().collect()
    }
}

/// The record of a call that is changing files. Dropping it removes the record.
pub(super) struct UnderWay {
    path: PathBuf,
    file: File,
}

impl UnderWay {
    pub(super) fn begin(plan: &[Planned], state_dir: &StateDir, call_id: &str) -> io::Result<Self> {
        let (path, file) = state_dir.create_file(StateDir::UNFINISHED, &random_id())?;
        let mut record = Self { path, file };
        // On a file system without locks no reader gets one either, so none mistakes this record.
        let _ = record.file.lock();
        let header = json!({ "version": VERSION, "call_id": call_id, "plan": plan });
        record.file.write_all(format!("{header}\n").as_bytes())?;
        Ok(record)
    }

    /// The line matters only after a kill, so failing to write it does not stop the change.
    pub(super) fn add(&mut self, checkpoint: &Checkpoint) {
        let _ = self.file.write_all(format!("{}\n", json!(checkpoint)).as_bytes());
    }
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
