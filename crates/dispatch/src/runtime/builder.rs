//! Building a runtime.

use std::any::Any;
use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use toolyard_core::far::Service;
use toolyard_core::{
    AnyTool, Context, EnvPolicy, Mode, Model, RuleStore, ToolError, ToolSource, TurnValues, Verdict,
};
use toolyard_hooks::{Hook, Hooks};
use toolyard_permissions::{Classifier, Origin, RuleSet, Source};
use toolyard_registry::{Gate, Registry, RegistryError};

use super::Runtime;
use crate::audit::AuditLog;
use crate::config::{RuntimeConfig, misspelt_names};
use crate::error::{SetupError, real_directory};
use crate::session::far_agents;
use crate::stop::Cascade;
use crate::tool_changes::has_name;

type AddDefaults = Box<dyn FnOnce(RuntimeBuilder) -> RuntimeBuilder + Send + Sync>;

/// Builds a [`Runtime`]. A bad tool or rule is reported by [`build`](Self::build).
#[derive(Default)]
#[must_use]
pub struct RuntimeBuilder {
    config: RuntimeConfig,
    registry: Registry,
    sources: Vec<Arc<dyn ToolSource>>,
    rules: RuleSet,
    audit_log: Option<PathBuf>,
    warnings: Vec<String>,
    first_error: Option<SetupError>,
    values: TurnValues,
    defaults: VecDeque<AddDefaults>,
    adding_defaults: bool,
}

impl Runtime {
    /// Starts with no tools, no rules and the `default` mode.
    pub fn builder() -> RuntimeBuilder {
        RuntimeBuilder::default()
    }
}

impl RuntimeBuilder {
    /// Adds a tool. If a default tool has its name, or the name that it had before it was renamed,
    /// this one replaces that.
    pub fn tool(self, tool: impl Into<AnyTool>) -> Self {
        self.gated_tool(tool, Gate::always())
    }

    /// Adds several tools.
    pub fn tools(mut self, tools: impl IntoIterator<Item = AnyTool>) -> Self {
        for tool in tools {
            self = self.tool(tool);
        }
        self
    }

    /// Adds a tool that sessions have only while its [`Gate`] is open.
    pub fn gated_tool(mut self, tool: impl Into<AnyTool>, gate: Gate) -> Self {
        match self.registry.add(tool, gate) {
            Ok(()) => {}
            Err(RegistryError::DuplicateName { .. }) if self.adding_defaults => {}
            Err(error) => self.fail(error),
        }
        self
    }

    /// Renames or wraps a tool that you did not make yourself: a default tool, or one from a
    /// [source](Self::source) such as an MCP server. It keeps how it was set up, such as its sandbox
    /// and its gate.
    ///
    /// `wrap` gets the tool with this name or alias, and must return it through the methods of
    /// [`ToolExt`](toolyard_core::ToolExt). For a source's tool it runs each time the source changes.
    /// The name `mcp__server` stands for each of that server's tools.
    ///
    /// ```
    /// use toolyard_core::ToolExt;
    /// use toolyard_dispatch::RuntimeBuilder;
    ///
    /// fn customise(builder: RuntimeBuilder) -> RuntimeBuilder {
    ///     builder.wrap_tool("Bash", |bash| bash.renamed("shell")).without_tool("WebSearch")
    /// }
    /// ```
    pub fn wrap_tool(
        mut self,
        name: &str,
        wrap: impl Fn(AnyTool) -> AnyTool + Send + Sync + 'static,
    ) -> Self {
        self.config.tool_changes.wrap(name, Arc::new(wrap));
        self
    }

    /// Leaves out the tool with this name or alias, wherever it comes from, or all those of
    /// `mcp__server`. Another tool may then be [renamed](Self::wrap_tool) to that name.
    pub fn without_tool(mut self, name: &str) -> Self {
        self.config.tool_changes.leave_out(name);
        self
    }

    /// Adds tools that can change, such as those of MCP servers.
    pub fn source(mut self, source: Arc<dyn ToolSource>) -> Self {
        if let Some(secrets) = source.secrets() {
            self.config.secrets.follow(&secrets);
        }
        self.sources.push(source);
        self
    }

    /// For a crate that offers a family of tools: runs `add` when the runtime is built.
    ///
    /// By then the host has made all its own calls, in whatever order, so `add` can
    /// read its
    /// [configuration](Self::defaults_config). A tool that `add` gives is left out if the host
    /// has one of the same name.
    pub fn add_defaults(mut self, add: impl FnOnce(Self) -> Self + Send + Sync + 'static) -> Self {
        self.defaults.push_back(Box::new(add));
        self
    }

    /// Keeps a value, one of each type, for [`add_defaults`](Self::add_defaults) to read.
    pub fn configure_defaults(mut self, value: impl Any + Send + Sync) -> Self {
        self.values.insert(value);
        self
    }

    /// The value of this type that was given to [`configure_defaults`](Self::configure_defaults).
    /// The facade keeps its `Settings` here.
    pub fn defaults_config<T: Any>(&self) -> Option<&T> {
        self.values.get()
    }

    /// The tools that have been added so far, without those of sources.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// Adds a paragraph to a tool's description while a gate is open. Use it for an ability that
    /// only some sessions have, of a tool that all of them have.
    pub fn extend_description(
        mut self,
        tool: &str,
        paragraph: impl Into<String>,
        gate: Gate,
    ) -> Self {
        self.registry.describe(tool, paragraph, gate);
        self
    }

    /// Adds to the runtime's [`warnings`](Runtime::warnings).
    pub fn warning(mut self, warning: impl Into<String>) -> Self {
        self.warnings.push(warning.into());
        self
    }

    /// Turns a flag on, so that sessions have the tools that are [gated](Gate::flag) by it. `all`
    /// turns on every flag.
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
            Ok(None) => {}
            Ok(Some(warning)) => self.warnings.push(warning),
            Err(error) => self.fail(error),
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
        self.config.mode = mode;
        self
    }

    /// Makes `bypassPermissions` an error, for every session.
    pub fn disable_bypass(mut self) -> Self {
        self.config.bypass_disabled = true;
        self
    }

    /// Takes the `auto` mode away. A session that would start in it starts in `default`, and a
    /// later switch to it is an error.
    pub fn disable_auto(mut self) -> Self {
        self.config.auto_disabled = true;
        self
    }

    /// Lets only the allow rules of managed settings count. Deny and ask rules bind from any source.
    #[doc(hidden)] // For the facade's settings.
    pub fn only_managed_rules(mut self) -> Self {
        self.config.only_managed_rules = true;
        self
    }

    /// Says that the project's own configuration, such as its git settings, may run programs.
    pub fn trust_project(mut self, trusted: bool) -> Self {
        self.config.trusts_project = trusted;
        self
    }

    /// What [`trust_project`](Self::trust_project) was last told.
    #[doc(hidden)] // For the facade's default tools.
    pub fn trusts_project(&self) -> bool {
        self.config.trusts_project
    }

    /// Gives every session another working directory. One that does not exist is left out, with a
    /// warning.
    pub fn add_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        match real_directory(&directory.into()) {
            Ok(real) => self.config.directories.push(real),
            Err(error) => self.warnings.push(error.to_string()),
        }
        self
    }

    /// Sets what `~` stands for. The default is this user's home; nothing in it is read.
    pub fn home(mut self, home: impl Into<PathBuf>) -> Self {
        self.config.home = Some(home.into());
        self
    }

    /// Adds a hook for every tool.
    pub fn hook(mut self, hook: impl Hook) -> Self {
        self.config.hooks.add(hook);
        self
    }

    /// Adds hooks that have their own matchers and options.
    pub fn hooks(mut self, hooks: &Hooks) -> Self {
        self.config.hooks.extend(hooks);
        self
    }

    /// Sets the model that tools call, and whose abilities shape results.
    pub fn model(mut self, model: Arc<dyn Model>) -> Self {
        self.config.model = Some(model);
        self
    }

    /// Sets what decides in `auto` mode. The default asks the session's model, if it has one.
    pub fn classifier(mut self, classifier: impl Classifier + 'static) -> Self {
        self.config.classifier = Some(Arc::new(classifier));
        self
    }

    /// Sets where rules go that an approver wants kept beyond the conversation.
    pub fn rule_store(mut self, store: impl RuleStore + 'static) -> Self {
        self.config.rule_store = Some(Arc::new(store));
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
        self.config.secrets.add(secret);
        self
    }

    /// Sets which environment variables child processes get.
    pub fn env_policy(mut self, policy: EnvPolicy) -> Self {
        self.config.env_policy = policy;
        self
    }

    /// Lays what `overlay` passes by name and sets over the policy of every session, whether that
    /// is given before or after this, to the runtime or to the session.
    #[doc(hidden)] // For the facade's settings.
    pub fn overlay_env(mut self, overlay: &EnvPolicy) -> Self {
        self.config.env_overlay = self.config.env_overlay.overlaid(overlay);
        self
    }

    /// Gives each conversation a copy of a value that its tools look for.
    #[doc(hidden)] // For the facade's settings.
    pub fn extension(self, value: impl toolyard_core::Extension + Clone) -> Self {
        self.extension_from(move || value.clone())
    }

    /// A snapshot cannot hold the hooks that were [added](crate::Session::add_hooks) to its session.
    /// `find` names them again, from the restored extensions.
    #[doc(hidden)] // For a skill's `hooks`.
    pub fn restore_hooks(
        mut self,
        find: impl Fn(&toolyard_core::SessionState) -> Hooks + Send + Sync + 'static,
    ) -> Self {
        self.config.restored_hooks.push(Box::new(find));
        self
    }

    /// Gives each conversation a new value that its tools look for.
    #[doc(hidden)] // For the facade.
    pub fn extension_from<T: toolyard_core::Extension>(
        mut self,
        make: impl Fn() -> T + Send + Sync + 'static,
    ) -> Self {
        self.config.extensions.push(Box::new(move |extensions| {
            extensions.insert(make());
        }));
        self
    }

    /// Says how a worker with this runtime answers a question of its host's. The context is of the
    /// session that asks, and is cancelled if the host stops waiting.
    #[doc(hidden)] // For toolyard's own crates.
    pub fn service<Q: Service, Fut>(
        mut self,
        answer: impl Fn(Q, Context) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output = Result<Q::Answer, ToolError>> + Send + 'static,
    {
        let erased = move |question, cx| {
            let answering = serde_json::from_value(question).map(|question| answer(question, cx));
            async move { Ok(serde_json::to_value(answering?.await?)?) }.boxed()
        };
        self.config.services.insert(Q::NAME, Box::new(erased));
        self
    }

    /// Sets how many calls of one session may run at once: 10 by default, from 1 to 10,000.
    pub fn max_concurrency(mut self, calls: usize) -> Self {
        self.config.limits.concurrency = u32::try_from(calls).unwrap_or(u32::MAX).clamp(1, 10_000);
        self
    }

    /// Sets how long a call may run unless its tool says otherwise: two minutes by default.
    pub fn call_timeout(mut self, timeout: Duration) -> Self {
        self.config.limits.timeout = timeout;
        self
    }

    /// Sets the length past which a result goes to a file: 50,000 characters by default.
    pub fn result_limit(mut self, chars: usize) -> Self {
        self.config.limits.result_chars = chars;
        self
    }

    /// Sets the length that a turn's results share: 200,000 characters by default. The longest go
    /// to files first, and none is cut below 500.
    pub fn turn_result_limit(mut self, chars: usize) -> Self {
        self.config.limits.turn_chars = chars;
        self
    }

    /// Sets when a failure cancels its siblings in a streamed turn.
    pub fn cascade(mut self, cascade: Cascade) -> Self {
        self.config.cascade = cascade;
        self
    }

    /// Builds the runtime.
    ///
    /// # Errors
    ///
    /// The first thing that was wrong: a tool that cannot be registered, a malformed rule, a change
    /// to a tool that is not there, a disabled mode, or an audit log that cannot be opened.
    pub fn build(mut self) -> Result<Runtime, SetupError> {
        self.adding_defaults = true;
        while let Some(add) = self.defaults.pop_front() {
            self = add(self);
        }
        if let Some(error) = self.first_error {
            return Err(error);
        }
        let mode = self.config.starting_mode(&Default::default(), self.config.mode)?;
        if mode != self.config.mode {
            self.warnings.push(format!("policy has disabled the auto mode, so the mode is {mode}"));
            self.config.mode = mode;
        }
        self.change_tools()?;
        self = self.service(far_agents::answer_changes_around);
        self = self.service(far_agents::answer_reminders);

        let Self { mut config, registry, rules, audit_log, mut warnings, .. } = self;
        warnings.extend(misspelt_names(&rules, &registry));
        config.registry = Arc::new(registry);
        config.rules = Arc::new(rules);
        if let Some(path) = audit_log {
            config.audit = Some(AuditLog::open(&path)?);
            config.audit_file = path.canonicalize().ok();
        }
        let home = config.home.take().or_else(std::env::home_dir);
        config.home = home.map(|home| home.canonicalize().unwrap_or(home));
        Ok(Runtime { config: Arc::new(config), warnings: warnings.into() })
    }

    /// Wraps tools and leaves them out as the host asked, and adds the sources.
    fn change_tools(&mut self) -> Result<(), SetupError> {
        let changes = &self.config.tool_changes;
        for source in &self.sources {
            self.registry.add_source(changes.apply_to_source(source.clone()));
        }
        if changes.is_empty() {
            return Ok(());
        }
        let mut unmatched: Vec<_> = changes.names().collect();
        for (tool, gate) in self.registry.take_tools() {
            unmatched.retain(|name| !has_name(&tool, name));
            if let Some(tool) = changes.apply(&tool)? {
                self.registry.add(tool, gate)?;
            }
        }
        // A server's tools are not known until it has connected, so their names cannot be checked.
        unmatched.retain(|name| !name.starts_with("mcp__"));
        for name in unmatched {
            let error = SetupError::NoSuchTool { name: name.to_owned() };
            if self.sources.is_empty() {
                return Err(error);
            }
            let mut offered = self.sources.iter().flat_map(|source| source.tools());
            if !offered.any(|tool| has_name(&tool, name)) {
                self.warnings.push(error.to_string());
            }
        }
        Ok(())
    }

    fn fail(&mut self, error: impl Into<SetupError>) {
        if self.first_error.is_none() {
            self.first_error = Some(error.into());
        }
    }
}

impl std::fmt::Debug for RuntimeBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("RuntimeBuilder");
        fields
            .field("config", &self.config)
            .field("registry", &self.registry)
            .finish_non_exhaustive()
    }
}
