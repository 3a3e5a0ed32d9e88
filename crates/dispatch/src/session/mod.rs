//! One conversation, as its host sees it.

pub(crate) mod builder;
mod elsewhere;
pub(crate) mod far_agents;
mod files_read;
mod hooks;
mod undo;

use std::collections::BTreeMap;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use toolyard_core::support::lock;
use toolyard_core::{
    Access, Answer, Context, Conversation, Dialect, Directories, Failure, FailureKind, Forgotten,
    Mode, Opinion, SessionState, ToolCall, ToolError, Verdict,
};
use toolyard_permissions::{Explanation, Permissions};
use toolyard_registry::{Entry, Pool};

use crate::call::checked::{CheckedCall, call_of};
use crate::call::state::Call;
use crate::call::undoable;
use crate::conversation_access::ConversationAccess;
use crate::error::SetupError;
use crate::events::EventSink;
use crate::nested::Nested;
use crate::pipeline::validate;
use crate::snapshot::Snapshot;
use crate::state::session::SessionInner;
use crate::state::turn::{TurnOptions, TurnState};
use crate::stop::Stop;
use crate::suspension::Suspension;
use crate::turn::{Turn, Work};

/// One conversation. Clones share it, and any of them can steer it while a turn runs.
///
/// When the last clone is dropped its turns are cancelled and its jobs told to stop;
/// [`shutdown`](Self::shutdown) also waits for them.
///
/// With a loop of your own, a session gives the tool definitions for each request, and runs the
/// calls in each reply:
///
/// ```
/// use serde_json::json;
/// use toolyard_core::{BoxError, Dialect, NoInput, build_tool};
/// use toolyard_dispatch::Runtime;
///
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let ping = build_tool("Ping", |_: NoInput, _cx| async { Ok("pong") }).harmless();
/// let session = Runtime::builder().tool(ping).build()?.session(".")?;
/// let tools = session.definitions(Dialect::Anthropic); // Send these to the model.
///
/// let reply = json!([{"type": "tool_use", "id": "a", "name": "Ping", "input": {}}]);
/// let outcome = session.turn(Dialect::Anthropic.read_calls(&reply)?).await;
/// let messages = outcome.to_json(Dialect::Anthropic); // Add these to the history.
/// assert_eq!(messages[0]["content"][0]["tool_use_id"], "a");
///
/// session.shutdown().await;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Session {
    inner: Arc<SessionInner>,
    _owner: Option<Arc<Owner>>,
}

/// Ends the session when the host's last clone is dropped. `SessionInner` cannot do that itself,
/// because running calls and jobs keep it alive.
#[derive(Debug)]
struct Owner(Arc<SessionInner>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.state.end();
        // A prompter may hold a handle on the session, and neither would ever be freed.
        let prompter = lock(&self.0.prompter).take();
        drop(prompter);
    }
}

impl Session {
    pub(crate) fn inner(&self) -> &Arc<SessionInner> {
        &self.inner
    }

    /// The tool definitions for the next request. Once given, a definition never changes or moves,
    /// so that the provider's prompt cache keeps working.
    pub fn definitions(&self, dialect: Dialect) -> Vec<Value> {
        self.pool().definitions(dialect)
    }

    /// What the session's tools want in the system prompt.
    pub fn system_prompt(&self) -> String {
        self.pool().system_prompt()
    }

    /// What was doubtful about its builder's rules, such as one that can never match.
    pub fn warnings(&self) -> &[String] {
        &self.inner.warnings
    }

    /// The tools that this session has now.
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

    /// The permission decision for a call, layer by layer, without running it or its hooks. It also
    /// says whether the call could be undone.
    ///
    /// # Errors
    ///
    /// As the call would fail, if the tool is unknown or filtered out, or the input is wrong.
    pub async fn explain(&self, tool: &str, input: Value) -> Result<Explanation, Failure> {
        let entry = match self.pool().get(tool) {
            Ok(entry) => entry,
            Err(error) if error.kind() == FailureKind::Denied => {
                return self.inner.explain_removal(tool).ok_or(error.into());
            }
            Err(error) => return Err(error.into()),
        };
        let (call, checked) = self.prepare(&entry, ToolCall::new("explain", tool, input)).await?;
        let mut explained = checked.consult(&Opinion::none(), Permissions::explain).await?;
        if entry.tool().changes_input()
            && let Some((as_sent, decision)) =
                validate::rule_against_sent_input(&call, &entry, &Nested).await?
            && decision.verdict > explained.decision.verdict
        {
            explained = as_sent.consult(&Opinion::none(), Permissions::explain).await?;
        }
        explained.undoable = undoable::forecast(&checked).await?;
        Ok(explained)
    }

    /// Whether the call would change nothing, not even the shell's directory, and start no others.
    #[doc(hidden)] // For `toolyard-mcp`.
    pub async fn only_reads(&self, call: &ToolCall) -> bool {
        let Ok(entry) = self.pool().get(&call.name) else { return false };
        let Ok((_, checked)) = self.prepare(&entry, call.clone()).await else {
            return entry.tool().hints().read_only;
        };
        let prepared = &checked.prepared;
        let may_lead_on = prepared.accesses.iter().any(|access| matches!(access, Access::Named(_)));
        prepared.read_only && prepared.concurrency_safe && !may_lead_on
    }

    /// Validates a call outside any turn.
    async fn prepare(
        &self,
        entry: &Entry,
        call: ToolCall,
    ) -> Result<(Arc<Call>, CheckedCall), ToolError> {
        let turn = Arc::new(TurnState::new(self.inner.clone(), TurnOptions::default()));
        let call = Arc::new(Call::new(&turn, call));
        let input = entry.check_input(validate::after_wrappers(&call, entry, &Nested)?.as_ref())?;
        let checked = validate::run(&call, entry.tool(), input, &Nested).await?;
        Ok((call, checked))
    }

    /// Cancels one call, running or waiting. Says whether a running turn has it.
    pub fn cancel_call(&self, call_id: &str) -> bool {
        let turns = lock(&self.inner.running_turns).clone();
        let mut was_found = false;
        for turn in turns {
            was_found |= turn.cancel_call(call_id);
        }
        was_found
    }

    /// Cancels the turns that are running. Jobs go on.
    pub fn cancel_turns(&self) {
        let turns = lock(&self.inner.running_turns).clone();
        for turn in turns {
            turn.cancel(Stop::Cancelled);
        }
    }

    /// The rules, mode and confinement as they are now.
    #[doc(hidden)] // For `toolyard-agent`, which reads instructions outside any call.
    pub fn permissions(&self) -> Arc<Permissions> {
        self.inner.permissions()
    }

    /// The permission mode.
    pub fn mode(&self) -> Mode {
        self.inner.permissions().mode
    }

    /// Changes the mode, from the next decision on.
    ///
    /// # Errors
    ///
    /// If policy has disabled that mode.
    pub fn set_mode(&self, mode: Mode) -> Result<(), SetupError> {
        self.inner.set_mode(mode)
    }

    /// Adds a rule for this conversation, from the next decision on. Snapshots keep it. Returns a
    /// warning if the rule can never match.
    ///
    /// # Errors
    ///
    /// If the rule is malformed.
    pub fn add_rule(&self, verdict: Verdict, rule: &str) -> Result<Option<String>, SetupError> {
        self.inner.remember(verdict, rule)
    }

    /// Removes a rule that was added during this conversation. Says whether there was one.
    pub fn remove_rule(&self, verdict: Verdict, rule: &str) -> bool {
        self.inner.forget_rule(verdict, rule)
    }

    /// Adds allow rules at once, until [`end_grants`](Self::end_grants). It is for a tool whose own
    /// nested calls need them. For the calls that follow it, a tool returns
    /// [`ContextChange::Grant`](toolyard_core::ContextChange::Grant) instead.
    ///
    /// # Errors
    ///
    /// If a rule is malformed. None is added then.
    pub fn grant(&self, rules: &[String]) -> Result<(), SetupError> {
        self.inner.grant(rules)
    }

    /// Adds deny rules at once, until the user's next message or [`end_grants`](Self::end_grants).
    #[doc(hidden)] // For a skill's `disallowed-tools`.
    pub fn deny_until_next_message(&self, rules: &[String]) -> Result<(), SetupError> {
        self.inner.deny_until_next_message(rules)
    }

    /// Ends the rules that skills have brought. Call it when the model has answered the user.
    pub fn end_grants(&self) {
        self.inner.end_grants();
        self.inner.end_denials();
    }

    /// Ends the allow rules that skills have brought, but not their deny rules.
    #[doc(hidden)] // For a caller that cannot tell whether the user will write next.
    pub fn end_only_grants(&self) {
        self.inner.end_grants();
    }

    /// A [handle](Self::handle) on the conversation's own session, if this one is a sub-agent's.
    #[doc(hidden)] // For `toolyard-subagents`.
    #[must_use]
    pub fn root(&self) -> Self {
        let mut inner = &self.inner;
        while let Some(parent) = &inner.parent {
            inner = parent;
        }
        Self { inner: inner.clone(), _owner: None }
    }

    /// The working directories.
    pub fn directories(&self) -> Arc<Directories> {
        self.inner.directories()
    }

    /// Adds a working directory, from the next decision on. Looks it up on the file system, unless
    /// the session [is remote](Self::is_remote): then give its real path there.
    ///
    /// # Errors
    ///
    /// If it is not a directory.
    pub fn add_dir(&self, directory: impl AsRef<Path>) -> Result<(), SetupError> {
        let real = self.inner.real_directory(&self.directories().cwd.join(directory))?;
        self.inner.change_directories(|all| all.additional.push(real));
        Ok(())
    }

    /// Removes an added working directory, from the next decision on.
    pub fn remove_dir(&self, directory: impl AsRef<Path>) {
        let path = self.directories().cwd.join(directory);
        let real = self.inner.real_directory(&path).unwrap_or(path);
        self.inner.change_directories(|all| all.additional.retain(|other| *other != real));
    }

    /// Says that results have left the model's context, so tools stop assuming it has them.
    pub fn forget(&self, forgotten: &Forgotten) {
        self.inner.state.extensions.forget(forgotten);
    }

    /// Gives the classifier the user's latest words, before any turn has them. Sub-agents that are
    /// at work meanwhile are judged by them too.
    #[doc(hidden)] // For `toolyard-agent`.
    pub fn set_user_words(&self, exchange: Option<Conversation>, later_words: Vec<String>) {
        if self.inner.parent.is_some() {
            return;
        }
        if exchange.is_some() {
            *lock(&self.inner.latest_exchange) = exchange;
        }
        *lock(&self.inner.later_words) = later_words;
    }

    /// Decides which of the tools that need the conversation are offered. Call it before the first
    /// request, so that the definitions stay the same.
    #[doc(hidden)] // For `toolyard-agent` and the binary.
    pub fn set_conversation_access(&self, access: ConversationAccess) {
        self.inner.set_conversation_access(access);
    }

    /// What the session's calls share: its id, extensions, inbox, jobs and budget.
    pub fn state(&self) -> &Arc<SessionState> {
        &self.inner.state
    }

    /// Saves what a later process needs to go on, through [`restore`](crate::SessionBuilder::restore).
    pub fn snapshot(&self) -> Snapshot {
        self.snapshot_with(self.state().extensions.save())
    }

    /// A snapshot that holds this saved state in place of the extensions' own, which may be large.
    #[doc(hidden)] // For `toolyard-agent`.
    pub fn snapshot_with(&self, extensions: BTreeMap<String, Value>) -> Snapshot {
        Snapshot::of(&self.inner, extensions)
    }

    /// A clone that does not keep the session alive, for a prompter or a job to hold.
    #[must_use]
    pub fn handle(&self) -> Self {
        Self { inner: self.inner.clone(), _owner: None }
    }

    /// A [handle](Self::handle) on the session that a call belongs to.
    pub fn of(cx: &Context) -> Option<Self> {
        Some(Self { inner: call_of(cx)?.session().clone(), _owner: None })
    }

    /// Where the events of a call's turn go. A tool that runs an agent gives this to the agent's
    /// session, so that the host sees those calls too.
    pub fn events_of(cx: &Context) -> Option<EventSink> {
        call_of(cx)?.turn.options.events.clone()
    }

    /// Ends a call's turn as a person's interruption does: no more calls start, and the turn stops
    /// with [`Stop::Interrupted`]. A tool that runs an agent uses it when a person has stopped that
    /// agent.
    pub fn interrupt_turn_of(cx: &Context, reason: &str) {
        if let Some(call) = call_of(cx) {
            call.turn.signals.halt(Stop::Interrupted { reason: call.masked(reason) });
        }
    }

    /// Cancels the session's turns, ends its jobs and whatever else it started, and waits. If
    /// the hooks for its [start](crate::Milestone::start) have run, those for its end run first.
    pub async fn shutdown(&self) {
        self.run_end_hooks_if_due().await;
        self.inner.state.shutdown().await;
        if self.inner.owns_sources {
            self.inner.pool.registry().shutdown().await;
        }
    }
}
