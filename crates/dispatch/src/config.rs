//! What a runtime was built with. It never changes afterwards.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::Value;
use toolyard_core::{Context, EnvPolicy, Mode, Model, RuleStore, Secrets, SessionState, ToolError};
use toolyard_hooks::Hooks;
use toolyard_permissions::{Classifier, RuleSet};
use toolyard_registry::Registry;

use crate::audit::AuditLog;
use crate::error::SetupError;
use crate::stop::Cascade;
use crate::tool_changes::ToolChanges;
use crate::workspace::ProjectTerms;

type AddExtension = Box<dyn Fn(&toolyard_core::Extensions) + Send + Sync>;
type Answer =
    Box<dyn Fn(Value, Context) -> BoxFuture<'static, Result<Value, ToolError>> + Send + Sync>;
type FindHooks = Box<dyn Fn(&SessionState) -> Hooks + Send + Sync>;

#[derive(Default)]
pub(crate) struct RuntimeConfig {
    pub(crate) registry: Arc<Registry>,
    pub(crate) rules: Arc<RuleSet>,
    pub(crate) hooks: Hooks,
    /// Each gives a restored session the hooks that had been added to it.
    pub(crate) restored_hooks: Vec<FindHooks>,
    pub(crate) limits: Limits,
    pub(crate) cascade: Cascade,
    pub(crate) mode: Mode,
    pub(crate) bypass_disabled: bool,
    pub(crate) auto_disabled: bool,
    pub(crate) only_managed_rules: bool,
    pub(crate) trusts_project: bool,
    pub(crate) directories: Vec<PathBuf>,
    pub(crate) home: Option<PathBuf>,
    pub(crate) secrets: Secrets,
    pub(crate) env_policy: EnvPolicy,
    /// Laid over the policy of each conversation, wherever that was set.
    pub(crate) env_overlay: EnvPolicy,
    /// Each gives a new conversation one extension.
    pub(crate) extensions: Vec<AddExtension>,
    pub(crate) model: Option<Arc<dyn Model>>,
    pub(crate) classifier: Option<Arc<dyn Classifier>>,
    pub(crate) rule_store: Option<Arc<dyn RuleStore>>,
    /// Kept for the sources that sessions add.
    pub(crate) tool_changes: ToolChanges,
    /// What it answers as a worker, by the service's name.
    pub(crate) services: HashMap<&'static str, Answer>,
    pub(crate) audit: Option<AuditLog>,
    /// The real path of the audit log.
    pub(crate) audit_file: Option<PathBuf>,
}

#[derive(Debug)]
pub(crate) struct Limits {
    pub(crate) concurrency: u32,
    pub(crate) timeout: Duration,
    pub(crate) result_chars: usize,
    pub(crate) turn_chars: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            concurrency: 10,
            timeout: Duration::from_secs(120),
            result_chars: 50_000,
            turn_chars: 200_000,
        }
    }
}

impl RuntimeConfig {
    /// Fails if the runtime, or the session's project, has disabled the mode.
    pub(crate) fn permit_mode(
        &self,
        session: &SessionState,
        mode: Mode,
    ) -> Result<Mode, SetupError> {
        match mode {
            Mode::BypassPermissions if self.bypass_disabled => Err(SetupError::BypassDisabled),
            Mode::Auto if self.auto_disabled => Err(SetupError::AutoDisabled),
            _ => ProjectTerms::permit(session, mode),
        }
    }

    /// The mode that a session gets if it is to start in `wanted`.
    pub(crate) fn starting_mode(
        &self,
        session: &SessionState,
        wanted: Mode,
    ) -> Result<Mode, SetupError> {
        match self.permit_mode(session, wanted) {
            Err(SetupError::AutoDisabled) => Ok(Mode::Default),
            other => other,
        }
    }
}

/// Warns of rules whose names are one slip away from a registered tool's.
pub(crate) fn misspelt_names(rules: &RuleSet, registry: &Registry) -> Vec<String> {
    if rules.is_empty() {
        return Vec::new();
    }
    let mut tools = Vec::new();
    for (tool, _) in registry.catalogue() {
        tools.push(tool.name().to_owned());
        tools.extend(tool.aliases());
    }
    rules.misspelt_names(&tools)
}

impl std::fmt::Debug for RuntimeConfig {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("RuntimeConfig");
        fields.field("mode", &self.mode).field("limits", &self.limits).finish_non_exhaustive()
    }
}
