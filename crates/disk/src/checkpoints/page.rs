//! A run of older changes, kept in a file of the state folder.

use std::path::PathBuf;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolyard_core::support::any_path;
use toolyard_core::{BoxError, StateDir, check_format_version};

use super::stored::{NotWritten, write_file};
use super::{Checkpoint, room};
use crate::error::{Error, Fault};

pub(super) const NAME_PREFIX: &str = "changes-to-";
const VERSION: u64 = 1;

/// The file never changes, so what happens to its changes' content is noted here.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Page {
    #[serde(with = "any_path")]
    file: PathBuf,
    pub(super) count: usize,
    pub(super) last_mark: u64,
    /// The room that its changes' old content takes on the disk.
    pub(super) room: u64,
    /// The changes before this mark have lost their content.
    kept_from: u64,
}

impl Page {
    pub(super) fn write(changes: &[Checkpoint], state_dir: &StateDir) -> Result<Self, NotWritten> {
        let last_mark = changes.last().map_or(0, |last| last.mark);
        let text = json!({ "version": VERSION, "changes": changes }).to_string();
        let name = format!("{NAME_PREFIX}{last_mark}");
        let file = write_file(state_dir, &name, &[text.as_bytes()])?;
        let room = room::taken_by(changes);
        Ok(Self { file, count: changes.len(), last_mark, room, kept_from: 0 })
    }

    pub(super) fn read(&self) -> Result<Vec<Checkpoint>, Error> {
        let read = || -> Result<Vec<Checkpoint>, BoxError> {
            let saved: Value = serde_json::from_slice(&fs::read(&self.file)?)?;
            check_format_version(&saved, VERSION)?;
            Ok(Vec::deserialize(&saved["changes"])?)
        };
        let mut changes = read().map_err(|cause| {
            let text = format!(
                "this list of older changes cannot be read ({cause}), so neither they nor any \
                 before them were undone."
            );
            Fault::from(io::Error::other(text)).at(&self.file)
        })?;
        for checkpoint in changes.iter_mut().filter(|it| it.mark < self.kept_from) {
            if let Some(stored) = checkpoint.change.stored_mut() {
                stored.size = None;
            }
        }
        Ok(changes)
    }

    /// Drops its oldest content until `wanted` bytes are free, or none is left. Returns how many are.
    pub(super) fn free(&mut self, wanted: u64) -> u64 {
        let mut changes = self.read().unwrap_or_default();
        let freed = room::free(&mut changes, wanted);
        let first_kept = changes.iter().find(|it| it.change.room() > 0);
        self.kept_from = first_kept.map_or(self.last_mark + 1, |it| it.mark);
        self.room = room::taken_by(&changes);
        freed
    }

    /// Removes its file and its changes' content. Returns the path of its last change, or failing
    /// that its own.
    pub(super) fn remove(self) -> PathBuf {
        let mut changes = self.read().unwrap_or_default();
        room::free(&mut changes, u64::MAX);
        let _ = fs::remove_file(&self.file);
        changes.pop().map_or(self.file, |last| last.path)
    }
}
