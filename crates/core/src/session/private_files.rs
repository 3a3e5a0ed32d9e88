//! Files that confined commands know by one name, and that are stored under another.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::support::lock;

/// The sandbox links the entries of the real `/tmp` to this place, which exists only inside it.
const OUTER_TMP: &str = "/dev/outer-tmp";

#[derive(Debug)]
pub(crate) struct PrivateFiles {
    /// What commands see as `/tmp`.
    tmp: PathBuf,
    /// Folders of the user's, each with the folder that holds what commands have added to it.
    layers: Mutex<Vec<(PathBuf, PathBuf)>>,
}

impl PrivateFiles {
    pub(crate) fn new(tmp: PathBuf) -> Self {
        Self { tmp, layers: Mutex::default() }
    }

    pub(crate) fn add_layers(&self, layers: Vec<(PathBuf, PathBuf)>) {
        lock(&self.layers).extend(layers);
    }

    /// Where a real path is stored, if it is a command's private one. Blocks on the file system.
    pub(crate) fn stored(&self, path: &Path) -> Option<PathBuf> {
        if let Ok(in_tmp) = path.strip_prefix("/tmp")
            && in_tmp.iter().next().is_some_and(|name| is_a_commands_own(&self.tmp.join(name)))
        {
            return Some(self.tmp.join(in_tmp));
        }
        let layers = lock(&self.layers);
        let mut added = layers
            .iter()
            .filter_map(|(seen, stored)| Some(stored.join(path.strip_prefix(seen).ok()?)));
        added.find(|stored| !path.exists() && (stored.is_file() || stored.is_dir()))
    }
}

/// The sandbox's own entries are links to the real `/tmp`, and mount points that nobody may open.
fn is_a_commands_own(entry: &Path) -> bool {
    let Ok(found) = entry.symlink_metadata() else { return false };
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&found) & 0o1777 == 0o1000 {
        return false;
    }
    !found.is_symlink() || entry.read_link().is_ok_and(|target| !target.starts_with(OUTER_TMP))
}
