use std::collections::BTreeMap;
use std::sync::Arc;

use toolyard_core::Verdict;

use super::Entry;
use super::index::Index;
use crate::pattern::{HostPattern, PathPattern, Reach, TextPattern};
use crate::scope::Scope;

/// A compiled pattern, and the rule that it came from.
#[derive(Debug, Clone)]
pub(crate) struct Compiled<P> {
    pub(crate) pattern: P,
    pub(crate) entry: Arc<Entry>,
}

/// The rules of one verdict, sorted by what they match.
#[derive(Debug, Clone, Default)]
pub(crate) struct Table {
    /// Bare rules, by name.
    pub(crate) names: BTreeMap<String, Vec<Arc<Entry>>>,
    pub(crate) name_globs: Index<TextPattern>,
    /// `Tool(param:value)` rules, by tool and then by parameter.
    pub(crate) params: BTreeMap<String, BTreeMap<String, Index<TextPattern>>>,
    pub(crate) reads: PathRules,
    pub(crate) edits: PathRules,
    pub(crate) hosts: Index<HostPattern>,
    /// Rules for commands and for named things, by shell or kind.
    pub(crate) texts: BTreeMap<String, Index<TextPattern>>,
}

/// The `Read` or the `Edit` rules.
#[derive(Debug, Clone, Default)]
pub(crate) struct PathRules {
    pub(crate) patterns: Index<PathPattern>,
    /// The same patterns again, unless they allow.
    pub(crate) reach: Reach,
    /// The `!pattern` rules.
    pub(crate) exemptions: Vec<Compiled<PathPattern>>,
}

impl PathRules {
    pub(crate) fn insert(&mut self, pattern: PathPattern, entry: &Arc<Entry>) {
        if entry.verdict != Verdict::Allow {
            self.reach.insert(Compiled { pattern: pattern.clone(), entry: Arc::clone(entry) });
        }
        self.patterns.insert(pattern.pieces(), pattern, entry);
    }

    /// The rules that links in a session's folders lead elsewhere, as they read from there.
    pub(crate) fn through_links(&self, scope: Scope<'_>) -> Self {
        let mut moved = Self::default();
        for rule in self.patterns.iter() {
            for pattern in rule.pattern.through_links_in(scope) {
                moved.insert(pattern, &rule.entry);
            }
        }
        for Compiled { pattern, entry } in &self.exemptions {
            let patterns = pattern.exemptions_through_links(scope).into_iter();
            let compiled = |pattern| Compiled { pattern, entry: Arc::clone(entry) };
            moved.exemptions.extend(patterns.map(compiled));
        }
        moved
    }

    /// The exemptions that can lift `rule`: later ones from its source, if it is relative.
    pub(crate) fn exemptions_from<'a>(
        &'a self,
        rule: &'a Compiled<PathPattern>,
    ) -> impl Iterator<Item = &'a PathPattern> {
        let applies = |exemption: &&Compiled<PathPattern>| {
            rule.pattern.was_relative
                && exemption.entry.position > rule.entry.position
                && exemption.entry.origin.source == rule.entry.origin.source
                && exemption.entry.origin.other_start == rule.entry.origin.other_start
        };
        self.exemptions.iter().filter(applies).map(|exemption| &exemption.pattern)
    }
}
