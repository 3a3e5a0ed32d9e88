//! The worker's side of a remote session: it prepares and runs the calls that its host decides on.

pub(crate) mod call;
mod hooks;
mod services;
mod tools;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolyard_core::support::lock;
use toolyard_core::{Budget, ChildKind, ModelInfo, PathAccess, SessionState};
use toolyard_permissions::{Permissions, PermissionsForm};

use self::tools::Tools;
use crate::error::SetupError;
use crate::runtime::Runtime;
use crate::session::Session;
use crate::workspace::{ModelForm, Opening, Place, ToolForm};

/// In a worker, the session that stands for one of the host's. Clones share it.
#[derive(Debug, Clone)]
pub struct Mirror {
    session: Session,
    tools: Arc<Tools>,
}

impl Mirror {
    /// Blocks on the file system.
    pub fn open(
        runtime: &Runtime,
        opening: &Opening,
        state_dir: &Path,
    ) -> Result<(Self, Place), SetupError> {
        let home = runtime.home();
        let mut builder = runtime.session_builder(Self::locate(&opening.cwd, home));
        for directory in &opening.additional {
            builder = builder.add_dir(Self::locate(directory, home));
        }
        if let Some(roots) = &opening.confined_to {
            builder = builder.confine_to(roots.iter().map(|root| Self::locate(&root.0, home)));
        }
        if let Some(bytes) = opening.stored_bytes_left {
            builder = builder.budget(Budget::new().with_stored_bytes(bytes));
        }
        let builder = builder.id(&opening.id).state_dir(state_dir);
        let session = builder.model_info(ModelInfo::from(&opening.model)).build()?;

        let permissions = session.permissions();
        let place = Place {
            cwd: permissions.directories.cwd.clone(),
            additional: permissions.directories.additional.clone(),
            confined_to: permissions.confined_to.clone().unwrap_or_default(),
            home: permissions.home.clone(),
            state_dir: session.state().state_dir.path().to_owned(),
            links: Permissions::top_level_links(),
        };
        let tools = Arc::new(Tools::new(runtime.registry(), &opening.flags));
        Ok((Self { session, tools }, place))
    }

    /// Where a folder that the host has named is. Blocks on the file system.
    pub fn locate(folder: &Path, home: Option<&Path>) -> PathBuf {
        let mut located = PathAccess::tree(folder);
        located.resolve(&std::env::current_dir().unwrap_or_default(), home);
        located.resolved().to_owned()
    }

    /// The mirror of a sub-agent, whose commands get the `pinned` variables. Blocks on the file
    /// system.
    pub fn child(
        &self,
        name: &str,
        kind: ChildKind,
        model: &ModelForm,
        pinned: &[(String, String)],
    ) -> Result<Self, SetupError> {
        let mut env = self.state().env_policy.clone();
        for (name, value) in pinned {
            env = env.pin(name, value);
        }
        let builder = self.session.child(name, kind).env_policy(env);
        let session = builder.model_info(model.into()).build()?;
        self.session.note_mirrored_agent(&session);
        Ok(Self { session, tools: self.tools.clone() })
    }

    /// The tools, at the first call and whenever they have changed since the last.
    pub fn tools_if_changed(&self) -> Option<Vec<ToolForm>> {
        self.tools.list_if_changed(self.session.root().state())
    }

    /// The session.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// What its calls share.
    pub fn state(&self) -> &Arc<SessionState> {
        self.session.state()
    }

    /// Takes the host's rules, mode and directories in place of its own. Blocks on the file system.
    pub fn set_permissions(&self, form: PermissionsForm) -> Result<(), SetupError> {
        let inner = self.session.inner();
        let permissions = form.compile(&inner.runtime.rules)?;
        let cwd = permissions.directories.cwd.clone();
        let has_moved = cwd != inner.directories().cwd;
        lock(&inner.controls).replace_with(permissions);
        if has_moved {
            inner.state.moved_to(&cwd);
        }
        Ok(())
    }
}
