//! Reading the `hooks` value of a settings file, a plugin, a skill or an agent's file.

mod action;
mod handler;
#[cfg(feature = "http")]
mod http;
mod node;

use std::sync::Arc;

use serde_json::{Map, Value};

use self::node::Node;
use crate::{HookContext, HookOptions, HookOwner, Hooks, Occasion};

const GROUP_KEYS: &[&str] = &["matcher", "hooks"];
const GROUP_SHAPE: &str = r#"{"matcher": "Edit", "hooks": [{"type": "command", "command": "…"}]}"#;
const NOT_ENFORCED: &str = "so what it would block is not enforced";

/// The events of Claude Code that never happen here, and at which a hook can forbid nothing.
const WATCHING_EVENTS: &[&str] = &[
    "CwdChanged",
    "DirectoryAdded",
    "FileChanged",
    "InstructionsLoaded",
    "MessageDisplay",
    "PermissionDenied",
    "Setup",
    "StopFailure",
    "WorktreeRemove",
];
/// Those at which it can.
const BLOCKING_EVENTS: &[&str] = &[
    "ConfigChange",
    "Elicitation",
    "ElicitationResult",
    "PostToolBatch",
    "TaskCompleted",
    "TaskCreated",
    "TeammateIdle",
    "UserPromptExpansion",
    "WorktreeCreate",
];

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
    /// If a command round a call is malformed, or a hook that must deny on failure is malformed or
    /// at an event that is not supported. Any other faulty hook is skipped, with a warning.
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
        let variables = context.variables.as_slice().into();
        let mut reader =
            Reader { hooks: Self::default(), warnings: Vec::new(), check_rule, context, variables };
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
    variables: Arc<[(String, String)]>,
    hooks: Hooks,
    warnings: Vec<ConfigProblem>,
    check_rule: F,
}

impl<F: Fn(&str) -> Result<(), String>> Reader<'_, F> {
    fn event(&mut self, name: &str, groups: &Node<'_>) -> Result<(), ConfigProblem> {
        let Some(event) = Occasion::ALL.into_iter().find(|event| event.name() == name) else {
            return self.unsupported_event(name, groups);
        };
        if self.context.owner == HookOwner::Agent && event.is_only_at_the_root() {
            let warning =
                format!("a `{name}` hook never runs, because a sub-agent has no such event");
            self.warnings.push(groups.problem(warning));
            return Ok(());
        }
        let shape = format!("`{name}` must be a list of entries such as {GROUP_SHAPE}");
        let list = match groups.items(&shape) {
            Ok(list) => list,
            Err(problem) => return self.skip(event, groups, problem),
        };
        for group in list {
            if let Err(problem) = self.group(event, &group, &shape) {
                self.skip(event, &group, problem)?;
            }
        }
        Ok(())
    }

    fn group(
        &mut self,
        event: Occasion,
        group: &Node<'_>,
        shape: &str,
    ) -> Result<(), ConfigProblem> {
        self.warn_of_misspelt_keys(group, group.object(shape)?, GROUP_KEYS);
        let mut options = HookOptions::default();
        if event.has_matcher() {
            let matcher = group.child("matcher");
            let pattern = matcher.get(Value::as_str, "`matcher` must be a string")?;
            let text = pattern.unwrap_or_default();
            let matching = options.read_matcher(text, self.context);
            options = matching.map_err(|error| matcher.problem(error.message))?;
            if let Some(rule) = pattern.filter(|pattern| looks_like_a_rule(pattern)) {
                let advice = "it is matched against the tool's name, so put the rule in `if`";
                let warning = format!("the matcher `{rule}` can never match: {advice}");
                self.warnings.push(matcher.problem(warning));
            }
        }
        let is_agents_stop = event == Occasion::Stop && self.context.owner == HookOwner::Agent;
        let event = if is_agents_stop { Occasion::SubagentStop } else { event };
        for handler in group.child("hooks").items(shape)? {
            if let Err(problem) = self.handler(event, is_agents_stop, &handler, options.clone()) {
                self.skip(event, &handler, problem)?;
            }
        }
        Ok(())
    }

    /// Leaves a faulty part out with a warning, or fails if nothing may run without that part.
    fn skip(
        &mut self,
        event: Occasion,
        part: &Node<'_>,
        mut problem: ConfigProblem,
    ) -> Result<(), ConfigProblem> {
        let is_command = part.value["type"].as_str().is_none_or(|kind| kind == "command");
        let guards_calls = event.is_about_a_call() && is_command;
        if guards_calls || (event.can_restrict() && has_required_hook(part.value)) {
            return Err(problem);
        }
        let name = event.name();
        problem.message = if event.can_restrict() {
            format!("{problem}; this `{name}` hook is skipped, {NOT_ENFORCED}")
        } else {
            format!("{problem}; this `{name}` hook is skipped")
        };
        self.warnings.push(problem);
        Ok(())
    }

    fn unsupported_event(&mut self, name: &str, groups: &Node<'_>) -> Result<(), ConfigProblem> {
        if groups.value.as_array().is_some_and(Vec::is_empty) {
            return Ok(());
        }
        let only_watches = WATCHING_EVENTS.contains(&name);
        let why = if only_watches || BLOCKING_EVENTS.contains(&name) {
            "that event is not supported".to_owned()
        } else if let Some(meant) = near_miss(name, &Occasion::ALL.map(Occasion::name)) {
            format!("there is no such event (did you mean `{meant}`?)")
        } else {
            "no such event is known".to_owned()
        };
        let skipped = format!("a `{name}` hook is skipped, because {why}");
        if only_watches {
            self.warnings.push(groups.problem(skipped));
        } else if has_required_hook(groups.value) {
            let advice = "it must not fail open, so remove the hook or its `onFailure`";
            return Err(
                groups.problem(format!("a `{name}` hook cannot run, because {why}; {advice}"))
            );
        } else {
            self.warnings.push(groups.problem(format!("{skipped}, {NOT_ENFORCED}")));
        }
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

/// It looks at every depth, since the part may be malformed. A misspelt value counts too.
fn has_required_hook(part: &Value) -> bool {
    match part {
        Value::Array(items) => items.iter().any(has_required_hook),
        Value::Object(fields) => {
            let on_failure = &part["onFailure"];
            let is_required = !on_failure.is_null() && handler::denies(on_failure) != Some(false);
            is_required || fields.values().any(has_required_hook)
        }
        _ => false,
    }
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
