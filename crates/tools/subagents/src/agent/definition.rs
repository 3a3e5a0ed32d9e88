//! An agent type, and the file that defines one.

use serde_json::{Map, Value};
use toolyard_core::{Mode, Verdict};
use toolyard_hooks::{HookOwner, Hooks};

use super::selection::Selection;
use super::{built_in, effort, fork};
use crate::library::frontmatter::{self, Fields, split_list};
use crate::library::{Definition, Source, Variables, first_line, hyphenated};
use crate::rules::{agent_types, check_rule, check_unfilled, one_each};

pub(crate) const DEFAULT_TURNS: u32 = 100;
const SHELLS: [&str; 2] = ["Bash", "PowerShell"];

#[derive(Clone, Default)]
pub(crate) struct AgentType {
    pub(crate) name: String,
    /// Every name that a rule or a hook may use for it.
    pub(crate) names: Vec<String>,
    pub(crate) description: String,
    pub(crate) prompt: String,
    pub(crate) tools: Selection,
    pub(crate) variables: Variables,
    /// The types in `tools: Agent(a, b)`.
    pub(crate) may_start: Option<Vec<String>>,
    pub(crate) ask_rules: Vec<String>,
    pub(crate) deny_rules: Vec<String>,
    pub(crate) model: Option<String>,
    pub(crate) effort: Option<String>,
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
        let file = source.file;
        // A plugin's agents need no frontmatter.
        let mut required = |key, for_plugin: String| match fields.text(key)? {
            Some(text) => Ok(text),
            None if file.place.plugin.is_some() => Ok(for_plugin),
            None => Err(format!("it needs frontmatter with a `{key}` field")),
        };
        let name = hyphenated(&required("name", file.stem())?);
        let description = required("description", first_line(body))?;
        if name.contains(':') {
            return Err(format!("the name `{name}` must have no `:`, which is for plugins' names"));
        }
        if file.place.plugin.is_some() && !file.subfolders.is_empty() {
            source.aliases.push(format!("{}:{name}", file.subfolders.join(":")));
        }
        let may_replace = file.place.plugin.as_ref().is_none_or(|plugin| plugin.is_preferred);
        let mut built_in = built_in::all(true).into_iter();
        let replaced = built_in.find(|it| may_replace && it.name.eq_ignore_ascii_case(&name));
        if name.eq_ignore_ascii_case(fork::NAME) || replaced.is_some() && !file.place.is_trusted {
            return Err(format!("the name `{name}` belongs to a built-in agent; choose another"));
        }
        let mut agent = Self {
            read_only: replaced.as_ref().is_some_and(|built_in| built_in.read_only),
            // With the built-in spelling, so that rules about that name still bind it.
            name: replaced.map_or(name, |built_in| built_in.name),
            description,
            prompt: body.to_owned(),
            variables: Variables::of(file),
            effort: effort::read(&mut fields, source),
            model: fields.text("model")?,
            skills: fields.list("skills")?.unwrap_or_default(),
            in_background: fields.flag("background")? == Some(true),
            ..Self::default()
        };
        agent.read_tools(&mut fields, source)?;
        agent.read_limits(&mut fields, source)?;
        agent.hooks = source.hooks(fields.take("hooks"), HookOwner::Agent, &agent.variables)?;
        if let Some(servers) = fields.take("mcpServers") {
            agent.read_servers(servers)?;
            if !agent.inline_servers.is_empty() && !source.may_grant("inline `mcpServers`") {
                agent.inline_servers.clear();
            }
            if !agent.inline_servers.is_empty() && file.place.is_far {
                source.warn(
                    "inline `mcpServers` will not be used, because the file is in a remote \
                     workspace; define them in the project's .mcp.json, and list their names here",
                );
                // The agent gets those that the project has, and its parent hears of the others.
                let servers = std::mem::take(&mut agent.inline_servers);
                agent.shared_servers.extend(servers.into_iter().map(|(name, _)| name));
            }
        }
        // Files copy this from skills. An agent has a conversation of its own anyway.
        if fields.take("context").is_some_and(|context| context != "fork") {
            source.warn("the field `context` has no effect in an agent file");
        }
        fields.warn_of_unused_settings(source);
        Ok((agent.name.clone(), agent))
    }
}

impl AgentType {
    fn read_tools(&mut self, fields: &mut Fields, source: &mut Source<'_>) -> Result<(), String> {
        self.tools.only = fields.list("tools")?;
        for entry in self.tools.only.iter_mut().flatten() {
            let Some((tool, pattern)) = entry.split_once('(') else { continue };
            let tool = tool.to_owned();
            if let Some(types) = agent_types(entry) {
                self.may_start.get_or_insert_default().extend(types);
            } else if pattern != "*)" {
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
        for entry in one_each(fields.list("disallowedTools")?.unwrap_or_default()) {
            if let Some(warning) = check_unfilled(Verdict::Deny, &entry)? {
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
