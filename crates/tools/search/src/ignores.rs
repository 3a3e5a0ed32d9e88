//! Which ignore files apply to a walk.

use std::ffi::OsStr;
use std::path::Path;

use ignore::WalkBuilder;

use crate::root::Root;

const VERSION_CONTROL: [&str; 6] = [".git", ".svn", ".hg", ".bzr", ".jj", ".sl"];
pub(crate) const IGNORE_FILES: [&str; 3] = [".gitignore", ".ignore", RIPGREP_IGNORE];
const RIPGREP_IGNORE: &str = ".rgignore";
/// A name that only a rule against everything in a folder would match.
const ANY_NAME: &str = "0nameless0";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ignores {
    Off,
    /// The ignore files in and above the tree.
    Local,
    /// Those, and the user's global git excludes.
    LocalAndGlobal,
}

impl Ignores {
    /// `home` is the session's. The process's own home is read only if the host has named it.
    pub(crate) fn choose(enabled: bool, root: &Root, home: Option<&Path>) -> Self {
        let real = |home: &Path| home.canonicalize().ok();
        let own_home = std::env::home_dir().as_deref().and_then(real);
        let is_own = own_home.is_some() && home.and_then(real) == own_home;
        let ignores = if is_own { Self::LocalAndGlobal } else { Self::Local };
        if !enabled || root.path.ancestors().any(has_endless_ignore_file) || ignores.cover(root) {
            return Self::Off;
        }
        ignores
    }

    pub(crate) fn walker(self, start: &Path, cwd: &Path) -> WalkBuilder {
        let mut walker = WalkBuilder::new(start);
        walker.standard_filters(self != Self::Off).hidden(false).current_dir(cwd);
        walker.git_global(self == Self::LocalAndGlobal);
        if self != Self::Off {
            walker.add_custom_ignore_filename(RIPGREP_IGNORE);
        }
        walker
    }

    /// Whether the model has named a folder that is ignored, or whose whole content is.
    fn cover(self, root: &Root) -> bool {
        let is_top = |folder: &&Path| {
            *folder == root.cwd || folder.join(".git").exists() || folder.join(".jj").exists()
        };
        let top = root.path.ancestors().find(is_top).filter(|top| *top != root.path);
        let Some((top, Ok(beneath))) = top.map(|top| (top, root.path.strip_prefix(top))) else {
            return false;
        };
        let mut matchers = self.walker(top, &root.cwd).build_matchers();
        matchers.iter_mut().any(|rules| rules.matched(beneath.join(ANY_NAME), false).is_ignore())
    }
}

pub(crate) fn is_version_control(name: &OsStr) -> bool {
    VERSION_CONTROL.iter().any(|folder| name == *folder)
}

/// An ignore file that is a pipe or a device would be read for ever.
pub(crate) fn has_endless_ignore_file(folder: &Path) -> bool {
    let mut found = IGNORE_FILES.iter().flat_map(|name| folder.join(name).metadata());
    found.any(|file| !file.is_file() && !file.is_dir())
}
