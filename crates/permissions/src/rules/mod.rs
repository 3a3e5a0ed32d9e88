//! Rules, from their text to tables that are quick to search.

mod compile;
pub(crate) mod index;
pub(crate) mod origin;
pub(crate) mod rule;
pub(crate) mod table;

use std::borrow::Borrow;
use std::sync::{Arc, OnceLock};

use toolyard_core::Verdict;

use self::compile::Compiler;
use self::table::Table;
use crate::scope::Scope;
use crate::{Origin, Rule, RuleError, Source};

/// The kinds of access whose names are part of the rule syntax.
pub(crate) mod kind {
    pub(crate) const READ: &str = "Read";
    pub(crate) const EDIT: &str = "Edit";
    pub(crate) const HOST: &str = "WebFetch";
    pub(crate) const BASH: &str = "Bash";
    pub(crate) const POWERSHELL: &str = "PowerShell";
    pub(crate) const ALL: [&str; 5] = [READ, EDIT, HOST, BASH, POWERSHELL];

    /// The kind of path rule that someone who writes `name(pattern)` means.
    pub(crate) fn meant_by(name: &str) -> Option<&'static str> {
        match name {
            "Write" | "MultiEdit" | "NotebookEdit" | "ApplyPatch" | "apply_patch" => Some(EDIT),
            "Glob" | "Grep" | "LSP" => Some(READ),
            _ => None,
        }
    }
}

/// Compiled rules. They hold no session's directories, so one set serves any number of sessions.
#[derive(Debug, Clone, Default)]
pub struct RuleSet {
    pub(crate) entries: Vec<Arc<Entry>>,
    /// Its paths are another machine's, so their links are not looked up.
    pub(crate) is_elsewhere: bool,
    pub(crate) is_from_workspace: bool,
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
    /// How a reason names it, once it has decided a call.
    pub(crate) cited: OnceLock<String>,
}

impl RuleSet {
    /// An empty set for a session in a remote workspace. Adding to it touches no file.
    #[doc(hidden)] // For remote workspaces.
    pub fn elsewhere() -> Self {
        Self { is_elsewhere: true, ..Self::default() }
    }

    /// As [`elsewhere`](Self::elsewhere), for rules that the workspace may have written. Their allow
    /// rules count only for the tools that run there.
    #[doc(hidden)] // For remote workspaces.
    pub fn from_workspace() -> Self {
        Self { is_from_workspace: true, ..Self::elsewhere() }
    }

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
        let resolves_links = !self.is_elsewhere;
        match rule.parse().and_then(|rule| self.insert(verdict, &rule, origin, resolves_links)) {
            Ok(doubt) => Ok(doubt.map(|doubt| format!("the rule `{rule}` from {origin} {doubt}"))),
            Err(error) if verdict == Verdict::Allow => Ok(Some(error.found_in(origin).to_string())),
            Err(error) => Err(error.found_in(origin)),
        }
    }

    /// Adds all the rules of another set after these.
    pub fn extend(&mut self, other: impl Borrow<Self>) {
        let other = other.borrow();
        if self.is_empty() && !self.is_elsewhere {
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

    /// A warning for each rule whose name is not among those of these tools, but nearly is. Other
    /// unknown names pass, since a settings file may be shared with programs that have more tools.
    #[doc(hidden)] // For toolyard-dispatch, which knows the tools.
    pub fn misspelt_names(&self, tools: &[String]) -> Vec<String> {
        let known = || tools.iter().map(String::as_str).chain(kind::ALL);
        let warning = |entry: &Arc<Entry>| {
            let name = entry.text.split('(').next()?;
            let is_told =
                name != entry.text && kind::ALL.iter().any(|k| k.eq_ignore_ascii_case(name));
            let is_open = name.contains('*') || name.starts_with("mcp__");
            if is_told || is_open || known().any(|each| each == name) {
                return None;
            }
            let slips =
                |each: &str| strsim::osa_distance(&each.to_lowercase(), &name.to_lowercase());
            let meant = known().find(|each| slips(each) <= usize::from(each.len() >= 4))?;
            Some(format!(
                "the rule `{}` from {} can never match: no tool has that name; did you mean `{meant}`?",
                entry.text, entry.origin
            ))
        };
        self.entries.iter().filter_map(warning).collect()
    }

    /// The deny and ask rules that links in a session's folders lead elsewhere, if there are any.
    pub(crate) fn through_links(&self, scope: Scope<'_>) -> Option<Self> {
        let [ask, deny] = [&self.ask, &self.deny].map(|table| Table {
            reads: table.reads.through_links(scope),
            edits: table.edits.through_links(scope),
            ..Table::default()
        });
        let lists = [&ask.reads, &ask.edits, &deny.reads, &deny.edits];
        let has_any = lists.iter().any(|rules| !rules.patterns.is_empty());
        has_any.then(|| Self { ask, deny, ..Self::default() })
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
        let cited = OnceLock::new();
        let entry = Arc::new(Entry { verdict, text: rule.to_string(), origin, position, cited });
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
