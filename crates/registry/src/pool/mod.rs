mod members;
mod overflow;
mod state;
mod told;

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value;
use toolyard_core::support::lock;
use toolyard_core::{AnyTool, Dialect, Extension, SessionState, ToolError};

use self::members::Members;
use self::state::State;
use self::told::Told;
use crate::{Entry, Registry, RestoreError};

/// One session's tools. Clones share it.
///
/// It holds the registry's tools whose gate is open, that are enabled, and that a filter keeps:
/// built-in tools by name, then MCP tools by name. A built-in tool wins a clash.
///
/// Prompt caches and thinking signatures depend on what a model has been sent, so once
/// [`definitions`](Self::definitions) has given a definition, its place and bytes stay. A later
/// tool goes at the end; a tool that has gone keeps its definition, and calls to it are refused.
/// The one exception is Chat Completions' limit of 128 tools.
#[derive(Clone)]
pub struct Pool(Arc<Shared>);

struct Shared {
    registry: Arc<Registry>,
    /// The sources' revisions at the last assembly; `None` if one is due. Held while assembling.
    revisions: Mutex<Option<Vec<u64>>>,
    state: Mutex<State>,
    /// Which of the sources' stand-ins the model may hear of. All, if there is none.
    stand_in_filter: Mutex<Option<Filter>>,
}

type Filter = Arc<dyn Fn(&AnyTool) -> bool + Send + Sync>;

/// How `ToolSearch` reaches its session's pool.
pub(crate) struct Installed(pub(crate) Pool);

impl Extension for Installed {}

impl Pool {
    /// Assembles the session's pool from the tools for which `keep` is true.
    pub fn new(
        registry: Arc<Registry>,
        session: &SessionState,
        keep: &dyn Fn(&AnyTool) -> bool,
    ) -> Self {
        let pool = Self::install(registry, None, State::default(), session);
        pool.refresh(session, keep, true);
        pool
    }

    /// The pool that was assembled for a session, for a tool that depends on another.
    pub fn of(session: &SessionState) -> Option<Self> {
        session.extensions.get::<Installed>().map(|installed| installed.0.clone())
    }

    fn install(
        registry: Arc<Registry>,
        revisions: Option<Vec<u64>>,
        state: State,
        session: &SessionState,
    ) -> Self {
        let (revisions, state) = (Mutex::new(revisions), Mutex::new(state));
        let stand_in_filter = Mutex::default();
        let pool = Self(Arc::new(Shared { registry, revisions, state, stand_in_filter }));
        session.extensions.insert(Installed(pool.clone()));
        pool
    }

    /// Assembles the pool again if a source has changed, and says whether it did. Call it between
    /// turns, with `force` if the answers of `keep`, a gate or a tool's `is_enabled` may differ.
    ///
    /// What the model must know about new tools and cannot learn from their definitions goes to
    /// the session's inbox.
    #[doc(hidden)] // For `toolyard-dispatch`, which owns the filter and the snapshot.
    pub fn refresh(
        &self,
        session: &SessionState,
        keep: &dyn Fn(&AnyTool) -> bool,
        force: bool,
    ) -> bool {
        let registry = &self.0.registry;
        let mut seen = lock(&self.0.revisions);
        if !force && seen.as_ref().is_some_and(|seen| registry.revisions().eq(seen.iter().copied()))
        {
            return false;
        }
        let revisions = registry.revisions().collect();
        let members = Members::assemble(registry, session, keep);
        let notices = self.state().replace_members(members);
        notices.into_iter().for_each(|notice| session.inbox.push(notice));
        *seen = Some(revisions);
        true
    }

    /// The tool that a call names, by its name or an alias. The error is written for the model.
    pub fn find(&self, name: &str) -> Result<Entry, ToolError> {
        let found = self.state().find(name);
        found.map_err(|error| self.explain_absence(name).unwrap_or(error))
    }

    /// As [`find`](Self::find), whether or not the tool is loaded: for a call that the model did
    /// not write, such as a nested one.
    pub fn get(&self, name: &str) -> Result<Entry, ToolError> {
        let found = self.state().member(name);
        found.map_err(|error| self.explain_absence(name).unwrap_or(error))
    }

    /// Applies the session's filter to the stand-ins for tools that a source lacks for now.
    #[doc(hidden)] // For `toolyard-dispatch`, which owns the filter and the snapshot.
    pub fn filter_stand_ins(&self, keep: impl Fn(&AnyTool) -> bool + Send + Sync + 'static) {
        *lock(&self.0.stand_in_filter) = Some(Arc::new(keep));
    }

    /// Why the pool has no such tool for now, if a source knows.
    pub(crate) fn explain_absence(&self, name: &str) -> Option<ToolError> {
        if self.state().has_standing(name) {
            return None;
        }
        let stand_in = self.0.registry.stand_in(name)?;
        let filter = lock(&self.0.stand_in_filter).clone();
        if filter.is_some_and(|keep| !keep(&stand_in)) {
            return Some(state::denied(stand_in.name()));
        }
        Some(ToolError::failed(stand_in.description()))
    }

    /// Every tool in the pool now, deferred ones included, in order.
    pub fn tools(&self) -> Vec<Entry> {
        self.state().tools()
    }

    /// The tool definitions for the next request, which from now on count as sent. Gemini's are
    /// the items of `functionDeclarations`.
    ///
    /// Where the session's model loads deferred tools by itself they are all here, marked
    /// `defer_loading`. Otherwise each is added at the end once the model has loaded it.
    ///
    /// Chat Completions gets at most 128, and the rest are deferred, unless deferral is off. To make
    /// room for one that the model loads, the one that it loaded first is deferred again.
    ///
    /// A schema that strict mode cannot express is sent with `"strict": false`, and one beyond
    /// Gemini's subset as `parametersJsonSchema`.
    pub fn definitions(&self, dialect: Dialect) -> Vec<Value> {
        self.state().definitions(dialect)
    }

    /// Defers what [`definitions`](Self::definitions) would for this dialect, where another
    /// process gives the model its definitions.
    #[doc(hidden)] // For the binary.
    pub fn expect_dialect(&self, dialect: Dialect) {
        self.state().set_dialect(dialect);
    }

    /// The tools' texts for the system prompt, each once. It stays the same once definitions have
    /// been sent.
    pub fn system_prompt(&self) -> String {
        self.state().system_prompt()
    }

    /// The notices that have told the model of tools which came after its first request.
    #[doc(hidden)] // For `toolyard-agent`, which repeats them when they have left the context.
    pub fn past_notices(&self) -> Vec<String> {
        self.state().told.past_notices()
    }

    /// Turns deferral off for good, for a client that has to be given every tool at once.
    pub fn disable_deferral(&self) {
        self.state().disable_deferral();
    }

    /// A pool for a sub-agent that inherits the conversation, with the same definitions to the
    /// byte. From here on the two are independent.
    #[doc(hidden)] // For `toolyard-dispatch`, which owns the filter and the snapshot.
    #[must_use]
    pub fn fork(&self, child: &SessionState) -> Self {
        let revisions = lock(&self.0.revisions).clone();
        let mut state = self.state().clone();
        state.record_as_sent(Dialect::Anthropic);
        Self::install(Arc::clone(&self.0.registry), revisions, state, child)
    }

    /// The registry that the tools come from.
    pub fn registry(&self) -> &Arc<Registry> {
        &self.0.registry
    }

    /// What the model has been sent and has loaded, with a format version, for a snapshot.
    #[doc(hidden)] // For `toolyard-dispatch`, which owns the filter and the snapshot.
    pub fn save(&self) -> Value {
        self.state().told.save()
    }

    /// Takes what [`save`](Self::save) returned. It never adds a tool that can be called, and on
    /// an error nothing changes.
    #[doc(hidden)] // For `toolyard-dispatch`, which owns the filter and the snapshot.
    pub fn restore(&self, saved: &Value) -> Result<(), RestoreError> {
        let told = Told::restore(saved)?;
        let mut revisions = lock(&self.0.revisions);
        self.state().replace_told(told);
        *revisions = None;
        Ok(())
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0.state)
    }
}

impl std::fmt::Debug for Pool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Pool").field(&self.tools()).finish()
    }
}
