use std::collections::HashMap;

use toolyard_core::host::Need;
use toolyard_core::{AnyTool, Dialect, SessionState};

use crate::{Entry, Registry, search};

/// The outcome of one assembly.
#[derive(Default)]
pub(super) struct Members {
    /// In the order of their definitions, without `ToolSearch`.
    pub(super) tools: Vec<Entry>,
    /// By name and by alias.
    pub(super) standings: HashMap<String, Standing>,
    /// The filter keeps `ToolSearch`, without which a deferred tool could never be loaded.
    pub(super) may_search: bool,
    pub(super) is_large: bool,
    /// The model's API loads deferred tools by itself.
    pub(super) native_deferral: bool,
}

#[derive(Clone)]
pub(super) enum Standing {
    Member(Entry),
    Denied,
    Unavailable,
}

impl Members {
    pub(super) fn assemble(
        registry: &Registry,
        session: &SessionState,
        keep: &dyn Fn(&AnyTool) -> bool,
    ) -> Self {
        let mut candidates = registry.candidates(session);
        // The first to claim a name has it.
        candidates.sort_by_key(|(entry, available)| (!available, is_mcp(entry)));
        let mut members = Self::default();
        for (entry, available) in candidates {
            if entry.name() == search::NAME || members.standings.contains_key(entry.name()) {
                if available {
                    tracing::warn!("a second tool named {} was left out", entry.name());
                }
                continue;
            }
            let standing = if !available {
                Standing::Unavailable
            } else if keep(entry.tool()) {
                members.tools.push(entry.clone());
                Standing::Member(entry.clone())
            } else {
                Standing::Denied
            };
            for name in entry.names() {
                members.standings.entry(name.to_owned()).or_insert_with(|| standing.clone());
            }
        }
        members.drop_those_that_lack_a_tool();
        members.tools.sort_by(|a, b| order(a).cmp(&order(b)));
        if let Some(threshold) = registry.threshold {
            members.may_search = keep(&search::tool(&[]));
            members.is_large = members.tools.iter().any(|entry| entry.tool().is_deferrable())
                && members.tools.iter().map(Entry::tokens).sum::<usize>() > threshold;
        }
        let model = &session.model_info;
        members.native_deferral = model.deferred_tools && model.dialect == Dialect::Anthropic;
        members
    }

    fn drop_those_that_lack_a_tool(&mut self) {
        let is_member = |name| matches!(self.standings.get(name), Some(Standing::Member(_)));
        let lacks_one = |entry: &mut Entry| match entry.tool().need() {
            Some(Need::Tool(other)) => !is_member(other),
            _ => false,
        };
        let dropped: Vec<_> = self.tools.extract_if(.., lacks_one).collect();
        for standing in self.standings.values_mut() {
            if let Standing::Member(entry) = standing
                && dropped.iter().any(|other| other.name() == entry.name())
            {
                *standing = Standing::Unavailable;
            }
        }
    }
}

pub(super) fn order(entry: &Entry) -> (bool, &str) {
    (is_mcp(entry), entry.name())
}

fn is_mcp(entry: &Entry) -> bool {
    entry.tool().mcp_origin().is_some()
}
