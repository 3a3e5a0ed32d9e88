//! Where a session's project is, and what may be read for it. Everything here blocks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolyard_core::{Access, PathAccess, Policy, Verdict};
use toolyard_dispatch::Session;
use toolyard_dispatch::permissions::ToolName;

pub(super) struct Project {
    /// The repository's root, or the working directory if that is in no repository.
    pub(super) root: PathBuf,
    /// The root of the checkout where the session began, if it is now in a worktree inside that.
    pub(super) original: Option<PathBuf>,
    pub(super) cwd: PathBuf,
    pub(super) home: Option<PathBuf>,
    policy: Arc<dyn Policy>,
}

impl Project {
    pub(super) fn of(session: &Session) -> Self {
        let permissions = session.permissions();
        let cwd = permissions.directories.cwd.clone();
        let mut project = Self {
            root: cwd.clone(),
            original: None,
            cwd,
            home: session.state().home.clone(),
            policy: permissions.policy(ToolName::new("Read"), &[]),
        };
        project.root = project.root_above(&project.cwd);
        let first_root = project.root_above(&permissions.project_dir);
        if project.root != first_root && project.root.starts_with(&first_root) {
            project.original = Some(first_root);
        }
        project
    }

    /// The user's side of a remote session, which has their own files and no project. No path of
    /// the workspace's is in it.
    pub(super) fn of_user(session: &Session) -> Self {
        let mut permissions = session.permissions().for_host_tool();
        // The roots of a confined session are in the workspace, so nothing here is within them.
        let home = session.users_home().filter(|_| permissions.confined_to.is_none());
        permissions.home = home.map(Path::to_owned);
        Self {
            root: PathBuf::new(),
            original: None,
            cwd: PathBuf::new(),
            home: permissions.home.clone(),
            policy: permissions.policy(ToolName::new("Read"), &[]),
        }
    }

    fn root_above(&self, start: &Path) -> PathBuf {
        let root = toolyard_disk::repository_root(start, self.home.as_deref());
        root.filter(|root| self.is_within_confinement(root)).unwrap_or(start).to_owned()
    }

    /// Resolves a path, which starts in `folder` if it is relative.
    pub(super) fn locate(&self, folder: &Path, path: impl Into<PathBuf>) -> PathAccess {
        let mut located = PathAccess::file(path);
        located.resolve(folder, self.home.as_deref());
        located
    }

    pub(super) fn is_within_confinement(&self, real_path: &Path) -> bool {
        match self.policy.confined_to() {
            Some(roots) => roots.iter().any(|root| real_path.starts_with(root)),
            None => true,
        }
    }

    /// Nobody can be asked here, so an ask rule counts as a refusal.
    pub(super) fn rules_allow(&self, path: &PathAccess) -> bool {
        self.policy.check_vouched(&Access::Read(path.clone())) == Verdict::Allow
    }

    /// A path as the model is shown it. Those in the project are relative to its root, so that the
    /// text is the same in each of its worktrees.
    pub(super) fn name_of(&self, path: &Path) -> String {
        if let Ok(relative) = path.strip_prefix(&self.root) {
            return relative.display().to_string();
        }
        if let Some(original) = &self.original
            && let Ok(relative) = path.strip_prefix(original)
        {
            return relative.display().to_string();
        }
        path.display().to_string()
    }
}

/// The folders from `root` down to `path`, each relative to the root. There are none if the path is
/// outside it.
pub(super) fn folders_down_to(root: &Path, path: &Path) -> Vec<PathBuf> {
    let Ok(relative) = path.strip_prefix(root) else { return Vec::new() };
    let mut folders: Vec<_> = relative.ancestors().map(Path::to_owned).collect();
    folders.reverse();
    folders
}
