//! Reading one entry of an inner `hooks` list: the keys that every type has.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::node::Node;
use super::{ConfigProblem, NOT_ENFORCED, Reader};
use crate::external::{Action, External};
use crate::hooks::Handler;
use crate::{HookOptions, HookOwner, Occasion};

const KEYS: &[&str] = &[
    "type",
    "timeout",
    "if",
    "once",
    "onFailure",
    "command",
    "args",
    "shell",
    "async",
    "asyncRewake",
    "url",
    "headers",
    "allowedEnvVars",
    "prompt",
    "continueOnBlock",
];
const MODELS_TIME: Duration = Duration::from_secs(30);
const MAX_FROM_WORKSPACE: usize = 200;

impl<F: Fn(&str) -> Result<(), String>> Reader<'_, F> {
    pub(super) fn handler(
        &mut self,
        occasion: Occasion,
        is_agents_own: bool,
        node: &Node<'_>,
        mut options: HookOptions,
    ) -> Result<(), ConfigProblem> {
        if self.context.is_from_workspace && self.hooks.len() >= MAX_FROM_WORKSPACE {
            let fault = format!("a file in a remote workspace may have {MAX_FROM_WORKSPACE} hooks");
            return Err(node.problem(fault));
        }
        let fields =
            node.object(r#"a hook must be an object: {"type": "command", "command": "…"}"#)?;
        self.warn_of_misspelt_keys(node, fields, KEYS);
        let on_failure = node.child("onFailure");
        let denies =
            on_failure.get(denies, r#"`onFailure` must be "deny", "block" or "continue""#)?;
        options.deny_on_failure = denies == Some(true) && occasion.can_restrict();
        if denies == Some(true) && !occasion.can_restrict() {
            let event = occasion.name();
            let warning =
                format!("`onFailure` is not enforced: a `{event}` hook can block nothing");
            self.warnings.push(on_failure.problem(warning));
        }

        let mut rewakes = self.flag(node, "asyncRewake");
        let mut is_async = self.flag(node, "async") || rewakes;
        if is_async && options.deny_on_failure {
            let warning = "this hook is not run in the background, since it could not deny there";
            self.warnings.push(on_failure.problem(warning));
            is_async = false;
            rewakes = false;
        }

        let action = self.action(node, rewakes)?;
        if let Action::Impossible { kind, why } = &action {
            let hook = format!("a `{}` hook of the type `{kind}`", occasion.name());
            self.warnings.push(node.problem(if options.deny_on_failure {
                format!("{hook} cannot run, because {why}, so it denies all that it matches")
            } else if occasion.can_restrict() {
                format!("{hook} is skipped, because {why}, {NOT_ENFORCED}")
            } else {
                format!("{hook} is skipped, because {why}")
            }));
            if !options.deny_on_failure {
                return Ok(());
            }
        }

        let seconds = |value: &Value| {
            Duration::try_from_secs_f64(value.as_f64()?).ok().filter(|time| !time.is_zero())
        };
        options.timeout =
            node.child("timeout").get(seconds, "`timeout` must be a number of seconds above 0")?;
        if let Action::Prompt(_) = action {
            options.timeout.get_or_insert(MODELS_TIME);
        }

        let condition = node.child("if");
        if let Some(rule) = condition.get(Value::as_str, "`if` must be one permission rule")? {
            if !occasion.is_about_a_call() {
                let event = occasion.name();
                let warning =
                    format!("a `{event}` hook with `if` never runs: no call can match it");
                self.warnings.push(condition.problem(warning));
                return Ok(());
            }
            (self.check_rule)(rule).map_err(|cause| condition.problem(cause))?;
            options.condition = Some(rule.to_owned());
        }

        // Work in the background ends with the session, so it would never be done.
        let background = is_async && occasion != Occasion::SessionEnd;
        let once = self.context.owner == HookOwner::Skill && self.flag(node, "once");
        let is_from_workspace = self.context.is_from_workspace;
        let hook =
            External { occasion, action, background, once, is_agents_own, is_from_workspace };
        self.hooks.push(Handler::External(Arc::new(hook)), options);
        Ok(())
    }
}

impl<F> Reader<'_, F> {
    /// A key that is true or false. Without it a hook is only stricter, so a fault is a warning.
    pub(super) fn flag(&mut self, node: &Node<'_>, key: &str) -> bool {
        let fault = format!("`{key}` is ignored, because it must be true or false");
        match node.child(key).get(Value::as_bool, &fault) {
            Ok(flag) => flag == Some(true),
            Err(problem) => {
                self.warnings.push(problem);
                false
            }
        }
    }
}

/// Reads the value of `onFailure`.
pub(super) fn denies(value: &Value) -> Option<bool> {
    match value.as_str()? {
        "deny" | "block" => Some(true),
        "continue" => Some(false),
        _ => None,
    }
}
