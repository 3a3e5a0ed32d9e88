//! Building a session.

mod elsewhere;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use toolyard_core::support::normalize;
use toolyard_core::{
    Answer, AnyTool, BoxError, Budget, ChildKind, Context, Directories, EnvPolicy, Extension, Mode,
    Model, ModelInfo, PermissionRequest, Prompter, SessionState, StateDir, ToolSource, Verdict,
    async_trait,
};
use toolyard_disk::{CommandUndo, Lineage};
use toolyard_hooks::Hooks;
use toolyard_permissions::{Origin, Permissions, RuleSet, Source};
use toolyard_registry::Pool;

use super::{Owner, Session};
use crate::call::checked::call_of;
use crate::call::state::Call;
use crate::config::{RuntimeConfig, misspelt_names};
use crate::error::{SetupError, real_directory};
use crate::events::EventSink;
use crate::snapshot::Snapshot;
use crate::state::controls::Controls;
use crate::state::course::Course;
use crate::state::session::{SessionInner, ToolFilter, keeps};
use crate::state::slots::Slots;
use crate::workspace::FarSession;

/// Builds a [`Session`], for a conversation or for a sub-agent.
#[must_use]
pub struct SessionBuilder {
    runtime: Arc<RuntimeConfig>,
    parent: Option<Arc<SessionInner>>,
    started_by: Lineage,
    state: SessionState,
    directories: Directories,
    confined_to: Option<Vec<PathBuf>>,
    stay_confined: Vec<String>,
    mode: Option<Mode>,
    ignores_saved_mode: bool,
    read_only: bool,
    rules: Vec<(Verdict, String)>,
    hooks: Hooks,
    filters: Vec<ToolFilter>,
    own_filters: Vec<ToolFilter>,
    sources: Vec<Arc<dyn ToolSource>>,
    prompter: Option<Arc<dyn Prompter>>,
    events: Option<EventSink>,
    snapshot: Option<Snapshot>,
    /// Set for a session in a remote workspace, whose directories are real paths there.
    far: Option<Arc<dyn FarSession>>,
    /// The state folder that the session's tools use, if that is in the workspace.
    far_state_dir: Option<PathBuf>,
    far_links: Vec<(String, String)>,
    workspace_rules: Vec<Arc<RuleSet>>,
    stay_on_host: Vec<String>,
}

impl Session {
    /// Starts a sub-agent's session. It has a scheduler of its own, and ends no later than this
    /// one. Its decisions are the stricter of its own and this session's; it shares the budget,
    /// hooks and prompter, and cannot suspend.
    pub fn child(&self, name: impl Into<String>, kind: ChildKind) -> SessionBuilder {
        SessionBuilder::child(self.inner.clone(), name.into(), kind)
    }
}

impl SessionBuilder {
    pub(crate) fn new(runtime: Arc<RuntimeConfig>, cwd: PathBuf) -> Self {
        let mut state = SessionState::default();
        state.home.clone_from(&runtime.home);
        state.secrets = runtime.secrets.copy();
        state.env_policy = runtime.env_policy.clone();
        state.overlay_env(&runtime.env_overlay);
        state.model_info = runtime.model.as_ref().map(|model| model.info()).unwrap_or_default();
        state.model = runtime.model.clone();
        for add in &runtime.extensions {
            add(&state.extensions);
        }
        Self::with_state(runtime, state, Directories::new(cwd))
    }

    fn child(parent: Arc<SessionInner>, name: String, kind: ChildKind) -> Self {
        let state = parent.state.child(name, kind);
        let directories = Directories::clone(&parent.directories());
        Self {
            hooks: parent.hooks.inherited(),
            filters: parent.filters[..parent.inheritable_filters].to_vec(),
            prompter: parent.prompter(),
            events: parent.events.clone(),
            parent: Some(parent.clone()),
            stay_on_host: parent.stay_on_host.clone(),
            ..Self::with_state(parent.runtime.clone(), state, directories)
        }
    }

    fn with_state(
        runtime: Arc<RuntimeConfig>,
        state: SessionState,
        directories: Directories,
    ) -> Self {
        Self {
            hooks: runtime.hooks.clone(),
            runtime,
            parent: None,
            started_by: Lineage::default(),
            state,
            directories,
            confined_to: None,
            stay_confined: Vec::new(),
            mode: None,
            ignores_saved_mode: false,
            read_only: false,
            rules: Vec::new(),
            filters: Vec::new(),
            own_filters: Vec::new(),
            sources: Vec::new(),
            prompter: None,
            events: None,
            snapshot: None,
            far: None,
            far_state_dir: None,
            far_links: Vec::new(),
            workspace_rules: Vec::new(),
            stay_on_host: Vec::new(),
        }
    }

    /// Names the call that starts this sub-agent. The sub-agent's changes to files then count as that
    /// call's too.
    pub fn started_by(mut self, cx: &Context) -> Self {
        self.started_by = call_of(cx).map(Call::lineage).unwrap_or_default();
        self
    }

    /// Sets who is asked for approval. Without a prompter, a call that needs it is refused.
    pub fn prompter(mut self, prompter: impl Prompter + 'static) -> Self {
        self.prompter = Some(Arc::new(prompter));
        self
    }

    /// Suspends the turn whenever a call needs approval, in place of a prompter. The host answers
    /// later, through [`Session::resume`].
    pub fn defer_approvals(self) -> Self {
        self.prompter(Later)
    }

    /// Sends the events of all turns here.
    pub fn events(mut self, sink: EventSink) -> Self {
        self.events = Some(sink);
        self
    }

    /// Sets the mode, in place of the runtime's, the snapshot's or the parent's.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.mode = Some(mode);
        self
    }

    /// Denies every change, in every mode.
    pub fn read_only(mut self) -> Self {
        self.read_only = true;
        self
    }

    /// Adds an allow rule.
    pub fn allow(self, rule: &str) -> Self {
        self.rule(Verdict::Allow, rule)
    }

    /// Adds an ask rule.
    pub fn ask(self, rule: &str) -> Self {
        self.rule(Verdict::Ask, rule)
    }

    /// Adds a deny rule.
    pub fn deny(self, rule: &str) -> Self {
        self.rule(Verdict::Deny, rule)
    }

    fn rule(mut self, verdict: Verdict, rule: &str) -> Self {
        self.rules.push((verdict, rule.to_owned()));
        self
    }

    /// Adds hooks to the runtime's.
    pub fn hooks(mut self, hooks: &Hooks) -> Self {
        self.hooks.extend(hooks);
        self
    }

    /// Sets the primary working directory, as for a sub-agent in a worktree.
    pub fn cwd(mut self, directory: impl Into<PathBuf>) -> Self {
        self.directories.cwd = directory.into();
        self
    }

    /// Adds a working directory.
    pub fn add_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.directories.additional.push(directory.into());
        self
    }

    /// Denies everything outside these folders in every mode. Commands then run only in a sandbox
    /// that can read just them and the system's programs, and a tool that does not say what it
    /// touches only if it [stays confined](Self::stays_confined).
    pub fn confine_to<P: Into<PathBuf>>(mut self, roots: impl IntoIterator<Item = P>) -> Self {
        self.confined_to = Some(roots.into_iter().map(Into::into).collect());
        self
    }

    /// Vouches that a tool, or all those of `mcp__server`, touches nothing outside the roots though
    /// it does not say so. Its calls still need permission.
    pub fn stays_confined(mut self, tool: impl Into<String>) -> Self {
        self.stay_confined.push(tool.into());
        self
    }

    /// Keeps only the tools for which `keep` is true, here and in sub-agents.
    pub fn filter_tools(mut self, keep: impl Fn(&AnyTool) -> bool + Send + Sync + 'static) -> Self {
        self.filters.push(Arc::new(keep));
        self
    }

    /// Keeps only the tools for which `keep` is true, here but not in sub-agents.
    pub fn filter_own_tools(
        mut self,
        keep: impl Fn(&AnyTool) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.own_filters.push(Arc::new(keep));
        self
    }

    /// Adds tools for this session alone. [`Session::shutdown`] shuts their source down.
    pub fn source(mut self, source: Arc<dyn ToolSource>) -> Self {
        self.sources.push(self.runtime.tool_changes.apply_to_source(source));
        self
    }

    /// Sets the model that tools call, and whose abilities shape results.
    pub fn model(mut self, model: Arc<dyn Model>) -> Self {
        self.state.model_info = model.info();
        self.state.model = Some(model);
        self
    }

    /// Describes the model that reads the results, for a host that calls it by itself.
    pub fn model_info(mut self, info: ModelInfo) -> Self {
        self.state.model_info = info;
        self
    }

    /// Sets what the conversation may spend. A sub-agent always spends its root's instead.
    pub fn budget(mut self, budget: Budget) -> Self {
        if self.parent.is_none() {
            self.state.budget = budget;
        }
        self
    }

    /// Keeps large results, job output and checkpoints in this folder. The default is a private
    /// temporary one that is removed with the session, so name one if you take snapshots.
    pub fn state_dir(mut self, path: impl Into<PathBuf>) -> Self {
        self.state.state_dir = StateDir::at(path);
        self
    }

    /// Masks a value in everything that this conversation shows or stores.
    pub fn secret(self, secret: &str) -> Self {
        self.state.secrets.add(secret);
        self
    }

    /// Sets which environment variables child processes get, in place of the runtime's policy.
    pub fn env_policy(mut self, policy: EnvPolicy) -> Self {
        self.state.env_policy = policy;
        self
    }

    /// Gives the session a value that its tools look for.
    pub fn extension(self, value: impl Extension) -> Self {
        self.state.extensions.insert(value);
        self
    }

    /// Goes on from a snapshot. The model is told about jobs that were lost. A snapshot does not hold
    /// what the first builder was given, such as confinement and a budget, so give those again.
    pub fn restore(mut self, snapshot: Snapshot) -> Self {
        self.snapshot = Some(snapshot);
        self
    }

    /// Starts in the mode that a new session would have, whatever the snapshot's was.
    #[doc(hidden)] // For the binary, whose `--permission-mode` must not outlast its command line.
    pub fn ignore_saved_mode(mut self) -> Self {
        self.ignores_saved_mode = true;
        self
    }

    /// Builds the session. Looks its directories up on the file system.
    ///
    /// # Errors
    ///
    /// If a directory does not exist, a rule is malformed, the mode is disabled, or the snapshot
    /// cannot be restored.
    pub fn build(mut self) -> Result<Session, SetupError> {
        if let Some(snapshot) = &mut self.snapshot {
            let mode = snapshot.restore_state(&mut self.state);
            // Policy may have disabled the saved mode since.
            let saved = self.runtime.starting_mode(&self.state, mode).ok();
            self.mode = self.mode.or(saved.filter(|_| !self.ignores_saved_mode));
        }
        let terms = self.project_terms();
        if let Some(terms) = &terms {
            self.mode = self.mode.or(terms.mode).or(Some(self.runtime.mode));
            self.directories.additional.extend_from_slice(&terms.directories);
        }
        if let Some(mode) = self.mode {
            self.mode = Some(self.runtime.starting_mode(&self.state, mode)?);
        }
        if let Some(file) = &self.runtime.audit_file
            && let Some(commands) = self.state.extensions.get::<CommandUndo>()
        {
            commands.leave_out(file);
        }
        self.check_no_sandbox_is_lost()?;
        self.join_workspace();
        self.state.interactive = self.prompter.is_some();
        let inheritable_filters = self.filters.len();
        self.filters.append(&mut self.own_filters);
        let (rules, mut warnings) = self.compile_rules()?;
        warnings.extend(terms.iter().flat_map(|terms| terms.warnings.clone()));
        let controls = Controls::new(self.permissions(rules)?, self.mode);
        let parent = self.parent.as_ref();
        let permissions = controls.with_parent(parent.map(|parent| parent.permissions()));
        self.state.jobs.set_directory(&permissions.directories.cwd);
        let inner = Arc::new(SessionInner {
            pool: self.pool(&permissions),
            slots: Slots::new(self.runtime.limits.concurrency),
            prompting: parent.map(|parent| parent.prompting.clone()).unwrap_or_default(),
            runtime: self.runtime,
            state: Arc::new(self.state),
            parent: self.parent,
            started_by: self.started_by,
            hooks: self.hooks,
            course: Course { is_restored: self.snapshot.is_some(), ..Course::default() },
            events: self.events,
            running_turns: Mutex::default(),
            prompter: Mutex::new(self.prompter),
            controls: Mutex::new(controls),
            filters: self.filters,
            inheritable_filters,
            latest_exchange: Mutex::default(),
            later_words: Mutex::default(),
            owns_sources: !self.sources.is_empty(),
            pool_is_stale: AtomicBool::new(false),
            warnings,
            far: self.far,
            stay_on_host: self.stay_on_host,
        });
        inner.filter_stand_ins();
        elsewhere::attach(&inner);
        let session = Session { inner: inner.clone(), _owner: Some(Arc::new(Owner(inner))) };
        if let Some(snapshot) = self.snapshot {
            snapshot.restore_into(&session.inner)?;
        }
        Ok(session)
    }

    fn compile_rules(&self) -> Result<(RuleSet, Vec<String>), SetupError> {
        let mut rules = if self.far.is_some() { RuleSet::elsewhere() } else { RuleSet::default() };
        let mut warnings = Vec::new();
        for (verdict, rule) in &self.rules {
            if let Some(warning) = rules.add(*verdict, rule, &Origin::new(Source::Host))? {
                warnings.push(warning);
            }
        }
        for rules in self.workspace_rules.iter().map(Arc::as_ref).chain([&rules]) {
            warnings.extend(misspelt_names(rules, &self.runtime.registry));
        }
        for warning in &warnings {
            tracing::warn!("{warning}");
        }
        Ok((rules, warnings))
    }

    fn permissions(&self, rules: RuleSet) -> Result<Permissions, SetupError> {
        let mut directories = Directories::new(self.real_directory(&self.directories.cwd)?);
        directories.additional = self.real_directories(&self.directories.additional)?;
        let mut permissions = match &self.parent {
            Some(parent) => {
                let mut inherited = Permissions::clone(&parent.permissions());
                // The parent's rules are added for each decision, since they can change.
                inherited.rules.clear();
                inherited.parent = None;
                inherited
            }
            None => {
                let mut fresh = Permissions::new(directories.clone());
                if self.far.is_some() {
                    self.set_far_rules(&mut fresh);
                } else {
                    directories.additional.extend_from_slice(&self.runtime.directories);
                    fresh.rules = vec![self.runtime.rules.clone()];
                }
                fresh.mode = self.mode.unwrap_or(self.runtime.mode);
                fresh.home.clone_from(&self.state.home);
                fresh.trusts_project =
                    self.project_terms().map_or(self.runtime.trusts_project, |it| it.is_trusted);
                fresh.only_managed_allow_rules = self.runtime.only_managed_rules;
                fresh
            }
        };
        permissions.directories = Arc::new(directories);
        permissions.read_only |= self.read_only;
        // A remote sub-agent keeps its parent's.
        let state_dir = match &self.far {
            Some(_) => self.far_state_dir.as_deref(),
            None => Some(self.state.state_dir.path()),
        };
        if let Some(state_dir) = state_dir {
            let tmp = toolyard_core::PrivateFiles::tmp_folder(&self.state);
            let readable = [StateDir::RESULTS, StateDir::JOBS, StateDir::COMMANDS_TMPDIR, &tmp];
            permissions.freely_readable = readable.map(|name| state_dir.join(name)).into();
        }
        if let Some(roots) = &self.confined_to {
            permissions.confined_to = Some(self.real_directories(roots)?);
        }
        if !rules.is_empty() {
            permissions.rules.push(Arc::new(rules));
        }
        permissions.stay_confined.extend_from_slice(&self.stay_confined);
        permissions.follow_links();
        Ok(permissions)
    }

    fn pool(&self, permissions: &Permissions) -> Pool {
        let is_fork = self.state.agent.as_ref().is_some_and(|agent| agent.kind == ChildKind::Fork);
        let keep = |tool: &AnyTool| keeps(tool, permissions, &self.filters);
        let mut registry = match &self.parent {
            Some(parent) if is_fork && self.sources.is_empty() => {
                let pool = parent.pool.fork(&self.state);
                // A fork must send its parent's definitions. Calls to a tool that it lacks are refused.
                if self.filters.len() > parent.inheritable_filters || !self.rules.is_empty() {
                    pool.refresh(&self.state, &keep, true);
                }
                return pool;
            }
            Some(parent) => parent.pool.registry().clone(),
            None => self.runtime.registry.clone(),
        };
        if let Some(far) = self.far.as_ref().filter(|_| self.parent.is_none()) {
            let mut derived = registry.derive();
            derived.set_workspace(self.runtime.tool_changes.apply_to_source(far.tools()));
            registry = Arc::new(derived);
        }
        if !self.sources.is_empty() {
            let mut derived = registry.derive();
            for source in &self.sources {
                derived.add_source(source.clone());
            }
            registry = Arc::new(derived);
        }
        Pool::new(registry, &self.state, &keep)
    }

    fn real_directory(&self, path: &Path) -> Result<PathBuf, SetupError> {
        if self.far.is_some() { Ok(normalize(path)) } else { real_directory(path) }
    }

    fn real_directories(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>, SetupError> {
        paths.iter().map(|path| self.real_directory(path)).collect()
    }
}

/// The prompter of a session whose approvals are all given later.
struct Later;

#[async_trait]
impl Prompter for Later {
    async fn ask(&self, _: PermissionRequest) -> Result<Answer, BoxError> {
        Ok(Answer::Defer)
    }
}

impl std::fmt::Debug for SessionBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("SessionBuilder");
        fields.field("directories", &self.directories).finish_non_exhaustive()
    }
}
