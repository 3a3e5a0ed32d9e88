pub(crate) mod budget;
pub(crate) mod environment;
pub(crate) mod extensions;
pub(crate) mod inbox;
pub(crate) mod jobs;
pub(crate) mod private_files;
pub(crate) mod secrets;
pub(crate) mod state_dir;
pub(crate) mod turn_values;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::far::Elsewhere;
use crate::support::{lock, random_id};
use crate::{
    Budget, Cancellation, ChildKind, EnvPolicy, Extensions, Inbox, Jobs, Model, ModelInfo, Secrets,
    StateDir,
};

/// What all calls of one conversation share. A tool gets it from
/// [`Context::session`](crate::Context::session).
#[non_exhaustive]
pub struct SessionState {
    /// The conversation's id. Sub-agents share it.
    pub id: String,
    /// Which sub-agent this is; `None` at the root.
    pub agent: Option<AgentLabel>,
    /// What `~` stands for.
    pub home: Option<PathBuf>,
    /// Whether there is a person to ask.
    pub interactive: bool,
    /// The model that tools may call.
    pub model: Option<Arc<dyn Model>>,
    /// The name and abilities of the model that reads the results.
    pub model_info: ModelInfo,
    /// Each tool family's state.
    pub extensions: Extensions,
    /// Notices that wait for the model.
    pub inbox: Inbox,
    /// Work that outlives a call.
    pub jobs: Jobs,
    /// What the conversation may spend. Sub-agents share it.
    pub budget: Budget,
    /// Values that must not be shown or stored.
    pub secrets: Secrets,
    /// Which variables child processes get.
    pub env_policy: EnvPolicy,
    /// What settings and hooks have laid over `env_policy`. Sub-agents share it.
    env_overlay: Arc<Mutex<EnvPolicy>>,
    /// The private folder. Sub-agents share it.
    pub state_dir: StateDir,
    /// Signalled when the session ends. Signalling it stops the session's turns and jobs for good.
    pub ended: Cancellation,
    /// Set if the session's files are in a remote workspace. Its `home` is then that machine's.
    #[doc(hidden)] // For toolyard's own crates.
    pub elsewhere: Option<Elsewhere>,
}

/// Names a sub-agent in prompts, hooks and logs.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct AgentLabel {
    /// Unique to this agent.
    pub id: String,
    /// Its type or name, such as `Explore`.
    pub name: String,
    /// How it was started.
    pub kind: ChildKind,
    /// 1 for a child of the root.
    pub depth: u32,
}

impl Default for SessionState {
    fn default() -> Self {
        let inbox = Inbox::default();
        let ended = Cancellation::new();
        Self {
            id: random_id(),
            agent: None,
            home: None,
            interactive: false,
            model: None,
            model_info: ModelInfo::default(),
            extensions: Extensions::default(),
            jobs: Jobs::new(inbox.clone(), ended.clone()),
            inbox,
            budget: Budget::default(),
            secrets: Secrets::default(),
            env_policy: EnvPolicy::default(),
            env_overlay: Arc::default(),
            state_dir: StateDir::temporary(),
            ended,
            elsewhere: None,
        }
    }
}

impl SessionState {
    /// The state of a sub-agent, which ends no later than this one.
    #[doc(hidden)] // For `toolyard-dispatch`; a host goes through its `Session`.
    #[must_use]
    pub fn child(&self, name: impl Into<String>, kind: ChildKind) -> Self {
        let inbox = Inbox::default();
        let ended = self.ended.child();
        let depth = self.agent.as_ref().map_or(0, |agent| agent.depth) + 1;
        Self {
            id: self.id.clone(),
            agent: Some(AgentLabel { id: random_id(), name: name.into(), kind, depth }),
            home: self.home.clone(),
            interactive: self.interactive,
            model: self.model.clone(),
            model_info: self.model_info.clone(),
            extensions: self.extensions.child(kind),
            jobs: self.jobs.child(inbox.clone(), ended.clone()),
            inbox,
            budget: self.budget.clone(),
            secrets: self.secrets.clone(),
            env_policy: self.env_policy.clone(),
            env_overlay: self.env_overlay.clone(),
            state_dir: self.state_dir.clone(),
            ended,
            elsewhere: self.elsewhere.clone(),
        }
    }

    /// Passes, sets and unsets what `overlay` does, for all later commands, hooks and servers of
    /// the conversation. Values that look like secrets are masked from now on. No snapshot holds them.
    #[doc(hidden)] // For `toolyard-dispatch` and `toolyard-hooks`.
    pub fn overlay_env(&self, overlay: &EnvPolicy) {
        for secret in overlay.secret_values() {
            self.secrets.add(&secret);
        }
        let mut all = lock(&self.env_overlay);
        *all = std::mem::take(&mut *all).overlaid(overlay);
    }

    /// The host's policy with the [overlays](Self::overlay_env) so far.
    #[doc(hidden)] // For toolyard's crates that start a child outside a call.
    pub fn child_env_policy(&self) -> EnvPolicy {
        self.env_policy.clone().overlaid(&lock(&self.env_overlay))
    }

    /// Tells jobs and extensions that the session has moved to another working directory.
    #[doc(hidden)] // For `toolyard-dispatch`; a tool returns a `ContextChange`.
    pub fn moved_to(&self, cwd: &Path) {
        self.jobs.set_directory(cwd);
        self.extensions.moved_to(cwd, &self.inbox);
    }

    /// Ends the session without waiting: jobs are told to stop, and extensions are dropped.
    #[doc(hidden)] // For `toolyard-dispatch`; a host goes through its `Session`.
    pub fn end(&self) {
        self.ended.cancel();
        self.jobs.release();
        self.extensions.release();
    }

    /// Ends the session, and waits for its jobs and extensions to clean up.
    #[doc(hidden)] // For `toolyard-dispatch`; a host goes through its `Session`.
    pub async fn shutdown(&self) {
        self.ended.cancel();
        for job in self.jobs.release() {
            job.wait().await;
        }
        self.extensions.shutdown().await;
    }
}

impl std::fmt::Debug for SessionState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("SessionState");
        fields.field("id", &self.id).field("agent", &self.agent).finish_non_exhaustive()
    }
}
