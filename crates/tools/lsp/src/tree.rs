//! Noticing which of a project's files have changed, whoever changed them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use toolyard_core::{Context, ToolError};

const MAX_ENTRIES: usize = 50_000;

/// With the protocol's numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Change {
    Created = 1,
    Changed = 2,
    Deleted = 3,
}

/// The time and size of each file that is neither ignored nor in a hidden folder.
#[derive(Debug, Default)]
pub(crate) struct Snapshot {
    files: BTreeMap<PathBuf, (Option<SystemTime>, u64)>,
    pub(crate) is_partial: bool,
}

impl Snapshot {
    /// Blocks on the file system.
    pub(crate) fn take(root: &Path, cx: &Context) -> Result<Self, ToolError> {
        let mut walk = ignore::WalkBuilder::new(root);
        // Only with `require_git` do ignore rules end at the top of a checkout. A worktree is
        // often in a folder that the checkout around it ignores.
        walk.require_git(crate::checkout::top_of(root).is_some());
        walk.git_global(false).sort_by_file_name(Ord::cmp);
        let mut entries = walk.build().flatten();
        let mut files = BTreeMap::new();
        for entry in entries.by_ref().take(MAX_ENTRIES) {
            if cx.cancellation().is_cancelled() {
                return Err(ToolError::cancelled());
            }
            if let Some(found) = entry.metadata().ok().filter(std::fs::Metadata::is_file) {
                files.insert(entry.into_path(), (found.modified().ok(), found.len()));
            }
        }
        Ok(Self { files, is_partial: entries.next().is_some() })
    }

    pub(crate) fn changes_since(&self, earlier: &Self) -> Vec<(PathBuf, Change)> {
        let present = self.files.iter().filter_map(|(path, now)| match earlier.files.get(path) {
            None => Some((path.clone(), Change::Created)),
            Some(then) => (then != now).then(|| (path.clone(), Change::Changed)),
        });
        // A file may also have dropped out because it is ignored now, or beyond the limit.
        let gone = |path: &&PathBuf| !self.files.contains_key(*path) && !path.exists();
        let deleted = earlier.files.keys().filter(gone).map(|path| (path.clone(), Change::Deleted));
        present.chain(deleted).collect()
    }
}
