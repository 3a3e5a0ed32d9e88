//! A `SKILL.md` file, or a command's file.

use std::path::PathBuf;

use serde_json::Value;
use toolyard_core::Verdict;
use toolyard_hooks::{HookOwner, Hooks};

use super::body::{Body, Shell};
use crate::agent::effort;
use crate::library::frontmatter::{self, Fields};
use crate::library::{Definition, Kind, Source, Variables, check_name, first_line, hyphenated};
use crate::rules::{check_unfilled, one_each};

#[derive(Clone)]
pub(crate) struct Skill {
    pub(super) description: String,
    pub(super) argument_hint: Option<String>,
    /// With all else that helps the model to choose it.
    pub(super) for_the_model: String,
    pub(super) body: Body,
    pub(super) variables: Variables,
    /// The real path of its plugin, if its text names that.
    pub(super) plugin_folder: Option<PathBuf>,
    /// Its text has the variable for its own folder.
    pub(super) names_own_folder: bool,
    /// Its plugin's lasting folder, if it uses that.
    pub(super) data_folder: Option<PathBuf>,
    pub(super) grants: Vec<String>,
    pub(crate) denials: Vec<String>,
    pub(super) hooks: Hooks,
    pub(super) fork: Option<Fork>,
    pub(super) model_may_load: bool,
    pub(super) person_may_run: bool,
}

/// How a skill with `context: fork` runs.
#[derive(Clone)]
pub(super) struct Fork {
    pub(super) agent: Option<String>,
    pub(super) model: Option<String>,
    pub(super) effort: Option<String>,
    pub(super) in_background: bool,
}

impl Definition for Skill {
    fn parse(whole: &str, source: &mut Source<'_>) -> Result<(String, Self), String> {
        let (mut fields, text) = frontmatter::split(whole)?;
        if text.is_empty() {
            return Err("it has no instructions".to_owned());
        }
        let name = read_names(&mut fields, source)?;

        let description = fields.text("description")?.unwrap_or_else(|| first_line(text));
        let argument_hint = fields.text("argument-hint")?;
        let mut for_the_model = read_reach(&mut fields, source) + &description;
        if let Some(when) = fields.text("when_to_use")? {
            for_the_model += &format!(" {when}");
        }
        if let Some(hint) = &argument_hint {
            for_the_model += &format!(" Arguments: {hint}");
        }

        let fork = read_fork(&mut fields, source)?;
        let file = source.file;
        let mut variables = Variables::of(file);
        variables.set_path("SKILL_DIR", file.folder());
        let effort = fork.as_ref().and_then(|fork| fork.effort.as_deref());
        variables.set("EFFORT", effort.unwrap_or("default"));

        let plugin = file.place.plugin.as_ref();
        let names_plugin = plugin.is_some() && text.contains("_PLUGIN_ROOT}");
        let plugin_folder = file.place.real_path.clone().filter(|_| names_plugin);
        let data_folder =
            plugin.filter(|_| whole.contains("_PLUGIN_DATA")).map(|it| it.data.clone());

        let names = read_argument_names(&mut fields)?;
        let skill = Self {
            description,
            argument_hint,
            for_the_model,
            grants: read_grants(&mut fields, source)?,
            denials: read_denials(&mut fields, source)?,
            body: Body::parse(text, &names, read_shell(&mut fields, source), source),
            hooks: source.hooks(fields.take("hooks"), owner(fork.as_ref()), &variables)?,
            variables,
            plugin_folder,
            names_own_folder: text.contains("_SKILL_DIR}"),
            data_folder,
            fork,
            model_may_load: fields.flag("disable-model-invocation")? != Some(true),
            person_may_run: read_person_may_run(&mut fields, source),
        };
        fields.warn_of_unused_settings(source);
        Ok((name, skill))
    }
}

fn read_person_may_run(fields: &mut Fields, source: &mut Source<'_>) -> bool {
    match fields.flag("user-invocable") {
        Ok(may_run) => may_run != Some(false),
        Err(why) => {
            source.warn(format!("{why}, so only the model loads it"));
            false
        }
    }
}

/// A forked skill's hooks belong to its agent.
fn owner(fork: Option<&Fork>) -> HookOwner {
    if fork.is_some() { HookOwner::Agent } else { HookOwner::Skill }
}

/// Returns the main name, and gives the others to `source`.
fn read_names(fields: &mut Fields, source: &mut Source<'_>) -> Result<String, String> {
    let file = source.file;
    let written = fields.text("name")?;
    source.labels.extend(written.clone());
    let written = written.map(|name| hyphenated(&name));
    if file.kind == Kind::Command {
        source.labels.extend(written);
        source.labels.push(hyphenated(&file.stem()));
        let mut parts = file.subfolders.clone();
        parts.push(hyphenated(&file.stem()));
        return Ok(parts.join(":"));
    }
    let folder = file.folder().file_name().unwrap_or_default().to_string_lossy().into_owned();
    let by_folder = hyphenated(&folder);
    source.labels.push(folder);
    source.aliases.push(by_folder.clone());
    if file.subfolders.len() > 1 {
        source.aliases.push(file.subfolders.join(":"));
    }
    // A title such as `C++ (modern)` is only for show.
    Ok(written.filter(|name| check_name(name).is_ok()).unwrap_or(by_folder))
}

/// Says where the skill applies. It starts the description, whose end may be cut.
fn read_reach(fields: &mut Fields, source: &mut Source<'_>) -> String {
    let mut reach = String::new();
    if let Some(subfolder) = &source.file.place.subfolder {
        reach += &format!("(For work in {subfolder}/.) ");
    }
    match fields.list("paths") {
        Ok(None) => {}
        Ok(Some(paths)) => {
            reach += &format!("(Only for work on {}.) ", paths.join(", "));
            source.warn("`paths` is told to the model, but what it restricts is not restricted");
        }
        Err(why) => source.warn(format!("{why}, so what it restricts is not restricted")),
    }
    reach
}

/// Some files describe each argument, in a list of objects with a `name`.
fn read_argument_names(fields: &mut Fields) -> Result<Vec<String>, String> {
    let name = |item: &Value| {
        let name = item.get("name").unwrap_or(item).as_str();
        name.map(str::to_owned).ok_or("`arguments` must be a list of names".to_owned())
    };
    let names = match fields.take("arguments") {
        None => Vec::new(),
        Some(Value::Array(items)) => items.iter().map(name).collect::<Result<_, _>>()?,
        Some(one) => vec![name(&one)?],
    };
    Ok(frontmatter::split_list(&names.join(" ")))
}

fn read_grants(fields: &mut Fields, source: &mut Source<'_>) -> Result<Vec<String>, String> {
    let rules = one_each(fields.list("allowed-tools")?.unwrap_or_default());
    if rules.is_empty() || !source.may_grant("`allowed-tools`") {
        return Ok(Vec::new());
    }
    if source.switches.no_grants {
        source.warn("`allowed-tools` grants nothing, because only managed settings may allow");
        return Ok(Vec::new());
    }
    let mut grants = Vec::new();
    for rule in rules {
        match check_unfilled(Verdict::Allow, &rule) {
            Ok(None) => grants.push(rule),
            Ok(Some(doubt)) => {
                source.warn(doubt);
                grants.push(rule);
            }
            Err(why) => source.warn(format!("{why}. It grants nothing")),
        }
    }
    Ok(grants)
}

fn read_denials(fields: &mut Fields, source: &mut Source<'_>) -> Result<Vec<String>, String> {
    let rules = one_each(fields.list("disallowed-tools")?.unwrap_or_default());
    for rule in &rules {
        if let Some(doubt) = check_unfilled(Verdict::Deny, rule)? {
            source.warn(doubt);
        }
    }
    Ok(rules)
}

fn read_shell(fields: &mut Fields, source: &mut Source<'_>) -> Shell {
    match fields.harmless_text("shell", source).map(|name| name.to_lowercase()).as_deref() {
        None | Some("bash") => Shell::Bash,
        Some("powershell") => Shell::PowerShell,
        Some(other) => {
            source
                .warn(format!("the shell `{other}` is not supported, so its commands run in bash"));
            Shell::Bash
        }
    }
}

fn read_fork(fields: &mut Fields, source: &mut Source<'_>) -> Result<Option<Fork>, String> {
    match fields.take("context") {
        Some(context) if context.as_str().is_some_and(|it| it.eq_ignore_ascii_case("fork")) => {
            return Ok(Some(Fork {
                agent: fields.text("agent")?,
                model: fields.harmless_text("model", source).filter(|name| name != "inherit"),
                effort: effort::read(fields, source),
                in_background: fields.flag("background")? == Some(true),
            }));
        }
        Some(context) if context != "inherit" && context != "inline" => {
            source.warn("`context` is not `fork`, so the skill runs in the conversation itself");
        }
        _ => {}
    }
    fields.take("background");
    for key in ["agent", "model", "effort"] {
        if fields.take(key).is_some_and(|value| value != "inherit") {
            source.warn(format!("the field `{key}` has no effect without `context: fork`"));
        }
    }
    Ok(None)
}
