use std::sync::{Arc, Mutex, MutexGuard};

use toolyard_core::support::lock;
use toolyard_core::{AnyTool, SessionState, ToolSource};

use crate::{Entry, Flags, Gate, RegistryError, search};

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
    #[doc(hidden)] // For `toolyard-subagents`.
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
        self.sources.push(Arc::new(Source { source, latest: Mutex::default() }));
    }

    /// Why each tool that its sources offer now, and that no pool will hold, was left out.
    pub fn rejected(&self) -> Vec<RegistryError> {
        self.sources.iter().flat_map(|source| source.listing().rejected.clone()).collect()
    }

    /// Opens a flag. `all` opens every one.
    pub fn enable(&mut self, flag: impl Into<String>) {
        self.flags.enable(flag);
    }

    /// The open flags.
    #[doc(hidden)] // For `toolyard-subagents`.
    pub fn flags(&self) -> &Flags {
        &self.flags
    }

    /// Sets the size of a pool's definitions, in tokens of four bytes, past which tools are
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

    pub(crate) fn revisions(&self) -> impl Iterator<Item = u64> {
        self.sources.iter().map(|each| each.source.revision())
    }

    /// Every tool there is now, and whether this session may have it.
    pub(crate) fn candidates(&self, session: &SessionState) -> Vec<(Entry, bool)> {
        let is_open = |gate: &Gate| gate.is_open(&self.flags, session);
        let gated = |(entry, gate): &(Entry, Gate)| {
            let more =
                self.paragraphs.iter().filter(|(to, _, on)| to == entry.name() && is_open(on));
            (
                more.fold(entry.clone(), |entry, (_, text, _)| entry.with_paragraph(text)),
                is_open(gate),
            )
        };
        let from_sources = self.sources.iter().flat_map(|source| source.listing().entries.clone());
        let all = self.tools.iter().map(gated).chain(from_sources.map(|entry| (entry, true)));
        all.map(|(entry, open)| {
            let enabled = open && entry.tool().is_enabled(session);
            (entry, enabled)
        })
        .collect()
    }
}

/// A source with its latest entries, so that all sessions share their compiled schemas.
struct Source {
    source: Arc<dyn ToolSource>,
    latest: Mutex<Listing>,
}

#[derive(Default)]
struct Listing {
    revision: Option<u64>,
    entries: Vec<Entry>,
    rejected: Vec<RegistryError>,
}

impl Source {
    fn listing(&self) -> MutexGuard<'_, Listing> {
        let mut latest = lock(&self.latest);
        let revision = Some(self.source.revision());
        if latest.revision != revision {
            let mut next = Listing { revision, ..Listing::default() };
            for tool in self.source.tools() {
                let known = latest.entries.iter().find(|entry| entry.tool().is_same(&tool));
                match known.cloned().map_or_else(|| Entry::from_source(tool), Ok) {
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
