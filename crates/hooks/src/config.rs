//! Reading the `hooks` value of a settings or agent file.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use crate::command::{CommandHook, Launch};
use crate::event::EVENT_NAMES;
use crate::hooks::Handler;
use crate::{HookContext, HookOptions, Hooks};

const GROUP_KEYS: &[&str] = &["matcher", "hooks"];
const HANDLER_KEYS: &[&str] =
    &["type", "command", "args", "shell", "timeout", "if", "async", "onFailure"];
const GROUP_SHAPE: &str = r#"{"matcher": "Edit", "hooks": [{"type": "command", "command": "…"}]}"#;

/// A fault in a hook's configuration, or a part of it that was skipped.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ConfigProblem {
    /// Where it is within the `hooks` value, as a JSON Pointer: `/PreToolUse/0/matcher`.
    pub pointer: String,
    /// What is wrong.
    pub message: String,
}

impl ConfigProblem {
    pub(crate) fn new(pointer: impl Into<String>, message: impl Into<String>) -> Self {
        Self { pointer: pointer.into(), message: message.into() }
    }
}

impl Hooks {
    /// Reads the `hooks` value of a settings or agent file. Returns the hooks, and a warning for
    /// each event or type of handler that is not supported and each key that looks misspelt.
    ///
    /// `check_rule` says what is wrong with the permission rule in an `if`.
    ///
    /// # Errors
    ///
    /// If a supported hook is malformed. Skipping it could switch a guard off.
    pub fn from_json(
        value: &Value,
        check_rule: impl Fn(&str) -> Result<(), String>,
    ) -> Result<(Self, Vec<ConfigProblem>), ConfigProblem> {
        Self::from_json_with(value, check_rule, &HookContext::default())
    }

    /// As [`from_json`](Self::from_json), for hooks that have variables or limits.
    #[doc(hidden)] // For the crates of toolyard that read files.
    pub fn from_json_with(
        value: &Value,
        check_rule: impl Fn(&str) -> Result<(), String>,
        context: &HookContext,
    ) -> Result<(Self, Vec<ConfigProblem>), ConfigProblem> {
        let mut reader =
            Reader { hooks: Self::default(), warnings: Vec::new(), check_rule, context };
        let events = Node { value, pointer: String::new() };
        if !value.is_null() {
            for name in events.object("`hooks` must be an object whose keys are events")?.keys() {
                reader.event(name, &events.child(name))?;
            }
        }
        Ok((reader.hooks, reader.warnings))
    }
}

struct Reader<'a, F> {
    context: &'a HookContext,
    hooks: Hooks,
    warnings: Vec<ConfigProblem>,
    check_rule: F,
}

impl<F: Fn(&str) -> Result<(), String>> Reader<'_, F> {
    fn event(&mut self, name: &str, groups: &Node<'_>) -> Result<(), ConfigProblem> {
        let Some(event) = EVENT_NAMES.into_iter().find(|event| *event == name) else {
            let hint = match near_miss(name, &EVENT_NAMES) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => format!("the supported events are {}", EVENT_NAMES.join(", ")),
            };
            self.warnings.push(groups.problem(format!("`{name}` hooks are skipped; {hint}")));
            return Ok(());
        };
        let shape = format!("`{name}` must be a list of entries such as {GROUP_SHAPE}");
        for group in groups.items(&shape)? {
            self.warn_of_misspelt_keys(&group, group.object(&shape)?, GROUP_KEYS);
            let matcher = group.child("matcher");
            let pattern = matcher.get(Value::as_str, "`matcher` must be a string")?;
            let options = HookOptions::default().matcher(pattern.unwrap_or_default());
            let options = options.map_err(|error| matcher.problem(error.message))?;
            if let Some(rule) = pattern.filter(|pattern| looks_like_a_rule(pattern)) {
                let advice = "it is matched against the tool's name, so put the rule in `if`";
                let warning = format!("the matcher `{rule}` can never match: {advice}");
                self.warnings.push(matcher.problem(warning));
            }
            for handler in group.child("hooks").items(&shape)? {
                self.handler(event, &handler, options.clone())?;
            }
        }
        Ok(())
    }

    fn handler(
        &mut self,
        event: &'static str,
        node: &Node<'_>,
        mut options: HookOptions,
    ) -> Result<(), ConfigProblem> {
        let fields =
            node.object(r#"a hook must be an object: {"type": "command", "command": "…"}"#)?;
        match node.child("type").get(Value::as_str, "`type` must be a string")? {
            None | Some("command") => self.warn_of_misspelt_keys(node, fields, HANDLER_KEYS),
            Some(other) => {
                let skipped = format!("a `{other}` hook is skipped; only `command` hooks are run");
                self.warnings.push(node.problem(skipped));
                return Ok(());
            }
        }
        let command = node.child("command");
        let text = command.value.as_str().filter(|text| !text.trim().is_empty());
        let command = text.ok_or_else(|| command.problem("a hook needs a `command` string"))?;

        let seconds = |value: &Value| {
            Duration::try_from_secs_f64(value.as_f64()?).ok().filter(|time| !time.is_zero())
        };
        let timeout =
            node.child("timeout").get(seconds, "`timeout` must be a number of seconds above 0")?;
        options.timeout = timeout.unwrap_or(options.timeout);

        let condition = node.child("if");
        if let Some(rule) = condition.get(Value::as_str, "`if` must be one permission rule")? {
            (self.check_rule)(rule).map_err(|cause| condition.problem(cause))?;
            options.condition = Some(rule.to_owned());
        }

        let on_failure = node.child("onFailure");
        let denies = |value: &Value| match value.as_str()? {
            "deny" => Some(true),
            "continue" => Some(false),
            _ => None,
        };
        let denies = on_failure.get(denies, r#"`onFailure` must be "deny" or "continue""#)?;
        options.deny_on_failure = denies.unwrap_or(false);
        let background =
            node.child("async").get(Value::as_bool, "`async` must be true or false")?;
        let background = background.unwrap_or(false);
        if background && options.deny_on_failure {
            return Err(on_failure.problem("an `async` hook cannot deny: the call does not wait"));
        }

        let hook = CommandHook {
            event,
            command: command.into(),
            launch: launch(node)?,
            background,
            variables: self.context.variables.clone(),
        };
        self.hooks.push(Handler::Command(Arc::new(hook)), options);
        Ok(())
    }

    fn warn_of_misspelt_keys(
        &mut self,
        node: &Node<'_>,
        found: &Map<String, Value>,
        known: &[&str],
    ) {
        for key in found.keys().filter(|key| !known.contains(&key.as_str())) {
            if let Some(meant) = near_miss(key, known) {
                let warning = format!("the key `{key}` is ignored; did you mean `{meant}`?");
                self.warnings.push(node.child(key).problem(warning));
            }
        }
    }
}

fn launch(handler: &Node<'_>) -> Result<Launch, ConfigProblem> {
    let strings = |value: &Value| {
        value.as_array()?.iter().map(|arg| arg.as_str().map(str::to_owned)).collect()
    };
    if let Some(args) = handler.child("args").get(strings, "`args` must be a list of strings")? {
        return Ok(Launch::Program(args));
    }
    let shell = |value: &Value| match value.as_str()? {
        "bash" => Some(Launch::Shell),
        "powershell" => Some(Launch::PowerShell),
        _ => None,
    };
    let shell = handler.child("shell").get(shell, r#"`shell` must be "bash" or "powershell""#)?;
    Ok(shell.unwrap_or(Launch::Shell))
}

/// Whether it is like `Bash(git *)`, whose parentheses hold what no tool's name does.
fn looks_like_a_rule(matcher: &str) -> bool {
    matcher.strip_suffix(')').and_then(|rest| rest.split_once('(')).is_some_and(|(name, inside)| {
        !name.is_empty()
            && name.chars().all(|c| c.is_ascii_alphabetic())
            && inside.contains([' ', ':', '/'])
            && !inside.contains(['|', '?'])
    })
}

fn near_miss<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    known.iter().copied().find(|name| {
        let slips = strsim::osa_distance(&word.to_lowercase(), &name.to_lowercase());
        slips <= (name.len() / 4).min(2)
    })
}

/// A value that knows where it is. A missing one is null.
struct Node<'a> {
    value: &'a Value,
    pointer: String,
}

impl<'a> Node<'a> {
    fn child(&self, key: &str) -> Self {
        let escaped = key.replace('~', "~0").replace('/', "~1");
        Self { value: &self.value[key], pointer: format!("{}/{escaped}", self.pointer) }
    }

    fn problem(&self, message: impl Into<String>) -> ConfigProblem {
        ConfigProblem::new(&self.pointer, message)
    }

    fn get<T>(
        &self,
        read: impl Fn(&'a Value) -> Option<T>,
        otherwise: &str,
    ) -> Result<Option<T>, ConfigProblem> {
        let given = (!self.value.is_null()).then_some(self.value);
        given.map(|value| read(value).ok_or_else(|| self.problem(otherwise))).transpose()
    }

    fn object(&self, otherwise: &str) -> Result<&'a Map<String, Value>, ConfigProblem> {
        self.value.as_object().ok_or_else(|| self.problem(otherwise))
    }

    fn items(&self, otherwise: &str) -> Result<Vec<Self>, ConfigProblem> {
        let items = self.value.as_array().ok_or_else(|| self.problem(otherwise))?;
        let node = |(index, value)| Self { value, pointer: format!("{}/{index}", self.pointer) };
        Ok(items.iter().enumerate().map(node).collect())
    }
}
