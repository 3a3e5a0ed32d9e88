use std::sync::Arc;

use toolyard_core::Verdict;

use super::table::{Compiled, Table};
use super::{Entry, kind};
use crate::Rule;
use crate::pattern::{HostPattern, PathPattern, TextPattern, other_unicode_forms};

/// Fields that hold a built-in tool's main argument, which `Tool(param:value)` may not test.
const MAIN_PARAMS: &[&str] = &["command", "file_path", "notebook_path", "path", "url"];
/// The kinds of access that use a file's definition, each with the parameter that names it.
const DEFINITIONS: [(&str, &str); 4] = [
    ("Agent", "subagent_type:"),
    ("Task", "subagent_type:"),
    ("Skill", "skill:"),
    ("Workflow", "name:"),
];

/// A warning's last words if the rule is in doubt, or the cause if it is malformed.
type Outcome = Result<Option<String>, &'static str>;

fn never(why: impl std::fmt::Display) -> Outcome {
    Ok(Some(format!("can never match: {why}")))
}

/// Puts one rule into the table for its verdict.
pub(super) struct Compiler<'a> {
    pub(super) table: &'a mut Table,
    pub(super) entry: &'a Arc<Entry>,
    pub(super) resolves_links: bool,
}

impl Compiler<'_> {
    pub(super) fn compile(mut self, rule: &Rule) -> Outcome {
        let doubt = self.spelling(rule)?;
        if rule.name() == "SlashCommand" && self.restricts() {
            return Ok(Some(
                "binds no command file: those are skills, so write `Skill(name)`".into(),
            ));
        }
        let specifier = rule.specifier().filter(|text| self.restricts() && !text.is_ascii());
        for form in specifier.into_iter().flat_map(other_unicode_forms) {
            // Whatever there is to say has been said of the rule as it was written.
            let _ = self.spelling(&Rule { specifier: Some(form), ..rule.clone() });
        }
        Ok(doubt)
    }

    fn spelling(&mut self, rule: &Rule) -> Outcome {
        let name = rule.name();
        let is_path = name == kind::READ || name == kind::EDIT;
        let Some(specifier) = rule.specifier().filter(|&text| is_path || text != "*") else {
            return self.bare(name);
        };
        if name.contains('*') {
            return never("a name with `*` takes no parentheses");
        }
        if let Some(host) = specifier.strip_prefix("domain:").filter(|_| name == kind::HOST) {
            return self.host(host.trim());
        }

        // `Agent(model:opus)` tests a parameter and `Skill(tools:lint)` is a name. The text does
        // not say which, so a deny or ask rule gets both readings.
        let is_shell = name == kind::BASH || name == kind::POWERSHELL;
        let is_built_in =
            is_path || is_shell || name == kind::HOST || kind::meant_by(name).is_some();
        let param = split_param(specifier)
            .filter(|_| self.restricts() && !(is_shell && specifier.ends_with(":*")));
        if let Some((param, value)) = param {
            if is_built_in && MAIN_PARAMS.contains(&param) {
                return never(format_args!("`{param}` cannot be tested as a parameter"));
            }
            self.param(name, param, value);
        }

        if is_path {
            self.path(name, specifier)
        } else if param.is_some() && is_built_in && !is_shell {
            Ok(None)
        } else if let Some(meant) = kind::meant_by(name) {
            never(format_args!("write `{meant}({specifier})`, which binds every tool"))
        } else if name == kind::HOST {
            never("write `WebFetch(domain:example.com)`")
        } else if name.starts_with("mcp__") && param.is_none() {
            never("an MCP tool takes only `(parameter:value)`, in deny and ask rules")
        } else {
            self.other_spellings_of_a_name(name, specifier);
            self.text(name, specifier)
        }
    }

    /// A call finds a skill or an agent by any of its names, in any letter case, and with or without
    /// a `/`. A restriction must bind however either side spells it.
    fn other_spellings_of_a_name(&mut self, kind: &str, specifier: &str) {
        let field = DEFINITIONS.iter().find(|(own, _)| *own == kind);
        let Some((_, field)) = field.filter(|_| self.restricts()) else { return };
        let name = specifier.strip_prefix(field).unwrap_or(specifier).trim_start_matches('/');
        let index = self.table.texts.entry(kind.to_owned()).or_default();
        for pattern in TextPattern::readings(name, true) {
            index.insert(pattern.pieces(), pattern, self.entry);
        }
    }

    fn restricts(&self) -> bool {
        self.entry.verdict != Verdict::Allow
    }

    fn bare(&mut self, name: &str) -> Outcome {
        let Some((before_star, _)) = name.split_once('*') else {
            self.table.names.entry(name.to_owned()).or_default().push(Arc::clone(self.entry));
            return Ok(None);
        };
        let names_server =
            before_star.strip_prefix("mcp__").is_some_and(|rest| rest.contains("__"));
        if !self.restricts() && !names_server {
            return never("in an allow rule, `*` in a name must follow `mcp__server__`");
        }
        let pattern = TextPattern::glob(name);
        self.table.name_globs.insert(pattern.pieces(), pattern, self.entry);
        Ok(None)
    }

    fn param(&mut self, tool: &str, param: &str, value: &str) {
        let pattern = TextPattern::glob(value);
        let params = self.table.params.entry(tool.to_owned()).or_default();
        params.entry(param.to_owned()).or_default().insert(pattern.pieces(), pattern, self.entry);
    }

    fn host(&mut self, host: &str) -> Outcome {
        if host.is_empty() {
            return Err("it names no host after `domain:`");
        }
        match HostPattern::parse(host) {
            Ok(pattern) => self.table.hosts.insert(pattern.pieces(), pattern, self.entry),
            Err(why) => return never(why),
        }
        Ok(None)
    }

    fn path(&mut self, name: &str, specifier: &str) -> Outcome {
        let restricts = self.restricts();
        let rules = if name == kind::READ { &mut self.table.reads } else { &mut self.table.edits };
        let origin = &self.entry.origin;
        let root = origin.root.as_deref();
        if let Some(exempt) = specifier.strip_prefix('!') {
            let pattern = PathPattern::parse(exempt, root, false)?;
            if !restricts || !pattern.is_relative() {
                return never("`!` works only with a relative pattern, in deny and ask rules");
            }
            let other = pattern.moved_start(None, origin.other_start.as_deref());
            for pattern in std::iter::once(pattern).chain(other) {
                rules.exemptions.push(Compiled { pattern, entry: Arc::clone(self.entry) });
            }
            return Ok(None);
        }
        let pattern = PathPattern::parse(specifier, root, restricts)?;
        let other = pattern
            .moved_start(origin.other_root.as_deref(), origin.other_start.as_deref())
            .filter(|_| restricts);
        for pattern in std::iter::once(pattern).chain(other) {
            let real = self.resolves_links.then(|| pattern.through_links()).flatten();
            for pattern in std::iter::once(pattern).chain(real) {
                rules.insert(pattern, self.entry);
            }
        }
        Ok(taken_literally(specifier).map(str::to_owned))
    }

    fn text(&mut self, name: &str, specifier: &str) -> Outcome {
        let ignores_case = self.restricts() && name == kind::POWERSHELL;
        let index = self.table.texts.entry(name.to_owned()).or_default();
        for pattern in TextPattern::readings(specifier, ignores_case) {
            index.insert(pattern.pieces(), pattern, self.entry);
        }
        // Outside a shell, `kit:*` also means each definition of the plugin `kit`.
        if name != kind::BASH && name != kind::POWERSHELL && specifier.ends_with(":*") {
            let pattern = TextPattern::glob(specifier);
            index.insert(pattern.pieces(), pattern, self.entry);
        }
        if let Some(meant) =
            kind::ALL.iter().find(|&&kind| kind != name && kind.eq_ignore_ascii_case(name))
        {
            return never(format_args!("names are case-sensitive, so write `{meant}`"));
        }
        let is_compound = !specifier.contains(['\'', '"', '\\', '(', '`'])
            && ["&&", " | ", "||", "; "].iter().any(|joint| specifier.contains(joint));
        if name == kind::BASH && is_compound && !self.restricts() {
            return never("each command of a line is matched alone, so write a rule for each");
        }
        Ok(None)
    }
}

/// What a path pattern holds that its writer is likely to have meant otherwise.
fn taken_literally(pattern: &str) -> Option<&'static str> {
    let braces = pattern.split_once('{').and_then(|(_, rest)| rest.split_once('}'));
    match pattern.as_bytes() {
        [b'$', b'{' | b'A'..=b'Z', ..] => {
            Some("takes its `$` literally: start with `~/` for home, or `/` for the project")
        }
        [drive, b':', b'/' | b'\\', ..] if drive.is_ascii_alphabetic() => {
            Some("takes its drive letter for a name: write `//c/folder/file`")
        }
        _ if braces.is_some_and(|(inside, _)| inside.contains(',')) => {
            Some("takes its braces literally: write one rule for each choice")
        }
        _ => None,
    }
}

fn split_param(specifier: &str) -> Option<(&str, &str)> {
    let (param, value) = specifier.split_once(':')?;
    let param = param.trim_end();
    let value = value.trim_start();
    let is_name = param.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-');
    (is_name && !param.is_empty() && !value.starts_with("//")).then_some((param, value))
}
