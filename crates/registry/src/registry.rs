use std::sync::{Arc, Mutex, MutexGuard};

use toolyard_core::support::lock;
use toolyard_core::{AnyTool, SessionState, ToolSource};

use crate::gate::Flags;
use crate::{Entry, Gate, RegistryError, search};

const DEFAULT_THRESHOLD: usize = 20_000;

/// Every tool that a session might have. Build it once and share it in an [`Arc`].
#[derive(Debug)]
pub struct Registry {
    tools: Vec<(Entry, Gate)>,
    /// A tool's name, more of its description, and when that applies.
    paragraphs: Vec<(String, String, Gate)>,
    sources: Vec<Arc<Source>>,
    /// This many sources, at the front, belong to the registry that this one was derived from.
    inherited_sources: usize,
    /// The tools of a remote workspace.
    workspace: Option<Arc<Source>>,
    flags: Flags,
    pub(crate) threshold: Option<usize>,
}

impl Default for Registry {
    fn default() -> Self {
        Self {
            tools: Vec::new(),
            paragraphs: Vec::new(),
            sources: Vec::new(),
            inherited_sources: 0,
            workspace: None,
            flags: Flags::default(),
            threshold: Some(DEFAULT_THRESHOLD),
        }
    }
}

impl Registry {
    /// No tools, and no open flags.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a tool. Its schema is compiled when it is first called.
    pub fn add(&mut self, tool: impl Into<AnyTool>, gate: Gate) -> Result<(), RegistryError> {
        let entry = Entry::new(tool.into())?;
        let is_taken = |name: &&str| {
            *name == search::NAME
                || self.tools.iter().flat_map(|(other, _)| other.names()).any(|n| n == *name)
        };
        if let Some(name) = entry.names().find(is_taken) {
            return Err(RegistryError::DuplicateName { name: name.to_owned() });
        }
        self.tools.push((entry, gate));
        Ok(())
    }

    /// Adds a paragraph to a tool's description while a gate is open: for a gated ability of a
    /// tool that is always there.
    #[doc(hidden)] // For `toolyard-dispatch`, whose builder offers it.
    pub fn describe(&mut self, tool: impl Into<String>, paragraph: impl Into<String>, gate: Gate) {
        self.paragraphs.push((tool.into(), paragraph.into(), gate));
    }

    /// Every flag that a tool or a paragraph depends on, in order.
    pub fn known_flags(&self) -> Vec<&str> {
        let of_tools = self.tools.iter().map(|(_, gate)| gate);
        let gates = of_tools.chain(self.paragraphs.iter().map(|(_, _, gate)| gate));
        let mut flags: Vec<_> = gates.flat_map(Gate::flags).collect();
        flags.sort_unstable();
        flags.dedup();
        flags
    }

    /// Adds tools that can change. One whose name or schema cannot be used is left out, with a
    /// warning in the log.
    pub fn add_source(&mut self, source: Arc<dyn ToolSource>) {
        self.sources.push(Source::new(source, Entry::from_source));
    }

    /// Adds the tools of a remote workspace. Each takes the place of an [added](Self::add) tool of
    /// its name, and keeps that one's gate.
    #[doc(hidden)] // For `toolyard-dispatch`.
    pub fn set_workspace(&mut self, source: Arc<dyn ToolSource>) {
        self.workspace = Some(Source::new(source, Entry::from_workspace));
    }

    /// The tool of this name that was added one by one.
    #[doc(hidden)] // For `toolyard-dispatch`.
    pub fn own_entry(&self, name: &str) -> Option<&Entry> {
        self.tools.iter().map(|(entry, _)| entry).find(|entry| entry.name() == name)
    }

    /// The flags that are open.
    #[doc(hidden)] // For `toolyard-dispatch`, which tells a worker.
    pub fn open_flags(&self) -> Vec<String> {
        self.flags.names()
    }

    /// Every tool there is now, and whether its gate is open.
    #[doc(hidden)] // For `toolyard-dispatch`, which lists a worker's tools.
    pub fn all_entries(&self, session: &SessionState) -> Vec<(Entry, bool)> {
        let mut all = Vec::new();
        for (entry, gate) in &self.tools {
            all.push((entry.clone(), self.is_open(gate, session)));
        }
        for source in &self.sources {
            all.extend(source.listing().entries.iter().map(|entry| (entry.clone(), true)));
        }
        all
    }

    /// Why each tool that its sources offer now, and that no pool will hold, was left out.
    pub fn rejected(&self) -> Vec<RegistryError> {
        self.sources.iter().flat_map(|source| source.listing().rejected.clone()).collect()
    }

    /// Opens a flag. `all` opens every one.
    pub fn enable(&mut self, flag: impl Into<String>) {
        self.flags.enable(flag);
    }

    /// Whether a gate is open for a session. A tool asks this about an ability that is gated.
    pub fn is_open(&self, gate: &Gate, session: &SessionState) -> bool {
        gate.is_open(&self.flags, session)
    }

    /// Removes the tools that were added one by one, and returns them.
    #[doc(hidden)] // For `toolyard-dispatch`, which adds them again as the host wants them.
    pub fn take_tools(&mut self) -> Vec<(AnyTool, Gate)> {
        self.tools.drain(..).map(|(entry, gate)| (entry.tool().clone(), gate)).collect()
    }

    /// Sets the size of a pool's definitions, in estimated tokens, past which tools are
    /// deferred. The default is 20,000; `None` never defers.
    pub fn defer_above(&mut self, tokens: Option<usize>) {
        self.threshold = tokens;
    }

    /// The tools that were added one by one, whether or not their gates are open.
    pub fn catalogue(&self) -> impl Iterator<Item = (&AnyTool, &Gate)> {
        self.tools.iter().map(|(entry, gate)| (entry.tool(), gate))
    }

    /// A registry to add more to, which shares this one's tools, sources and compiled schemas.
    #[doc(hidden)] // For `toolyard-dispatch`.
    #[must_use]
    pub fn derive(&self) -> Self {
        Self {
            tools: self.tools.clone(),
            paragraphs: self.paragraphs.clone(),
            sources: self.sources.clone(),
            inherited_sources: self.sources.len(),
            workspace: self.workspace.clone(),
            flags: self.flags.clone(),
            threshold: self.threshold,
        }
    }

    /// Ends its own sources. Those that it got through [`derive`](Self::derive) go on.
    pub async fn shutdown(&self) {
        for own in &self.sources[self.inherited_sources..] {
            own.source.shutdown().await;
        }
    }

    /// A number for each source, which changes with its tools.
    #[doc(hidden)] // For `toolyard-dispatch`.
    pub fn revisions(&self) -> impl Iterator<Item = u64> {
        self.sources.iter().chain(&self.workspace).map(|each| each.source.revision())
    }

    pub(crate) fn stand_in(&self, name: &str) -> Option<AnyTool> {
        self.sources.iter().find_map(|each| each.source.stand_in(name))
    }

    /// Every tool there is now, and whether this session may have it.
    pub(crate) fn candidates(&self, session: &SessionState) -> Vec<(Entry, bool)> {
        let mut far =
            self.workspace.as_ref().map(|it| it.listing().entries.clone()).unwrap_or_default();
        let mut of_sources = Vec::new();
        for source in &self.sources {
            of_sources.extend_from_slice(&source.listing().entries);
        }
        // A worker must not get the calls that are meant for these, such as for the user's servers.
        let leading =
            self.tools.iter().map(|(own, _)| own).filter(|own| own.tool().leads_from_host());
        for own in leading.chain(&of_sources) {
            far.retain(|entry| !entry.names().any(|name| own.names().any(|own| own == name)));
        }
        let is_replaced = |entry: &Entry| far.iter().any(|far| far.name() == entry.name());
        let mut candidates = Vec::new();
        for entry in &far {
            let replaced = self.tools.iter().find(|(own, _)| own.name() == entry.name());
            let is_open = replaced.is_none_or(|(_, gate)| self.is_open(gate, session));
            let is_available = is_open && entry.tool().is_enabled(session);
            candidates.push((self.with_paragraphs(entry, session), is_available));
        }
        for (entry, gate) in self.tools.iter().filter(|(entry, _)| !is_replaced(entry)) {
            let is_available = self.is_open(gate, session) && entry.tool().is_enabled(session);
            candidates.push((self.with_paragraphs(entry, session), is_available));
        }
        for entry in of_sources {
            let is_available = entry.tool().is_enabled(session);
            candidates.push((entry, is_available));
        }
        candidates
    }

    fn with_paragraphs(&self, entry: &Entry, session: &SessionState) -> Entry {
        let mut entry = entry.clone();
        if let Some(description) = entry.tool().description_in(session) {
            entry = entry.with_description(description);
        }
        for (tool, paragraph, gate) in &self.paragraphs {
            if entry.names().any(|name| name == tool) && self.is_open(gate, session) {
                entry = entry.with_paragraph(paragraph);
            }
        }
        entry
    }
}

/// A source with its latest entries, so that all sessions share their compiled schemas.
struct Source {
    source: Arc<dyn ToolSource>,
    register: Register,
    latest: Mutex<Listing>,
}

type Register = fn(AnyTool) -> Result<Entry, RegistryError>;

#[derive(Default)]
struct Listing {
    revision: Option<u64>,
    entries: Vec<Entry>,
    rejected: Vec<RegistryError>,
}

impl Source {
    fn new(source: Arc<dyn ToolSource>, register: Register) -> Arc<Self> {
        Arc::new(Self { source, register, latest: Mutex::default() })
    }

    fn listing(&self) -> MutexGuard<'_, Listing> {
        let mut latest = lock(&self.latest);
        let revision = Some(self.source.revision());
        if latest.revision != revision {
            let mut next = Listing { revision, ..Listing::default() };
            for tool in self.source.tools() {
                let known = latest.entries.iter().find(|entry| entry.tool().is_same(&tool));
                match known.cloned().map_or_else(|| (self.register)(tool), Ok) {
                    Ok(entry) => next.entries.push(entry),
                    Err(error) => {
                        tracing::warn!("a tool was left out: {error}");
                        next.rejected.push(error);
                    }
                }
            }
            *latest = next;
        }
        latest
    }
}

impl std::fmt::Debug for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Source").finish_non_exhaustive()
    }
}
