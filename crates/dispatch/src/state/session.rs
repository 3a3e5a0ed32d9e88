//! What the turns of one session share.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use toolyard_core::host::Need;
use toolyard_core::support::{lock, normalize};
use toolyard_core::{
    AnyTool, CallResult, ChildKind, Conversation, Directories, Mode, Prepared, Prompter,
    SessionState, ToolCall, ToolError,
};
use toolyard_disk::{Checkpoints, Lineage};
use toolyard_hooks::{HookSession, Hooks};
use toolyard_permissions::{Explanation, Permissions, Subject, ToolName};
use toolyard_registry::Pool;

use super::controls::Controls;
use super::course::Course;
use super::signals::Signals;
use super::slots::Slots;
use crate::config::RuntimeConfig;
use crate::conversation_access::ConversationAccess;
use crate::error::{SetupError, real_directory};
use crate::events::EventSink;
use crate::outcome::failed;
use crate::tool_changes::has_name;
use crate::workspace::FarSession;

pub(crate) type ToolFilter = Arc<dyn Fn(&AnyTool) -> bool + Send + Sync>;

pub(crate) struct SessionInner {
    pub(crate) runtime: Arc<RuntimeConfig>,
    pub(crate) state: Arc<SessionState>,
    pub(crate) parent: Option<Arc<SessionInner>>,
    /// The call that started this sub-agent, if it is known.
    pub(crate) started_by: Lineage,
    /// Those that it was built with.
    pub(crate) hooks: Hooks,
    pub(crate) course: Course,
    pub(crate) events: Option<EventSink>,
    pub(crate) slots: Slots,
    pub(crate) running_turns: Mutex<Vec<Arc<Signals>>>,
    /// Held while a prompt shows. Sub-agents share it.
    pub(crate) prompting: Arc<tokio::sync::Mutex<()>>,
    pub(crate) pool: Pool,
    /// Where the classifier finds the user's words when it judges a sub-agent's call.
    pub(crate) latest_exchange: Mutex<Option<Conversation>>,
    /// What the user has written since that exchange began.
    pub(crate) later_words: Mutex<Vec<String>>,
    pub(crate) prompter: Mutex<Option<Arc<dyn Prompter>>>,
    pub(crate) controls: Mutex<Controls>,
    pub(crate) filters: Vec<ToolFilter>,
    /// This many filters, at the front, bind sub-agents too.
    pub(crate) inheritable_filters: usize,
    /// It was given tool sources of its own, which it must shut down.
    pub(crate) owns_sources: bool,
    /// Something that decides which tools it has, such as a deny rule, has changed since the pool
    /// was assembled.
    pub(crate) pool_is_stale: AtomicBool,
    pub(crate) warnings: Vec<String>,
    /// Set if its files are in a remote workspace.
    pub(crate) far: Option<Arc<dyn FarSession>>,
    /// The host's tools that may use the host's files and programs all the same.
    pub(crate) stay_on_host: Vec<String>,
}

impl SessionInner {
    /// The conversation's own session, if this one is a sub-agent's.
    pub(crate) fn root(&self) -> &Self {
        match &self.parent {
            Some(parent) => parent.root(),
            None => self,
        }
    }

    pub(crate) fn permissions(&self) -> Arc<Permissions> {
        let parent = self.parent.as_ref().map(|parent| parent.permissions());
        lock(&self.controls).with_parent(parent)
    }

    /// Its hooks, with those that have been added to it or to a session above it.
    pub(crate) fn all_hooks(&self) -> Hooks {
        let mut hooks = self.hooks.clone();
        for session in std::iter::successors(Some(self), |session| session.parent.as_deref()) {
            let added = &lock(&session.controls).added_hooks;
            if !added.is_empty() {
                hooks.extend(added);
            }
        }
        hooks
    }

    /// Whether [`all_hooks`](Self::all_hooks) has any.
    pub(crate) fn has_hooks(&self) -> bool {
        !self.hooks.is_empty() || self.has_added_hooks()
    }

    fn has_added_hooks(&self) -> bool {
        let has_own = !lock(&self.controls).added_hooks.is_empty();
        has_own || self.parent.as_ref().is_some_and(|parent| parent.has_added_hooks())
    }

    /// The session as the hooks round its conversation see it.
    pub(crate) fn for_hooks(&self) -> HookSession {
        let permissions = self.permissions();
        let cwd = permissions.directories.cwd.clone();
        let mut session = HookSession::new(self.state.clone(), cwd, permissions.mode);
        session.project_dir.clone_from(&permissions.project_dir);
        session.history = lock(&self.course.history).clone();
        session
    }

    pub(crate) fn directories(&self) -> Arc<Directories> {
        lock(&self.controls).own.directories.clone()
    }

    /// The real path of a directory, which blocks on the file system. In a remote workspace it is
    /// taken as it is written: if that is not real, no resolved path is within it.
    pub(crate) fn real_directory(&self, path: &Path) -> Result<PathBuf, SetupError> {
        if self.far.is_some() { Ok(normalize(path)) } else { real_directory(path) }
    }

    /// The mark of the next checkpoint.
    pub(crate) fn mark(&self) -> u64 {
        if let Some(far) = &self.far {
            return far.mark();
        }
        self.state.extensions.get::<Checkpoints>().map_or(0, |checkpoints| checkpoints.mark())
    }

    /// The result of a call that did not get to the last stage. It has the present mark, since an
    /// undo to none would take back the whole session.
    pub(crate) fn unfinished(&self, request: &ToolCall, error: ToolError) -> CallResult {
        let mut result = failed(request, error);
        result.mark = self.mark();
        result
    }

    pub(crate) fn masked(&self, mut text: String) -> String {
        self.state.secrets.mask(&mut text);
        text
    }

    pub(crate) fn prompter(&self) -> Option<Arc<dyn Prompter>> {
        lock(&self.prompter).clone()
    }

    /// A fork is left as it is, since it must keep its parent's tools.
    pub(crate) fn set_conversation_access(&self, access: ConversationAccess) {
        let is_fork = self.state.agent.as_ref().is_some_and(|agent| agent.kind == ChildKind::Fork);
        if !is_fork && ConversationAccess::of(&self.state) != Some(access) {
            self.state.extensions.insert(access);
            self.pool_is_stale.store(true, Relaxed);
        }
    }

    pub(crate) fn refresh_pool(&self) {
        let keep = |tool: &AnyTool| keeps(tool, &self.permissions(), &self.filters);
        self.pool.refresh(&self.state, &keep, self.pool_is_stale.swap(false, Relaxed));
    }

    /// Has the pool ask this session which stand-ins the model may hear of.
    pub(crate) fn filter_stand_ins(self: &Arc<Self>) {
        // The session owns the pool, so a strong reference would keep both for ever.
        let session = Arc::downgrade(self);
        self.pool.filter_stand_ins(move |tool| match session.upgrade() {
            Some(session) => keeps(tool, &session.permissions(), &session.filters),
            None => false,
        });
    }

    /// The decision on any call of a tool, if a deny rule is what took it out of the pool.
    pub(crate) fn explain_removal(&self, tool: &str) -> Option<Explanation> {
        let mut catalogue = self.pool.registry().catalogue();
        let name = match catalogue.find(|(known, _)| has_name(known, tool)) {
            Some((known, _)) => ToolName::from(known),
            None => ToolName::new(tool),
        };
        let permissions = self.permissions();
        if !permissions.removes_tool(&name) {
            return None;
        }
        Some(permissions.explain(&Subject::new(&name, &Value::Null, &Prepared::unknown())))
    }
}

/// Whether a tool belongs in the pool of a session with these permissions and filters.
pub(crate) fn keeps(tool: &AnyTool, permissions: &Permissions, filters: &[ToolFilter]) -> bool {
    let is_futile = permissions.mode == Mode::DontAsk && tool.need() == Some(Need::Prompts);
    !is_futile
        && filters.iter().all(|keep| keep(tool))
        && !permissions.removes_tool(&ToolName::from(tool))
}

impl std::fmt::Debug for SessionInner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.state.fmt(f)
    }
}
