//! Finds the rules of one verdict that match a call, over all of a session's rule sets.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use toolyard_core::{Access, Extent, NamedAccess, RunAccess, Verdict};

use crate::pattern::{PathPattern, Place, Spelling, normal_host};
use crate::rules::table::{Compiled, PathRules, Table};
use crate::rules::{Entry, kind};
use crate::scope::{PathUse, Scope, is_known, spellings};
use crate::{RuleSet, Source, Subject, ToolName, worktrees};

/// Of the rules that have matched so far, the one to report.
#[derive(Default, Clone, Copy)]
pub(crate) struct Best<'a>(pub(crate) Option<&'a Entry>);

impl<'a> Best<'a> {
    /// Keeps `entry` if it outranks the best so far, and says whether it did.
    pub(crate) fn offer(&mut self, entry: impl Into<Option<&'a Entry>>) -> bool {
        let rank = |entry: &Entry| (entry.origin.source, entry.position);
        let better = entry.into().filter(|&new| self.0.is_none_or(|old| rank(new) < rank(old)));
        self.0 = better.or(self.0);
        better.is_some()
    }
}

/// A session's rules of one verdict.
#[derive(Clone, Copy)]
pub(crate) struct Lookup<'a> {
    pub(crate) scope: Scope<'a>,
    verdict: Verdict,
    /// A rule for Bash binds PowerShell's commands too.
    crosses_shells: bool,
}

impl<'a> Scope<'a> {
    pub(crate) fn rules(self, verdict: Verdict) -> Lookup<'a> {
        Lookup { scope: self, verdict, crosses_shells: verdict != Verdict::Allow }
    }
}

impl<'a> Lookup<'a> {
    fn tables(self) -> impl Iterator<Item = &'a Table> {
        let own = self.scope.permissions;
        let counts = move |set: &&Arc<RuleSet>| {
            self.restricts() || !(own.distrusts_workspace && set.is_from_workspace)
        };
        own.rules
            .iter()
            .filter(counts)
            .chain(&own.linked_rules)
            .map(move |set| set.table(self.verdict))
    }

    /// For a hook's `if`, whose script may be written for one shell.
    pub(crate) fn within_each_shell(self) -> Self {
        Self { crosses_shells: false, ..self }
    }

    /// Whether it is a PowerShell command that rules for Bash bind too.
    fn crosses_to(self, run: &RunAccess) -> bool {
        self.crosses_shells && run.shell == kind::POWERSHELL
    }

    fn restricts(self) -> bool {
        self.verdict != Verdict::Allow
    }

    /// The best match, if rules from its source count. Managed rules outrank all others, so no
    /// match that counts can be hidden behind one that does not.
    fn counted(self, best: Option<&'a Entry>) -> Option<&'a Entry> {
        let all_count = self.restricts() || !self.scope.permissions.only_managed_allow_rules;
        best.filter(|entry| all_count || entry.origin.source == Source::Managed)
    }

    /// A bare rule for the tool. An exact rule for the name `except` does not count.
    pub(crate) fn tool(self, tool: &ToolName, except: Option<&str>) -> Option<&'a Entry> {
        let mut best = Best::default();
        for name in tool.names().chain(tool.servers()).filter(|&name| Some(name) != except) {
            best.offer(self.exact_name(name));
        }
        // `mcp__a__*` must not grant the tools of a server called `a__b`.
        let is_for_its_server = |entry: &Entry| {
            let mut rests = tool.servers().filter_map(|server| entry.text.strip_prefix(server));
            rests.any(|rest| rest.starts_with("__"))
        };
        for table in self.tables() {
            for name in tool.names() {
                table.name_globs.candidates(name, |rule| {
                    if rule.pattern.matches(name)
                        && (self.restricts() || is_for_its_server(&rule.entry))
                    {
                        best.offer(&*rule.entry);
                    }
                });
            }
        }
        self.counted(best.0)
    }

    pub(crate) fn exact_name(self, name: &str) -> Option<&'a Entry> {
        let mut best = Best::default();
        for entry in self.tables().filter_map(|table| table.names.get(name)).flatten() {
            best.offer(&**entry);
        }
        best.0
    }

    /// A bare deny or ask rule for this kind of access.
    pub(crate) fn kind(self, access: &Access) -> Option<&'a Entry> {
        match access {
            // People write `Bash` for commands of any kind, and `PowerShell` for that shell alone.
            Access::Run(run) if self.crosses_to(run) => {
                self.exact_name(kind::POWERSHELL).or_else(|| self.exact_name(kind::BASH))
            }
            Access::Run(run) => self.exact_name(&run.shell),
            Access::Host(_) => self.exact_name(kind::HOST),
            Access::Named(named) => self.exact_name(&named.kind),
            Access::Read(_) => self.exact_name(kind::READ),
            Access::Write(_) | Access::Remove(_) => {
                let hidden = self.exact_name(kind::READ).filter(|_| self.verdict == Verdict::Deny);
                self.exact_name(kind::EDIT).or(hidden)
            }
            _ => None,
        }
    }

    /// A `Tool(param:value)` rule.
    pub(crate) fn param(self, subject: &Subject<'_>) -> Option<&'a Entry> {
        let mut best = Best::default();
        for table in self.tables() {
            let params = subject.tool.names().filter_map(|name| table.params.get(name));
            for (param, index) in params.flatten() {
                let value = match subject.input.get(param) {
                    Some(Value::String(text)) => Cow::Borrowed(text.as_str()),
                    Some(value @ (Value::Bool(_) | Value::Number(_))) => value.to_string().into(),
                    _ => continue,
                };
                index.candidates(&value, |rule| {
                    best.offer(rule.pattern.matches(&value).then_some(&*rule.entry));
                });
            }
        }
        best.0
    }

    /// A rule whose specifier matches this access, leaving aside its operands.
    pub(crate) fn access(self, access: &Access, tool: &ToolName) -> Option<&'a Entry> {
        self.counted(match access {
            Access::Run(run) => self.command(run),
            Access::Host(host) => self.host(&host.host, false),
            Access::Named(named) => self.named(named, tool),
            _ => self.path_access(access),
        })
    }

    fn command(self, run: &RunAccess) -> Option<&'a Entry> {
        let mut best = Best::default();
        let hidden = if self.restricts() { run.hidden_forms.as_slice() } else { &[] };
        let exact_only = !self.restricts() && run.exact_rule_only;
        let other_shell = self.crosses_to(run).then_some(kind::BASH);
        for form in std::iter::once(&run.text).chain(&run.forms).chain(hidden) {
            for shell in std::iter::once(run.shell.as_str()).chain(other_shell) {
                best.offer(self.text(shell, form.trim(), exact_only));
                if self.restricts() && (form.contains("  ") || form.contains(['\t', '\n'])) {
                    let spaced = form.split_whitespace().collect::<Vec<_>>().join(" ");
                    best.offer(self.text(shell, &spaced, false));
                }
            }
        }
        best.0
    }

    fn named(self, named: &NamedAccess, tool: &ToolName) -> Option<&'a Entry> {
        let mut best = Best::default();
        // A kind that is named after its tool goes by the tool's other names too: `Task(Explore)`
        // means `Agent(Explore)`.
        let aliases =
            tool.names().filter(|name| tool.original() == named.kind && *name != named.kind);
        for kind in std::iter::once(named.kind.as_str()).chain(aliases) {
            best.offer(self.text(kind, named.name.trim(), false));
            if self.restricts()
                && let Some((name, _)) = named.name.split_once(char::is_whitespace)
            {
                best.offer(self.text(kind, name, false));
            }
        }
        best.0
    }

    fn text(self, kind: &str, text: &str, exact_only: bool) -> Option<&'a Entry> {
        let mut best = Best::default();
        for index in self.tables().filter_map(|table| table.texts.get(kind)) {
            index.candidates(text, |rule| {
                if (!exact_only || rule.pattern.is_exact()) && rule.pattern.matches(text) {
                    best.offer(&*rule.entry);
                }
            });
        }
        best.0
    }

    pub(crate) fn host(self, host: &str, exact_only: bool) -> Option<&'a Entry> {
        let mut best = Best::default();
        let host = normal_host(host);
        for table in self.tables() {
            table.hosts.candidates(&host, |rule| {
                if (!exact_only || rule.pattern.is_exact()) && rule.pattern.matches(&host) {
                    best.offer(&*rule.entry);
                }
            });
        }
        self.counted(best.0)
    }

    fn path_access(self, access: &Access) -> Option<&'a Entry> {
        let (usage, path) = PathUse::of(access)?;
        if self.path_rules(usage).next().is_none() || !is_known(path) {
            return None;
        }
        let is_tree = path.extent() == Extent::Tree;
        if !self.restricts() {
            let found = self.path(usage, path.resolved(), is_tree, true);
            return found.or_else(|| self.through_far_link(usage, path.resolved(), is_tree));
        }
        let is_removal = matches!(access, Access::Remove(_));
        // Reading a tree whose contents are hidden is left to the filter, or to the walk.
        let as_contents =
            is_removal || is_tree && (usage == PathUse::Change || self.verdict == Verdict::Ask);
        let mut best = Best::default();
        for spelling in spellings(path) {
            best.offer(self.path(usage, spelling, true, as_contents));
        }
        best.0
    }

    /// An allow rule that starts with a link such as `/tmp` on the workspace's machine, and covers
    /// this real path. On one machine, such a link is followed when the rule is compiled.
    fn through_far_link(self, usage: PathUse, real: &Path, is_folder: bool) -> Option<&'a Entry> {
        let own = self.scope.permissions;
        let mut best = Best::default();
        for (link, target) in own.far_links.iter().filter(|_| !own.distrusts_workspace) {
            let Ok(rest) = real.strip_prefix(target) else { continue };
            let typed = Path::new("/").join(link).join(rest);
            let spelling = Spelling::of(&typed);
            let names: Vec<_> = spelling.names().collect();
            let place = Place { names: &names, is_folder, as_contents: true };
            for rules in self.path_rules(usage) {
                rules.patterns.candidates(spelling.as_str(), |rule| {
                    if rule.pattern.starts_at(link) && self.binds(rules, rule, place) {
                        best.offer(&*rule.entry);
                    }
                });
            }
        }
        best.0
    }

    /// A rule that matches one spelling of a path or, unless it allows, what that is a worktree's
    /// copy of. The flags are those of [`Place`].
    pub(crate) fn path(
        self,
        usage: PathUse,
        path: &Path,
        is_folder: bool,
        as_contents: bool,
    ) -> Option<&'a Entry> {
        self.path_rules(usage).next()?;
        let found = self.very_path(usage, path, is_folder, as_contents);
        if found.is_some() || !self.restricts() {
            return found;
        }
        worktrees::originals(path)
            .find_map(|path| self.very_path(usage, &path, is_folder, as_contents))
    }

    fn very_path(
        self,
        usage: PathUse,
        path: &Path,
        is_folder: bool,
        as_contents: bool,
    ) -> Option<&'a Entry> {
        let mut best = Best::default();
        let spelling = Spelling::of(path);
        let names = std::cell::LazyCell::new(|| spelling.names().collect::<Vec<_>>());
        for rules in self.path_rules(usage) {
            rules.patterns.candidates(spelling.as_str(), |rule| {
                if self.binds(rules, rule, Place { names: &names, is_folder, as_contents }) {
                    best.offer(&*rule.entry);
                }
            });
        }
        best.0
    }

    /// As in gitignore, an exemption lifts a rule only at the level where the rule matches.
    fn binds(self, rules: &PathRules, rule: &Compiled<PathPattern>, place: Place<'_>) -> bool {
        if rules.exemptions_from(rule).next().is_none() {
            return rule.pattern.covers(place, self.scope);
        }
        place.and_above().any(|level| {
            let exempt = Place { as_contents: true, ..level };
            rule.pattern.matches(level, self.scope)
                && !rules.exemptions_from(rule).any(|pattern| pattern.matches(exempt, self.scope))
        })
    }

    /// The path rules that bind this use. A `Read` deny rule binds changes too.
    pub(crate) fn path_rules(self, usage: PathUse) -> impl Iterator<Item = &'a PathRules> {
        let reads = usage == PathUse::Read || self.verdict == Verdict::Deny;
        let edits = usage == PathUse::Change;
        self.tables()
            .flat_map(move |table| [reads.then_some(&table.reads), edits.then_some(&table.edits)])
            .flatten()
            .filter(|rules| !rules.patterns.is_empty())
    }

    /// A rule that an opaque command or an unknown path might be hiding from.
    pub(crate) fn might_hide_from(self, access: &Access) -> Option<&'a Entry> {
        let mut best = Best::default();
        if let Access::Run(run) = access
            && run.opaque
        {
            let hides_from_bash = self.crosses_to(run) && !run.shows_its_programs;
            let other_shell = hides_from_bash.then_some(kind::BASH);
            for shell in std::iter::once(run.shell.as_str()).chain(other_shell) {
                for index in self.tables().filter_map(|table| table.texts.get(shell)) {
                    best.offer(index.iter().next().map(|rule| &*rule.entry));
                }
            }
        } else if let Some((usage, path)) = PathUse::of(access)
            && !is_known(path)
        {
            for rules in self.path_rules(usage) {
                best.offer(rules.patterns.iter().next().map(|rule| &*rule.entry));
            }
        }
        best.0
    }
}
