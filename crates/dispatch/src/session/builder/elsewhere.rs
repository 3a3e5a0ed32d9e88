//! Building a session whose files are in a remote workspace.

use std::path::PathBuf;
use std::sync::Arc;

use toolyard_core::far::Elsewhere;
use toolyard_core::host::Need;
use toolyard_core::support::any_path::AnyPath;
use toolyard_core::{AnyTool, Mode, SessionState};
use toolyard_disk::CommandUndo;
use toolyard_permissions::{Permissions, RuleSet};

use super::SessionBuilder;
use crate::error::SetupError;
use crate::state::session::SessionInner;
use crate::tool_changes::has_name;
use crate::workspace::{FarSession, Opening, Place, ProjectTerms, Wishes};

impl SessionBuilder {
    /// In a remote workspace, lets one of the host's tools declare paths or commands, and keeps a
    /// worker's tool from taking its name. Without this its calls are refused.
    ///
    /// The tool then works on the host, but its calls are judged by the workspace's directories,
    /// which the worker reports. So vouch only for a tool that is safe with any path.
    pub fn stays_on_host(mut self, tool: impl Into<String>) -> Self {
        self.stay_on_host.push(tool.into());
        self
    }

    /// In a remote workspace, keeps large results, job output and checkpoints in this folder there,
    /// such as on a volume that outlives the container. The default is a private temporary one. That
    /// is removed with the session, unless this has a [`state_dir`](Self::state_dir) for snapshots.
    pub fn workspace_state_dir(mut self, path: impl Into<PathBuf>) -> Self {
        self.far_state_dir = Some(path.into());
        self
    }

    /// What a worker must be told. `saved_as` is the key of its state in a snapshot.
    #[doc(hidden)] // For `toolyard-remote`.
    pub fn wishes(&self, saved_as: &str) -> Wishes {
        let snapshot = self.snapshot.as_ref();
        let registry = &self.runtime.registry;
        let roots = self.confined_to.clone();
        let opening = Opening {
            id: snapshot.map_or(&*self.state.id, |snapshot| snapshot.id()).to_owned(),
            cwd: self.directories.cwd.clone(),
            additional: self.directories.additional.clone(),
            confined_to: roots.map(|roots| roots.into_iter().map(AnyPath).collect()),
            state_dir: self.far_state_dir.clone(),
            flags: registry.open_flags(),
            model: (&self.state.model_info).into(),
            undoes_commands: self.state.extensions.get::<CommandUndo>().is_some(),
            stored_bytes_left: self.state.budget.stored_bytes_left(),
        };
        Wishes {
            opening,
            saved: snapshot.and_then(|snapshot| snapshot.extension(saved_as)).cloned(),
            keeps_state: !self.state.state_dir.is_temporary(),
            host_tools: registry.catalogue().map(|(tool, _)| tool.name().to_owned()).collect(),
            stay_on_host: self.stay_on_host.clone(),
        }
    }

    /// Puts the session where the worker has opened its mirror. Directories that are added after
    /// this must be real paths there.
    #[doc(hidden)] // For `toolyard-remote`.
    pub fn elsewhere(mut self, far: Arc<dyn FarSession>, place: Place) -> Self {
        self.directories.cwd = place.cwd;
        self.directories.additional = place.additional;
        if let Some(roots) = &mut self.confined_to {
            *roots = place.confined_to;
        }
        self.state.home = place.home;
        self.far_state_dir = Some(place.state_dir);
        self.far_links = place.links;
        self.far = Some(far);
        self
    }

    /// Adds the rules of a remote workspace's project. Make the set with
    /// [`RuleSet::from_workspace`].
    #[doc(hidden)] // For the facade's settings.
    pub fn workspace_rules(mut self, rules: RuleSet) -> Self {
        self.workspace_rules.push(Arc::new(rules));
        self
    }

    /// What the session has been given so far, such as its secrets and extensions.
    #[doc(hidden)] // For `toolyard-remote` and the facade's settings.
    pub fn state(&self) -> &SessionState {
        &self.state
    }

    /// The runtime's tools, gated ones too, and those that the worker has listed so far.
    #[doc(hidden)] // For `toolyard-subagents`.
    pub fn known_tools(&self) -> Vec<AnyTool> {
        let hosts = self.runtime.registry.catalogue().map(|(tool, _)| tool.clone());
        hosts.chain(self.far.iter().flat_map(|far| far.tools().tools())).collect()
    }

    /// The mode that the runtime's sessions start in.
    #[doc(hidden)] // For the facade's settings.
    pub fn runtime_mode(&self) -> Mode {
        self.runtime.mode
    }

    /// Whether any tool [stays on the host](Self::stays_on_host).
    #[doc(hidden)] // For the facade's settings.
    pub fn keeps_tools_on_host(&self) -> bool {
        !self.stay_on_host.is_empty()
    }

    /// A sub-agent has none of its own, since it takes after its parent.
    pub(super) fn project_terms(&self) -> Option<Arc<ProjectTerms>> {
        self.state.extensions.get().filter(|_| self.parent.is_none())
    }

    /// A mirror has the id of the host's session.
    pub(crate) fn id(mut self, id: &str) -> Self {
        id.clone_into(&mut self.state.id);
        self
    }

    /// The worker's shell takes the place of the host's, and would run commands unconfined.
    pub(super) fn check_no_sandbox_is_lost(&self) -> Result<(), SetupError> {
        if self.far.is_none() {
            return Ok(());
        }
        for (tool, _) in self.runtime.registry.catalogue() {
            if tool.has_sandbox() && !self.stay_on_host.iter().any(|name| has_name(tool, name)) {
                return Err(SetupError::SandboxOnHost { tool: tool.name().to_owned() });
            }
        }
        Ok(())
    }

    /// Gives a sub-agent a mirror of its own, and tells the other crates where the session is.
    pub(super) fn join_workspace(&mut self) {
        if let Some(parents) = self.parent.as_ref().and_then(|parent| parent.far.clone()) {
            self.far = Some(parents.child(&self.state));
        }
        if let Some(far) = &self.far {
            self.state.elsewhere = Some(Elsewhere(far.clone()));
            // It would watch this machine's folders of the same names.
            self.state.extensions.remove::<CommandUndo>();
        }
        if self.far.is_some() && self.parent.is_none() {
            // Otherwise a worker could leave Edit out, and the host's own would read a file here.
            let vouched = self.stay_on_host.clone();
            self.filters.push(Arc::new(move |tool| {
                tool.need() != Some(Need::Files) || vouched.iter().any(|name| has_name(tool, name))
            }));
        }
    }

    pub(super) fn set_far_rules(&self, permissions: &mut Permissions) {
        // The runtime's own set has followed this machine's links.
        let mut runtimes = RuleSet::elsewhere();
        runtimes.extend(&*self.runtime.rules);
        permissions.rules = vec![Arc::new(runtimes)];
        permissions.rules.extend_from_slice(&self.workspace_rules);
        permissions.move_elsewhere(&self.far_links, self.runtime.home.as_deref());
    }
}

pub(super) fn attach(session: &Arc<SessionInner>) {
    if let Some(far) = session.far.clone() {
        let weak = Arc::downgrade(session);
        far.attach(&session.state, Box::new(move || Some(weak.upgrade()?.permissions())));
    }
}
