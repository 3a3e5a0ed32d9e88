pub(crate) mod builder;
mod controls;
pub(crate) mod snapshot;

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use serde_json::Value;
use toolyard_core::support::lock;
use toolyard_core::{
    Answer, AnyTool, ChildKind, Context, Conversation, Dialect, Directories, Failure, Forgotten,
    Mode, Opinion, Prompter, SessionState, ToolCall, Verdict, host,
};
use toolyard_hooks::Hooks;
use toolyard_permissions::{Explanation, Permissions, ToolName};
use toolyard_registry::Pool;

use self::controls::Controls;
use crate::pipeline::call::{Call, View};
use crate::pipeline::review::{Review, removal};
use crate::runtime::Shared;
use crate::turn::Work;
use crate::turn::slots::Slots;
use crate::turn::state::TurnState;
use crate::{EventSink, SessionBuilder, SetupError, Snapshot, Stop, Suspension, Turn};

type ToolFilter = Arc<dyn Fn(&AnyTool) -> bool + Send + Sync>;

/// One conversation. Clones share it, and any of them can steer it while a turn runs.
///
/// When the last clone is dropped its turns are cancelled and its jobs told to stop;
/// [`shutdown`](Self::shutdown) also waits for them.
#[derive(Debug, Clone)]
pub struct Session {
    inner: Arc<SessionInner>,
    _owner: Option<Arc<Owner>>,
}

/// Calls and jobs hold the session's insides, so its end is tied to this instead.
#[derive(Debug)]
struct Owner(Arc<SessionInner>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.state.end();
        let prompter = lock(&self.0.prompter).take();
        drop(prompter);
    }
}

pub(crate) struct SessionInner {
    pub(crate) runtime: Arc<Shared>,
    pub(crate) state: Arc<SessionState>,
    pub(crate) parent: Option<Arc<SessionInner>>,
    pub(crate) hooks: Hooks,
    pub(crate) events: Option<EventSink>,
    pub(crate) slots: Slots,
    pub(crate) turns: Mutex<Vec<Weak<TurnState>>>,
    /// Held while a prompt shows. Sub-agents share it.
    pub(crate) prompting: Arc<tokio::sync::Mutex<()>>,
    pub(crate) pool: Pool,
    /// Where the classifier finds the user's words when it judges a sub-agent's call.
    pub(crate) latest_exchange: Mutex<Option<Conversation>>,
    prompter: Mutex<Option<Arc<dyn Prompter>>>,
    controls: Mutex<Controls>,
    filters: Vec<ToolFilter>,
    /// This many filters, at the front, bind sub-agents too.
    inheritable_filters: usize,
    owns_sources: bool,
    pool_is_stale: AtomicBool,
    warnings: Vec<String>,
}

impl SessionInner {
    pub(crate) fn masked(&self, mut text: String) -> String {
        self.state.secrets.mask(&mut text);
        text
    }

    pub(crate) fn prompter(&self) -> Option<Arc<dyn Prompter>> {
        lock(&self.prompter).clone()
    }

    pub(crate) fn refresh_pool(&self) {
        let keep = |tool: &AnyTool| keeps(tool, &self.permissions(), &self.filters);
        self.pool.refresh(&self.state, &keep, self.pool_is_stale.swap(false, Relaxed));
    }

    fn running_turns(&self) -> Vec<Arc<TurnState>> {
        lock(&self.turns).iter().filter_map(Weak::upgrade).collect()
    }
}

fn keeps(tool: &AnyTool, permissions: &Permissions, filters: &[ToolFilter]) -> bool {
    filters.iter().all(|keep| keep(tool)) && !permissions.removes_tool(&ToolName::from(tool))
}

impl std::fmt::Debug for SessionInner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.state.fmt(f)
    }
}

impl Session {
    /// The definitions for the next request. Once given, a definition keeps its place and bytes.
    pub fn definitions(&self, dialect: Dialect) -> Vec<Value> {
        self.pool().definitions(dialect)
    }

    /// What the pool's tools want in the system prompt.
    pub fn system_prompt(&self) -> String {
        self.pool().system_prompt()
    }

    /// What was doubtful about its builder's rules, such as one that can never match.
    pub fn warnings(&self) -> &[String] {
        &self.inner.warnings
    }

    /// The session's tools, brought up to date.
    pub fn pool(&self) -> &Pool {
        self.inner.refresh_pool();
        &self.inner.pool
    }

    /// The calls of one assistant message, ready to be awaited.
    pub fn turn(&self, calls: impl IntoIterator<Item = ToolCall>) -> Turn {
        Turn::new(self.inner.clone(), Work::Calls(calls.into_iter().collect()))
    }

    /// Continues a suspended turn, with answers by call id. Its outcome has all of that turn's
    /// results.
    ///
    /// Finished calls are not repeated. The others go through hooks and rules again, and an
    /// approval no longer counts if the call's input, paths or previewed files have changed. A
    /// call that then lacks an answer goes to the prompter or, without one, suspends the turn again.
    pub fn resume(
        &self,
        suspension: Suspension,
        answers: impl IntoIterator<Item = (String, Answer)>,
    ) -> Turn {
        Turn::new(self.inner.clone(), Work::Resume(suspension, HashMap::from_iter(answers)))
    }

    /// The permission decision for a call, layer by layer, without running it or its hooks. Fails
    /// as the call would if the tool is unknown or filtered out, or the input is wrong.
    pub async fn explain(&self, tool: &str, input: Value) -> Result<Explanation, Failure> {
        let explained = async {
            let entry = match self.pool().get(tool) {
                Err(error) if error.kind() == toolyard_core::FailureKind::Denied => {
                    return removal(&self.inner, tool).ok_or(error);
                }
                found => found?,
            };
            let input = entry.check_input(&input)?;
            let turn = Arc::new(TurnState::new(self.inner.clone(), Default::default()));
            let call = Call::new(turn, ToolCall::new("explain", tool, Value::Null), None);
            let (review, _) = Review::of(&call, entry.tool(), input).await?;
            review.consult(&Opinion::none(), Permissions::explain).await
        };
        explained.await.map_err(toolyard_core::ToolError::into_failure)
    }

    /// Cancels one call, running or waiting. Says whether a running turn has it.
    pub fn cancel_call(&self, call_id: &str) -> bool {
        self.inner.running_turns().iter().filter(|turn| turn.cancel_call(call_id)).count() > 0
    }

    /// Cancels the turns that are running. Jobs go on.
    pub fn cancel_turns(&self) {
        self.inner.running_turns().iter().for_each(|turn| turn.cancel(Stop::Cancelled));
    }

    /// The permission mode.
    pub fn mode(&self) -> Mode {
        self.inner.permissions().mode
    }

    /// Changes the mode, from the next decision on.
    pub fn set_mode(&self, mode: Mode) -> Result<(), SetupError> {
        self.inner.set_mode(mode)
    }

    /// Adds a rule for this conversation, from the next decision on. Snapshots keep it. Returns a
    /// warning if the rule can never match.
    pub fn add_rule(&self, verdict: Verdict, rule: &str) -> Result<Option<String>, SetupError> {
        self.inner.remember(verdict, rule)
    }

    /// Removes a rule that was added during this conversation. Says whether there was one.
    pub fn remove_rule(&self, verdict: Verdict, rule: &str) -> bool {
        self.inner.forget_rule(verdict, rule)
    }

    /// Adds allow rules until [`end_grants`](Self::end_grants), for a tool whose own nested calls
    /// need them. Any other returns [`ContextChange::Grant`](toolyard_core::ContextChange::Grant).
    #[doc(hidden)] // For `toolyard-subagents`.
    pub fn grant(&self, rules: &[String]) -> Result<(), SetupError> {
        self.inner.grant(rules)
    }

    /// Ends the rules that skills have granted. Call it when the model has answered the user.
    pub fn end_grants(&self) {
        self.inner.end_grants();
    }

    /// The working directories.
    pub fn directories(&self) -> Arc<Directories> {
        self.inner.directories()
    }

    /// Adds a working directory, from the next decision on. Looks it up on the file system.
    pub fn add_dir(&self, directory: impl AsRef<Path>) -> Result<(), SetupError> {
        let real = crate::error::real_directory(&self.directories().cwd.join(directory))?;
        self.inner.change_directories(|all| all.additional.push(real));
        Ok(())
    }

    /// Removes an added working directory, from the next decision on.
    pub fn remove_dir(&self, directory: impl AsRef<Path>) {
        let path = self.directories().cwd.join(directory);
        let real = path.canonicalize().unwrap_or(path);
        self.inner.change_directories(|all| all.additional.retain(|other| *other != real));
    }

    /// Says that results have left the model's context, so tools stop assuming it has them.
    pub fn forget(&self, forgotten: &Forgotten) {
        self.inner.state.extensions.forget(forgotten);
    }

    /// What the session's calls share: its id, extensions, inbox, jobs and budget.
    pub fn state(&self) -> &Arc<SessionState> {
        &self.inner.state
    }

    /// Saves what a later process needs to go on, through [`SessionBuilder::restore`].
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::of(&self.inner)
    }

    /// A clone that does not keep the session alive, for a prompter or a job to hold.
    #[must_use]
    pub fn handle(&self) -> Self {
        Self { inner: self.inner.clone(), _owner: None }
    }

    /// A [handle](Self::handle) on the session that a call belongs to.
    pub fn of(cx: &Context) -> Option<Self> {
        let inner = host::host_of::<View>(cx)?.call.turn.session.clone();
        Some(Self { inner, _owner: None })
    }

    /// Where the events of a call's turn go, for a tool that passes on a sub-agent's.
    #[doc(hidden)] // For `toolyard-subagents`.
    pub fn events_of(cx: &Context) -> Option<EventSink> {
        host::host_of::<View>(cx)?.call.turn.options.events.clone()
    }

    /// Ends a call's turn as a person's interruption does, for a tool whose sub-agent was stopped.
    #[doc(hidden)] // For `toolyard-subagents`.
    pub fn interrupt_turn_of(cx: &Context, reason: &str) {
        if let Some(view) = host::host_of::<View>(cx) {
            view.call.turn.halt(Stop::Interrupted { reason: view.call.masked(reason) });
        }
    }

    /// Starts a sub-agent's session. It has a scheduler of its own, and ends no later than this
    /// one. Its decisions are the stricter of its own and this session's; it shares the budget,
    /// hooks and prompter, and cannot suspend.
    pub fn child(&self, name: impl Into<String>, kind: ChildKind) -> SessionBuilder {
        SessionBuilder::child(self.inner.clone(), name.into(), kind)
    }

    /// Cancels the session's turns, ends its jobs and whatever else it started, and waits.
    pub async fn shutdown(&self) {
        self.inner.state.shutdown().await;
        if self.inner.owns_sources {
            self.inner.pool.registry().shutdown().await;
        }
    }
}
