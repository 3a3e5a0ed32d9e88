use std::any::Any;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use toolyard_core::{AnyTool, EnvPolicy, Mode, Model, RuleStore, ToolSource, TurnValues, Verdict};
use toolyard_hooks::{Hook, Hooks};
use toolyard_permissions::{Classifier, Origin, RuleSet, Source};
use toolyard_registry::{Gate, Registry, RegistryError};

use super::{Shared, misspelt_names};
use crate::audit::AuditLog;
use crate::{Cascade, Runtime, SetupError};

/// Builds a [`Runtime`]. A bad tool or rule is reported by [`build`](Self::build).
#[derive(Debug, Default)]
#[must_use]
pub struct RuntimeBuilder {
    shared: Shared,
    registry: Registry,
    rules: RuleSet,
    audit_log: Option<PathBuf>,
    warnings: Vec<String>,
    error: Option<SetupError>,
    values: TurnValues,
    defaults: Vec<fn(Self) -> Self>,
    adding_defaults: bool,
}

impl RuntimeBuilder {
    /// Adds a tool.
    pub fn tool(self, tool: impl Into<AnyTool>) -> Self {
        self.gated_tool(tool, Gate::always())
    }

    /// Adds several tools.
    pub fn tools(self, tools: impl IntoIterator<Item = AnyTool>) -> Self {
        tools.into_iter().fold(self, Self::tool)
    }

    /// Adds a tool that is in a session's pool only while its gate is open.
    pub fn gated_tool(mut self, tool: impl Into<AnyTool>, gate: Gate) -> Self {
        match self.registry.add(tool, gate) {
            Err(RegistryError::DuplicateName { .. }) if self.adding_defaults => {}
            Err(error) => drop(self.error.get_or_insert(error.into())),
            Ok(()) => {}
        }
        self
    }

    /// Runs `add` when the runtime is built, so that it can read every [value](Self::value),
    /// whatever the order of the host's calls. Its tools give way to the host's of the same name.
    #[doc(hidden)] // For the facade and the tool families that it adds.
    pub fn defaults(mut self, add: fn(Self) -> Self) -> Self {
        self.defaults.push(add);
        self
    }

    /// Keeps a value, one of each type, for [`defaults`](Self::defaults) to read.
    #[doc(hidden)] // For the facade and the tool families that it adds.
    pub fn value(mut self, value: impl Any + Send + Sync) -> Self {
        self.values.insert(value);
        self
    }

    /// The [value](Self::value) of this type.
    #[doc(hidden)] // For the facade and the tool families that it adds.
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.values.get()
    }

    /// The tools that have been added so far.
    #[doc(hidden)] // For the facade and the tool families that it adds.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// See [`Registry::describe`].
    #[doc(hidden)] // For the facade and the tool families that it adds.
    pub fn describe(mut self, tool: &str, paragraph: impl Into<String>, gate: Gate) -> Self {
        self.registry.describe(tool, paragraph, gate);
        self
    }

    /// Adds to the runtime's [`warnings`](Runtime::warnings).
    #[doc(hidden)] // For the facade and the tool families that it adds.
    pub fn warning(mut self, warning: impl Into<String>) -> Self {
        self.warnings.push(warning.into());
        self
    }

    /// Adds tools that can change, such as those of MCP servers.
    pub fn source(mut self, source: Arc<dyn ToolSource>) -> Self {
        self.registry.add_source(source);
        self
    }

    /// Opens a gate's flag. `all` opens every one.
    pub fn enable(mut self, flag: impl Into<String>) -> Self {
        self.registry.enable(flag);
        self
    }

    /// See [`Registry::defer_above`].
    pub fn defer_above(mut self, tokens: Option<usize>) -> Self {
        self.registry.defer_above(tokens);
        self
    }

    /// Adds an allow rule, such as `Bash(cargo test *)`.
    pub fn allow(self, rule: &str) -> Self {
        self.rule(Verdict::Allow, rule)
    }

    /// Adds a rule for calls that need approval in every mode.
    pub fn ask(self, rule: &str) -> Self {
        self.rule(Verdict::Ask, rule)
    }

    /// Adds a deny rule, which nothing overrides.
    pub fn deny(self, rule: &str) -> Self {
        self.rule(Verdict::Deny, rule)
    }

    fn rule(mut self, verdict: Verdict, rule: &str) -> Self {
        match self.rules.add(verdict, rule, &Origin::new(Source::Host)) {
            Ok(warning) => self.warnings.extend(warning),
            Err(error) => drop(self.error.get_or_insert(error.into())),
        }
        self
    }

    /// Adds rules that have their own origins, as a settings file's do.
    pub fn rules(mut self, rules: RuleSet) -> Self {
        self.rules.extend(rules);
        self
    }

    /// Sets the mode that sessions start in.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.shared.mode = mode;
        self
    }

    /// Makes `bypassPermissions` an error, for every session.
    pub fn disable_bypass(mut self) -> Self {
        self.shared.bypass_disabled = true;
        self
    }

    /// Says that the project's own configuration, such as its git settings, may run programs.
    pub fn trust_project(mut self, trusted: bool) -> Self {
        self.shared.trusts_project = trusted;
        self
    }

    /// Gives every session another working directory. One that does not exist is left out, with a
    /// warning.
    pub fn add_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        match crate::error::real_directory(&directory.into()) {
            Ok(real) => self.shared.directories.push(real),
            Err(error) => self.warnings.push(error.to_string()),
        }
        self
    }

    /// Sets what `~` stands for. The default is this user's home; nothing in it is read.
    pub fn home(mut self, home: impl Into<PathBuf>) -> Self {
        self.shared.home = Some(home.into());
        self
    }

    /// Adds a hook for every tool.
    pub fn hook(mut self, hook: impl Hook) -> Self {
        self.shared.hooks.add(hook);
        self
    }

    /// Adds hooks that have their own matchers and options.
    pub fn hooks(mut self, hooks: &Hooks) -> Self {
        self.shared.hooks.extend(hooks);
        self
    }

    /// Sets the model that tools call, and whose abilities shape results.
    pub fn model(mut self, model: Arc<dyn Model>) -> Self {
        self.shared.model = Some(model);
        self
    }

    /// Sets what decides in `auto` mode. The default asks the session's model, if it has one.
    pub fn classifier(mut self, classifier: impl Classifier + 'static) -> Self {
        self.shared.classifier = Some(Arc::new(classifier));
        self
    }

    /// Sets where rules go that an approver wants kept beyond the conversation.
    pub fn rule_store(mut self, store: impl RuleStore + 'static) -> Self {
        self.shared.rule_store = Some(Arc::new(store));
        self
    }

    /// Appends each permission decision to this JSON Lines file. A call whose decision cannot be
    /// written does not run.
    pub fn audit_log(mut self, path: impl Into<PathBuf>) -> Self {
        self.audit_log = Some(path.into());
        self
    }

    /// Masks a value in everything that is shown or stored.
    pub fn secret(self, secret: &str) -> Self {
        self.shared.secrets.add(secret);
        self
    }

    /// Sets which environment variables child processes get.
    pub fn env_policy(mut self, policy: EnvPolicy) -> Self {
        self.shared.env_policy = policy;
        self
    }

    /// Sets how many calls of one session may run at once: 10 by default, from 1 to 10,000.
    pub fn max_concurrency(mut self, calls: usize) -> Self {
        self.shared.limits.concurrency = u32::try_from(calls).unwrap_or(u32::MAX).clamp(1, 10_000);
        self
    }

    /// Sets how long a call may run unless its tool says otherwise: two minutes by default.
    pub fn call_timeout(mut self, timeout: Duration) -> Self {
        self.shared.limits.timeout = timeout;
        self
    }

    /// Sets the length past which a result goes to a file: 50,000 characters by default.
    pub fn result_limit(mut self, chars: usize) -> Self {
        self.shared.limits.result_chars = chars;
        self
    }

    /// Sets the length that a turn's results share: 200,000 characters by default. The longest go
    /// to files first, and none is cut below 500.
    pub fn turn_result_limit(mut self, chars: usize) -> Self {
        self.shared.limits.turn_chars = chars;
        self
    }

    /// Sets when a failure cancels its siblings in a streamed turn.
    pub fn cascade(mut self, cascade: Cascade) -> Self {
        self.shared.cascade = cascade;
        self
    }

    /// Builds the runtime, or reports the first thing that was wrong.
    pub fn build(mut self) -> Result<Runtime, SetupError> {
        self.adding_defaults = true;
        while !self.defaults.is_empty() {
            self = self.defaults.remove(0)(self);
        }
        let Self { mut shared, registry, rules, audit_log, mut warnings, error, .. } = self;
        error.map_or(Ok(()), Err)?;
        shared.permit_mode(shared.mode)?;
        warnings.extend(misspelt_names(&rules, &registry));
        (shared.registry, shared.rules) = (Arc::new(registry), Arc::new(rules));
        shared.audit = audit_log.as_deref().map(AuditLog::open).transpose()?;
        let home = shared.home.take().or_else(std::env::home_dir);
        shared.home = home.map(|home| home.canonicalize().unwrap_or(home));
        Ok(Runtime { shared: Arc::new(shared), warnings: warnings.into() })
    }
}
