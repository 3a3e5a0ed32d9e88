pub(crate) mod builder;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use toolyard_core::{AnyTool, EnvPolicy, Mode, Model, RuleStore, Secrets};
use toolyard_hooks::Hooks;
use toolyard_permissions::{Classifier, RuleSet};
use toolyard_registry::Registry;

use crate::audit::AuditLog;
use crate::{Cascade, RuntimeBuilder, Session, SessionBuilder, SetupError};

/// The tools, rules and hooks that conversations share. It is cheap to clone.
#[derive(Debug, Clone)]
pub struct Runtime {
    shared: Arc<Shared>,
    warnings: Arc<[String]>,
}

#[derive(Default)]
pub(crate) struct Shared {
    pub(crate) registry: Arc<Registry>,
    pub(crate) rules: Arc<RuleSet>,
    pub(crate) hooks: Hooks,
    pub(crate) limits: Limits,
    pub(crate) cascade: Cascade,
    pub(crate) mode: Mode,
    pub(crate) bypass_disabled: bool,
    pub(crate) trusts_project: bool,
    pub(crate) directories: Vec<PathBuf>,
    pub(crate) home: Option<PathBuf>,
    pub(crate) secrets: Secrets,
    pub(crate) env_policy: EnvPolicy,
    pub(crate) model: Option<Arc<dyn Model>>,
    pub(crate) classifier: Option<Arc<dyn Classifier>>,
    pub(crate) rule_store: Option<Arc<dyn RuleStore>>,
    pub(crate) audit: Option<AuditLog>,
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

impl Shared {
    pub(crate) fn permit_mode(&self, mode: Mode) -> Result<Mode, SetupError> {
        match mode {
            Mode::BypassPermissions if self.bypass_disabled => Err(SetupError::BypassDisabled),
            _ => Ok(mode),
        }
    }
}

/// Warns of rules whose names are one slip away from a registered tool's.
pub(crate) fn misspelt_names(rules: &RuleSet, registry: &Registry) -> Vec<String> {
    if rules.is_empty() {
        return Vec::new();
    }
    let names = |tool: &AnyTool| [vec![tool.name().to_owned()], tool.aliases()].concat();
    let tools: Vec<_> = registry.catalogue().flat_map(|(tool, _)| names(tool)).collect();
    rules.misspelt_names(&tools)
}

impl std::fmt::Debug for Shared {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Shared");
        fields.field("mode", &self.mode).field("limits", &self.limits).finish_non_exhaustive()
    }
}

impl Runtime {
    /// Starts with no tools, no rules and the `default` mode.
    pub fn builder() -> RuntimeBuilder {
        RuntimeBuilder::default()
    }

    /// Opens a conversation that works in `cwd`, with nobody to ask.
    pub fn session(&self, cwd: impl Into<PathBuf>) -> Result<Session, SetupError> {
        self.session_builder(cwd).build()
    }

    /// Starts a conversation with a prompter, a budget, a snapshot or the like.
    pub fn session_builder(&self, cwd: impl Into<PathBuf>) -> SessionBuilder {
        SessionBuilder::new(self.shared.clone(), cwd.into())
    }

    /// The registered tools.
    pub fn registry(&self) -> &Registry {
        &self.shared.registry
    }

    /// What was odd about the configuration, such as a rule that can never match.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Ends the tool sources, such as MCP servers. Shut the sessions down first.
    pub async fn shutdown(&self) {
        self.shared.registry.shutdown().await;
    }
}
