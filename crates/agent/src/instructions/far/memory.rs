//! What the host remembers of a workspace's folders, so that most turns need not ask.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use toolyard_core::Extension;

use super::service::Folder;
use crate::instructions::files::Place;
use crate::instructions::project::folders_down_to;
use crate::instructions::reader::PROJECT_FILES;

const MAX_BYTES: usize = 2 << 20;
/// About what a name takes in a table, beside its own bytes.
const BYTES_OF_A_PLACE: usize = 100;

#[derive(Default)]
pub(super) struct Remembered(pub(super) Mutex<Memory>);

impl Extension for Remembered {}

#[derive(Default)]
pub(super) struct Memory {
    pub(super) place: Option<Place>,
    /// Touched paths whose question got no answer.
    pub(super) unanswered: Vec<PathBuf>,
    pub(super) failures_in_a_row: u32,
    /// By folder, the names of its subfolders that have instructions.
    listed: HashMap<PathBuf, HashSet<String>>,
    bytes: usize,
}

impl Memory {
    pub(super) fn forget_folders(&mut self) {
        self.listed.clear();
        self.bytes = 0;
    }

    /// The folders come from the top down.
    pub(super) fn note(&mut self, folder: &Folder) {
        let has_something_to_say = folder.entries.as_ref().is_some_and(|all| !all.is_empty());
        if let Some((parent, name)) = parent_and_name(&folder.path)
            && let Some(names) = self.listed.get_mut(parent)
            && !has_something_to_say
        {
            names.remove(&name);
        }
        let Some(names) = &folder.with_files else { return };
        let mut bytes = BYTES_OF_A_PLACE + folder.path.as_os_str().len();
        for name in names {
            bytes += BYTES_OF_A_PLACE + name.len();
        }
        if self.bytes + bytes > MAX_BYTES {
            return self.forget_folders();
        }
        self.bytes += bytes;
        self.listed.insert(folder.path.clone(), names.iter().cloned().collect());
    }

    /// Whether a folder on the way to this path may have instructions that the model lacks.
    pub(super) fn may_have_news(
        &self,
        path: &Path,
        place: &Place,
        is_told: impl Fn(&Path) -> bool,
    ) -> bool {
        // A call may have just written it.
        let is_instructions = PROJECT_FILES.iter().any(|name| path.ends_with(name));
        for folder in folders_down_to(&place.root, path) {
            if place.cwd.starts_with(place.root.join(&folder)) || is_told(&folder) {
                continue;
            }
            let Some((parent, name)) = parent_and_name(&folder) else { continue };
            if is_instructions || self.listed.get(parent).is_none_or(|all| all.contains(&name)) {
                return true;
            }
        }
        false
    }
}

fn parent_and_name(folder: &Path) -> Option<(&Path, String)> {
    Some((folder.parent()?, folder.file_name()?.to_string_lossy().into_owned()))
}
