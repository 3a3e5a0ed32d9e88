//! The `hooks` section, and the keys that limit which hooks run.

use serde_json::Value;
use toolyard_hooks::{ConfigProblem, HookContext, Hooks};
use toolyard_permissions::{Origin, RuleSet, Source};

use super::document::Document;
use super::merge::managed_switch;
use super::section::Section;
use super::{Settings, SettingsFile, SettingsProblem};
use crate::Verdict;

const URLS: &str = "/allowedHttpHookUrls";
const VARIABLES: &str = "/httpHookAllowedEnvVars";

/// Which hooks may run.
#[derive(Debug, Clone, Default)]
pub(super) struct HookLimits {
    /// Whose `disableAllHooks` is in force.
    disabled_by: Option<Source>,
    only_managed: bool,
    /// The limits for `http` hooks that all trusted files set together.
    http: HookContext,
    /// Those of the managed files alone, so that nobody else can shut out a managed guard.
    managed_http: HookContext,
}

impl HookLimits {
    pub(super) fn read(found: &[(SettingsFile, Document)]) -> Result<Self, SettingsProblem> {
        let mut disabled_by = None;
        for section in Section::all(found, "/disableAllHooks").rev() {
            let is_disabled = section.get(Value::as_bool, "true or false")? == Some(true);
            disabled_by = is_disabled.then_some(section.file.source);
        }
        let managed = found.iter().take_while(|(file, _)| file.source == Source::Managed).count();
        Ok(Self {
            disabled_by,
            only_managed: managed_switch(found, "/allowManagedHooksOnly"),
            http: http_limits(found),
            managed_http: http_limits(&found[..managed]),
        })
    }

    /// The same limits, for the hooks that a remote workspace brings.
    #[cfg(feature = "remote")]
    pub(super) fn for_workspace(mut self) -> Self {
        self.http.is_from_workspace = true;
        self.managed_http.is_from_workspace = true;
        self
    }

    /// The key that keeps hooks from running, if one does. Only the administrator can switch off
    /// the administrator's hooks.
    pub(super) fn forbidden_by(&self, is_managed: bool) -> Option<&'static str> {
        match self.disabled_by {
            Some(Source::Managed) => Some("disableAllHooks"),
            _ if is_managed => None,
            Some(_) => Some("disableAllHooks"),
            None => self.only_managed.then_some("allowManagedHooksOnly"),
        }
    }

    pub(super) fn allows_status_line_from(&self, source: Source) -> bool {
        self.disabled_by.is_none() && (!self.only_managed || source == Source::Managed)
    }

    pub(super) fn context(&self, is_managed: bool) -> HookContext {
        if is_managed { self.managed_http.clone() } else { self.http.clone() }
    }
}

fn http_limits(found: &[(SettingsFile, Document)]) -> HookContext {
    let merged_list = |pointer| {
        let mut merged: Option<Vec<String>> = None;
        for section in Section::all(found, pointer) {
            // A faulty list allows nothing.
            let items = section.document.strings(pointer).unwrap_or_default();
            merged.get_or_insert_default().extend(items.into_iter().map(|(_, it)| it.to_owned()));
        }
        merged
    };
    let mut context = HookContext::default();
    context.allowed_urls = merged_list(URLS);
    context.allowed_variables = merged_list(VARIABLES);
    context
}

impl Settings {
    pub(super) fn read_hooks(
        &mut self,
        file: &SettingsFile,
        document: &Document,
    ) -> Result<(), SettingsProblem> {
        for list in [URLS, VARIABLES] {
            if let Err(mut fault) = document.strings(list) {
                fault.message.push_str("; this list allows nothing until it is mended");
                self.warnings.push(fault);
            }
        }
        let Some(value) = document.get("/hooks") else { return Ok(()) };
        let is_managed = file.source == Source::Managed;
        if self.may_run_hooks(document, "/hooks", is_managed) {
            let context = self.hook_limits.context(is_managed);
            self.add_hooks(value, &context, document, "/hooks")
                .map_err(|fault| document.problem(&format!("/hooks{}", fault.pointer), fault))?;
        }
        Ok(())
    }

    /// Warns if the hooks at `pointer` may not run.
    pub(super) fn may_run_hooks(
        &mut self,
        document: &Document,
        pointer: &str,
        is_managed: bool,
    ) -> bool {
        let Some(key) = self.hook_limits.forbidden_by(is_managed) else { return true };
        if document.get(pointer).and_then(Value::as_object).is_some_and(|it| !it.is_empty()) {
            let warning = format!("these hooks are not run, because of `{key}`");
            self.warnings.push(document.problem(pointer, warning));
        }
        false
    }

    /// Adds the hooks of `value`, which stands at `pointer`. After a fault, none is added.
    pub(super) fn add_hooks(
        &mut self,
        value: &Value,
        context: &HookContext,
        document: &Document,
        pointer: &str,
    ) -> Result<(), ConfigProblem> {
        let (hooks, warnings) = Hooks::from_json_with(value, check_rule, context)?;
        self.hooks.extend(&hooks);
        for warning in warnings {
            self.warnings.push(document.problem(&format!("{pointer}{}", warning.pointer), warning));
        }
        Ok(())
    }
}

/// It looks at no file, since the rule may be about another machine's.
fn check_rule(rule: &str) -> Result<(), String> {
    let origin = Origin::new(Source::Host);
    match RuleSet::elsewhere().add(Verdict::Ask, rule, &origin) {
        Ok(_) => Ok(()),
        Err(error) => Err(error.to_string().replace(&format!(" from {origin}"), "")),
    }
}
