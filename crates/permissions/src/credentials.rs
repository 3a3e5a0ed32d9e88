//! The folder of toolyard's own tokens, which no call may read or change.
//!
//! A deny rule would not do: with one in force, every path that cannot be worked out needs a person.

use std::path::{Path, PathBuf};

use toolyard_core::support::CREDENTIALS;
use toolyard_core::{Access, Extent};

use crate::Permissions;
use crate::pattern::real;
use crate::scope::{is_known, spellings};

/// Where the folder is in a home, and where links make that lead. It blocks.
pub(crate) fn folders_in(home: Option<&Path>) -> Vec<PathBuf> {
    let Some(folder) = home.map(|home| home.join(CREDENTIALS)) else { return Vec::new() };
    let mut folders = vec![real(&folder), folder];
    folders.dedup();
    folders
}

impl Permissions {
    pub(crate) fn is_a_credential(&self, path: &Path) -> bool {
        self.credentials.iter().any(|folder| is_within(path, folder))
    }

    /// Whether an access takes a whole tree that has the folder in it, and might open what is there.
    pub(crate) fn takes_in_credentials(&self, access: &Access) -> bool {
        let Some(tree) = access.path() else { return false };
        let spares_them =
            matches!(access, Access::Read(_)) && (tree.is_filtered() || tree.is_names_only());
        let holds_them = |root| self.credentials.iter().any(|folder| is_within(folder, root));
        tree.extent() == Extent::Tree
            && !spares_them
            && is_known(tree)
            && spellings(tree).any(holds_them)
    }

    /// It blocks.
    pub(crate) fn has_credentials(&self) -> bool {
        let is_in_use =
            |folder: &PathBuf| folder.read_dir().is_ok_and(|mut it| it.next().is_some());
        !self.is_elsewhere && self.credentials.iter().any(is_in_use)
    }
}

/// As `starts_with`, but a file system may ignore case. A search asks this of every file, so it
/// compares bytes.
fn is_within(path: &Path, folder: &Path) -> bool {
    let path = path.as_os_str().as_encoded_bytes();
    let folder = folder.as_os_str().as_encoded_bytes();
    let Some((start, rest)) = path.split_at_checked(folder.len()) else { return false };
    let is_separator = |byte: &u8| std::path::is_separator((*byte).into());
    let ends_at_a_name =
        rest.first().is_none_or(is_separator) || folder.last().is_some_and(is_separator);
    let is_same =
        |(a, b): (&u8, &u8)| a.eq_ignore_ascii_case(b) || is_separator(a) && is_separator(b);
    ends_at_a_name && start.iter().zip(folder).all(is_same)
}
