//! An agent type, and the file that defines one.

use serde_json::{Map, Value};
use toolyard_core::{Mode, Verdict};
use toolyard_hooks::Hooks;
use toolyard_permissions::{self as permissions, RuleSet};

use super::selection::Selection;
use super::{built_in, fork};
use crate::library::frontmatter::{self, Fields, split_list};
use crate::library::{Definition, Source, hyphenated};

pub(crate) const DEFAULT_TURNS: u32 = 100;
const SHELLS: [&str; 2] = ["Bash", "PowerShell"];

#[derive(Clone, Default)]
pub(crate) struct AgentType {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) prompt: String,
    pub(crate) tools: Selection,
    pub(crate) ask_rules: Vec<String>,
    pub(crate) deny_rules: Vec<String>,
    pub(crate) model: Option<String>,
    pub(crate) mode: Option<Mode>,
    pub(crate) read_only: bool,
    pub(crate) max_turns: Option<u32>,
    pub(crate) skills: Vec<String>,
    pub(crate) hooks: Hooks,
    pub(crate) shared_servers: Vec<String>,
    pub(crate) inline_servers: Map<String, Value>,
    pub(crate) in_background: bool,
    pub(crate) in_worktree: bool,
    pub(crate) has_manual: bool,
}

impl Definition for AgentType {
    fn parse(text: &str, source: &mut Source<'_>) -> Result<(String, Self), String> {
        let (mut fields, body) = frontmatter::split(text)?;
        let mut required = |key| {
            fields.text(key)?.ok_or_else(|| format!("it needs frontmatter with a `{key}` field"))
        };
        let name = hyphenated(&required("name")?);
        let description = required("description")?;
        let replaced =
            built_in::all(true).into_iter().find(|it| it.name.eq_ignore_ascii_case(&name));
        if name.eq_ignore_ascii_case(fork::NAME) || replaced.is_some() && !source.is_trusted {
            return Err(format!("the name `{name}` belongs to a built-in agent; choose another"));
        }
        let mut agent = Self {
            read_only: replaced.as_ref().is_some_and(|built_in| built_in.read_only),
            // With the built-in spelling, so that rules about that name still bind it.
            name: replaced.map_or(name, |built_in| built_in.name),
            description,
            prompt: body.to_owned(),
            model: fields.text("model")?,
            skills: fields.list("skills")?.unwrap_or_default(),
            in_background: fields.flag("background")?,
            ..Self::default()
        };
        agent.read_tools(&mut fields, source)?;
        agent.read_limits(&mut fields, source)?;
        if let Some(hooks) = fields.take("hooks").filter(|_| source.may_grant("`hooks`")) {
            let read = Hooks::from_json(&hooks, |rule| check_rule(Verdict::Ask, rule).map(drop));
            let (hooks, warnings) = read.map_err(|problem| format!("in `hooks`: {problem}"))?;
            for warning in &warnings {
                source.warn(warning);
            }
            agent.hooks = hooks.never_allowing();
        }
        if let Some(servers) = fields.take("mcpServers") {
            agent.read_servers(servers)?;
            if !agent.inline_servers.is_empty() && !source.may_grant("inline `mcpServers`") {
                agent.inline_servers.clear();
            }
        }
        fields.warn_of_the_rest(&["color", "version", "license", "metadata"], source);
        Ok((agent.name.clone(), agent))
    }
}

impl AgentType {
    fn read_tools(&mut self, fields: &mut Fields, source: &mut Source<'_>) -> Result<(), String> {
        self.tools.only = fields.list("tools")?;
        for entry in self.tools.only.iter_mut().flatten() {
            let Some((tool, pattern)) = entry.split_once('(') else { continue };
            let tool = tool.to_owned();
            if pattern != "*)" {
                check_rule(Verdict::Ask, &tool)?;
                source.warn(format!(
                    "`tools` takes names and not patterns such as `{entry}`, so every call of {tool} will ask"
                ));
                // A bare rule for a shell would yield to the sandbox, and one with a pattern does not.
                let is_shell = SHELLS.contains(&tool.as_str());
                self.ask_rules.push(if is_shell { format!("{tool}(**)") } else { tool.clone() });
            }
            *entry = tool;
        }
        for entry in fields.list("disallowedTools")?.unwrap_or_default() {
            if let Some(warning) = check_rule(Verdict::Deny, &entry)? {
                source.warn(warning);
            }
            // As a rule it also binds the other tools that run commands, such as Monitor.
            self.deny_rules.extend(SHELLS.contains(&entry.as_str()).then(|| entry.clone()));
            let list =
                if entry.contains('(') { &mut self.deny_rules } else { &mut self.tools.except };
            list.push(entry);
        }
        Ok(())
    }

    fn read_limits(&mut self, fields: &mut Fields, source: &mut Source<'_>) -> Result<(), String> {
        let mode = fields.text("permissionMode")?.map(|mode| mode.parse::<Mode>());
        // The parent's decision always counts too, so the loosest mode just follows the parent.
        self.mode = mode.transpose().map_err(|error| error.to_string())?;
        self.mode.take_if(|mode| *mode == Mode::BypassPermissions);
        if let Some(text) = fields.text("maxTurns")? {
            let turns = text.parse().ok().filter(|turns| *turns > 0);
            let turns =
                turns.ok_or(format!("`maxTurns` must be a whole number from 1, not `{text}`"))?;
            let more = format!("a `maxTurns` over {DEFAULT_TURNS}");
            self.max_turns = (turns <= DEFAULT_TURNS || source.may_grant(&more)).then_some(turns);
        }
        self.in_worktree = match fields.text("isolation")?.map(|it| it.to_lowercase()).as_deref() {
            None | Some("none") => false,
            Some("worktree") => true,
            Some(other) => return Err(format!("`isolation` must be `worktree`, not `{other}`")),
        };
        Ok(())
    }

    fn read_servers(&mut self, servers: Value) -> Result<(), String> {
        match servers {
            Value::String(names) => self.shared_servers.extend(split_list(&names)),
            Value::Array(all) => all.into_iter().try_for_each(|each| self.read_servers(each))?,
            Value::Object(inline) if inline.values().all(Value::is_object) => {
                self.inline_servers.extend(inline);
            }
            _ => {
                return Err(
                    "each of `mcpServers` must be a name, or a name with a server's fields".into(),
                );
            }
        }
        Ok(())
    }
}

/// Fails if a permission rule is malformed, and returns a warning if it can never match.
pub(crate) fn check_rule(verdict: Verdict, rule: &str) -> Result<Option<String>, String> {
    let origin = permissions::Origin::new(permissions::Source::Skill);
    let placeless = |text: String| text.replace(&format!(" from {origin}"), "");
    let added = RuleSet::default().add(verdict, rule, &origin);
    added.map(|warning| warning.map(placeless)).map_err(|error| placeless(error.to_string()))
}
