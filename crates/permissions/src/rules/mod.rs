//! Rules, from their text to tables that are quick to search.

mod compile;
pub(crate) mod index;
pub(crate) mod origin;
pub(crate) mod rule;
pub(crate) mod table;

use std::borrow::Borrow;
use std::sync::Arc;

use toolyard_core::Verdict;

use self::compile::Compiler;
use self::table::Table;
use crate::{Origin, Rule, RuleError, Source};

/// The kinds of access whose names are part of the rule syntax.
pub(crate) mod kind {
    pub(crate) const READ: &str = "Read";
    pub(crate) const EDIT: &str = "Edit";
    pub(crate) const HOST: &str = "WebFetch";
    pub(crate) const BASH: &str = "Bash";
    pub(crate) const POWERSHELL: &str = "PowerShell";

    /// The kind of path rule that someone who writes `name(pattern)` means.
    pub(crate) fn meant_by(name: &str) -> Option<&'static str> {
        match name {
            "Write" | "MultiEdit" | "NotebookEdit" => Some(EDIT),
            "Glob" | "Grep" | "LSP" => Some(READ),
            _ => None,
        }
    }
}

/// Compiled rules. They hold no session's directories, so one set serves any number of sessions.
#[derive(Debug, Clone, Default)]
pub struct RuleSet {
    entries: Vec<Arc<Entry>>,
    allow: Table,
    ask: Table,
    deny: Table,
}

/// A rule as it was added.
#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) verdict: Verdict,
    pub(crate) text: String,
    pub(crate) origin: Arc<Origin>,
    pub(crate) position: usize,
}

impl RuleSet {
    /// Adds a rule, and returns a warning if it can never match.
    ///
    /// A malformed deny or ask rule is an error. A malformed allow rule grants nothing, so it is
    /// left out with a warning. A pattern that starts with `/` has its links resolved now, which
    /// touches the file system.
    pub fn add(
        &mut self,
        verdict: Verdict,
        rule: &str,
        origin: &Origin,
    ) -> Result<Option<String>, RuleError> {
        match rule.parse().and_then(|rule| self.insert(verdict, &rule, origin, true)) {
            Ok(doubt) => Ok(doubt.map(|doubt| format!("the rule `{rule}` from {origin} {doubt}"))),
            Err(error) if verdict == Verdict::Allow => Ok(Some(error.found_in(origin).to_string())),
            Err(error) => Err(error.found_in(origin)),
        }
    }

    /// Adds all the rules of another set after these.
    pub fn extend(&mut self, other: impl Borrow<Self>) {
        let other = other.borrow();
        if self.is_empty() {
            return self.clone_from(other);
        }
        for entry in &other.entries {
            // It compiled before, and its warning has been given.
            let _ = self.add(entry.verdict, &entry.text, &entry.origin);
        }
    }

    /// Each rule's verdict, text and source, in the order of adding.
    pub fn iter(&self) -> impl Iterator<Item = (Verdict, &str, Source)> {
        self.entries.iter().map(|entry| (entry.verdict, entry.text.as_str(), entry.origin.source))
    }

    /// Whether it has no rules.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(crate) fn insert(
        &mut self,
        verdict: Verdict,
        rule: &Rule,
        origin: &Origin,
        resolves_links: bool,
    ) -> Result<Option<String>, RuleError> {
        let origin = match self.entries.last() {
            Some(last) if *last.origin == *origin => Arc::clone(&last.origin),
            _ => Arc::new(origin.clone()),
        };
        let position = self.entries.len();
        let entry = Arc::new(Entry { verdict, text: rule.to_string(), origin, position });
        let table = match verdict {
            Verdict::Allow => &mut self.allow,
            Verdict::Ask => &mut self.ask,
            _ => &mut self.deny,
        };
        let doubt = Compiler { table, entry: &entry, resolves_links }
            .compile(rule)
            .map_err(|cause| RuleError::new(&entry.text, cause))?;
        self.entries.push(entry);
        Ok(doubt)
    }

    pub(crate) fn table(&self, verdict: Verdict) -> &Table {
        match verdict {
            Verdict::Allow => &self.allow,
            Verdict::Ask => &self.ask,
            _ => &self.deny,
        }
    }
}
