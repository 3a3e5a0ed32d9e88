//! Files that confined commands know by one name, and that are stored under another.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::support::lock;
use crate::{ChildKind, Extension, Inherit, SessionState};

/// The sandbox links the entries of the real `/tmp` to this place, which exists only inside it.
const OUTER_TMP: &str = "/dev/outer-tmp";
const MOST_ID_CHARS: usize = 32;

/// Finds the files that only a conversation's confined commands see.
#[derive(Debug, Default)]
#[doc(hidden)] // For `toolyard-shell` and `toolyard-dispatch`.
pub struct PrivateFiles {
    /// Folders of the user's, each with the folder that holds what commands have added to it.
    layers: Mutex<Vec<(PathBuf, PathBuf)>>,
}

impl Extension for PrivateFiles {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

impl PrivateFiles {
    /// The name of the folder in the session's state that commands see as `/tmp`. It has the
    /// conversation's id in it, since a host may give several conversations one state folder.
    pub fn tmp_folder(session: &SessionState) -> String {
        let id = session.id.chars().filter(char::is_ascii_alphanumeric).take(MOST_ID_CHARS);
        "tmp-".chars().chain(id).collect()
    }

    /// Notes folders that commands see with additions of their own, and where those are stored.
    pub fn add_layers(&self, layers: Vec<(PathBuf, PathBuf)>) {
        lock(&self.layers).extend(layers);
    }

    /// Where a real path is stored, if it is a command's private one. Blocks on the file system.
    pub(crate) fn stored(&self, path: &Path, session: &SessionState) -> Option<PathBuf> {
        let tmp = session.state_dir.path().join(Self::tmp_folder(session));
        if let Ok(in_tmp) = path.strip_prefix("/tmp")
            && in_tmp.iter().next().is_some_and(|name| is_a_commands_own(&tmp.join(name)))
        {
            return Some(tmp.join(in_tmp));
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
