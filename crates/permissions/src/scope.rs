use std::path::Path;

use toolyard_core::{Access, Extent, PathAccess};

use crate::Permissions;

/// One session's permissions, applied to a call from it or from a descendant.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub(crate) permissions: &'a Permissions,
    /// Where the call is made. A child may be in a worktree that its parent has never entered.
    pub(crate) caller_cwd: &'a Path,
}

impl<'a> Scope<'a> {
    /// The copies of the project that relative rules bind in, each once.
    pub(crate) fn checkouts(self) -> [Option<&'a Path>; 3] {
        let cwd = &*self.permissions.directories.cwd;
        let project = &*self.permissions.project_dir;
        let differs = |a: &Path, b: &Path| a.as_os_str() != b.as_os_str();
        [
            Some(self.caller_cwd),
            differs(cwd, self.caller_cwd).then_some(cwd),
            (differs(project, cwd) && differs(project, self.caller_cwd)).then_some(project),
        ]
    }

    pub(crate) fn is_inside(self, path: &PathAccess) -> bool {
        let real = path.resolved();
        is_known(path)
            && (self.permissions.directories.contains(real) || real.starts_with(self.caller_cwd))
    }

    pub(crate) fn reads_freely(self, path: &Path) -> bool {
        self.permissions.freely_readable.iter().any(|folder| path.starts_with(folder))
    }

    /// Whether a confined session must keep away from this real path.
    pub(crate) fn is_out_of_bounds(self, path: &Path, only_reads: bool) -> bool {
        self.permissions.confined_to.as_ref().is_some_and(|roots| {
            !(roots.iter().any(|root| path.starts_with(root))
                || only_reads && self.reads_freely(path))
        })
    }
}

/// Whether it is known where a path leads. One that was never resolved counts as unknown.
pub(crate) fn is_known(path: &PathAccess) -> bool {
    let real = path.resolved();
    let mut names =
        real.as_os_str().as_encoded_bytes().split(|&byte| std::path::is_separator(byte.into()));
    path.extent() != Extent::Unknown && real.has_root() && !names.any(|name| name == b"..")
}

/// The path as typed and, if that differs, as resolved.
pub(crate) fn spellings(path: &PathAccess) -> impl Iterator<Item = &Path> {
    let typed = path.typed();
    let real = path.resolved();
    std::iter::once(typed).chain((typed.as_os_str() != real.as_os_str()).then_some(real))
}

/// Whether a path is read or changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum PathUse {
    Read,
    Change,
}

impl PathUse {
    pub(crate) fn of(access: &Access) -> Option<(Self, &PathAccess)> {
        let path = access.path()?;
        Some((if matches!(access, Access::Read(_)) { Self::Read } else { Self::Change }, path))
    }
}
