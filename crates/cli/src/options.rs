//! The options that say what a session is like, and the session that they make.

use std::env::{self, VarError};
use std::num::NonZeroUsize;
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use toolyard::agent::ProjectInstructions;
use toolyard::hooks::{HookReply, Hooks, on_pre_tool_use};
use toolyard::mcp::{ConfigError, McpClient, McpConfig};
use toolyard::registry::Gate;
use toolyard::tools::fs::ApplyPatch;
use toolyard::tools::subagents::{Subagents, coordinator};
use toolyard::undo::CommandUndo;
use toolyard::{
    BoxError, Dialect, Mode, Runtime, RuntimeBuilder, RuntimeBuilderExt, Session, SessionBuilder,
    Settings, SettingsProblem, Snapshot, Trust,
};

use crate::mcp;
use crate::model::ModelOptions;
use crate::output::warn;

const CONCURRENCY: &str = "TOOLYARD_MAX_TOOL_CONCURRENCY";

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Session options")]
pub(crate) struct Options {
    /// The working directory
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub(crate) cwd: PathBuf,
    /// Another working directory; repeatable
    #[arg(long, value_name = "DIR")]
    add_dir: Vec<PathBuf>,
    /// default, acceptEdits, plan, auto, dontAsk or bypassPermissions
    #[arg(long, value_name = "MODE")]
    permission_mode: Option<Mode>,
    /// Allow calls that match a rule, such as 'Bash(cargo test *)'; repeatable
    #[arg(long, value_name = "RULE")]
    allow: Vec<String>,
    /// Require approval for calls that match a rule; repeatable
    #[arg(long, value_name = "RULE")]
    ask: Vec<String>,
    /// Deny calls that match a rule; repeatable
    #[arg(long, value_name = "RULE")]
    deny: Vec<String>,
    /// A trusted settings file, on top of those found; repeatable
    #[arg(long, value_name = "FILE")]
    settings: Vec<PathBuf>,
    /// Trust this project's own settings, hooks and MCP servers for this run
    #[arg(long, conflicts_with = "no_project_config")]
    trust: bool,
    /// Read no configuration or instructions from the project
    #[arg(long)]
    no_project_config: bool,
    /// A trusted list of MCP servers, in the form of .mcp.json; repeatable
    #[arg(long, value_name = "FILE")]
    mcp_config: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) models: ModelOptions,
    /// A trusted plugin, or a marketplace of them, with its skills, agents, hooks and servers; repeatable
    #[arg(long, value_name = "DIR")]
    plugin_dir: Vec<PathBuf>,
    /// Let commands, hooks and servers inherit a variable whose name looks like a secret; repeatable
    #[arg(long, value_name = "NAME", value_parser = variable_name)]
    pass_env: Vec<String>,
    /// Keep only the tools that delegate to sub-agents, plan and ask
    #[arg(long)]
    coordinator: bool,
    /// Open a feature gate, or `all`; repeatable
    #[arg(long, value_name = "GATE")]
    enable: Vec<String>,
    /// Keep what is needed to take back what commands change in the working directories
    #[arg(long)]
    undo_commands: bool,
    /// Where large results, job output and checkpoints go [default: beside the transcript, or a fresh
    /// private folder]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Append each permission decision to this JSON Lines file
    #[arg(long, value_name = "FILE")]
    audit_log: Option<PathBuf>,
    /// The settings that the runtime was built from.
    #[arg(skip)]
    loaded: OnceLock<Settings>,
}

/// What a command adds to the options.
#[derive(Default)]
pub(crate) struct Setup {
    /// The API that the caller's own model speaks.
    pub(crate) dialect: Option<Dialect>,
    /// The conversation to go on with.
    pub(crate) snapshot: Option<Snapshot>,
    /// The file that the conversation is kept in.
    pub(crate) transcript: Option<PathBuf>,
}

impl Options {
    /// Runs `work` in one conversation, and then ends everything that was started.
    pub(crate) async fn with_session<T>(
        &self,
        setup: Setup,
        work: impl AsyncFnOnce(&Session, &McpClient) -> Result<T, BoxError>,
    ) -> Result<T, BoxError> {
        let (runtime, client) = self.runtime(&setup)?;
        let outcome = async {
            let mut session = self.session(&runtime)?;
            // The history names files in the state folder, so that must last as long.
            if self.state_dir.is_none()
                && let Some(transcript) = &setup.transcript
            {
                session = session.state_dir(state_dir_beside(transcript)?);
            }
            if let Some(snapshot) = setup.snapshot {
                // A mode that an earlier run was given must not outlast its command line.
                let mode = self.loaded.get().and_then(Settings::mode).unwrap_or_default();
                session = session.restore(snapshot).mode(mode);
            }
            let session = session.build()?;
            let outcome = work(&session, &client).await;
            session.shutdown().await;
            outcome
        };
        let outcome = outcome.await;
        runtime.shutdown().await;
        outcome
    }

    pub(crate) fn instructions(&self) -> ProjectInstructions {
        if self.no_project_config {
            ProjectInstructions::user_only()
        } else {
            ProjectInstructions::new()
        }
    }

    pub(crate) async fn start_schedules(&self, session: &Session) {
        if let Some(settings) = self.loaded.get() {
            settings.start_schedules(session).await;
        }
    }

    /// Starts a session's schedules at its first call, so that a client that only lists the tools
    /// uses none up.
    pub(crate) fn schedules_on_first_call(&self) -> Hooks {
        let settings = self.loaded.get().cloned().map(Arc::new);
        let mut hooks = Hooks::default();
        hooks.add(on_pre_tool_use(move |call| {
            let both = settings.clone().zip(Session::of(&call.cx));
            async move {
                if let Some((settings, session)) = both {
                    settings.start_schedules(&session).await;
                }
                Ok(HookReply::none())
            }
        }));
        hooks
    }

    pub(crate) fn load_settings(&self) -> Result<Settings, SettingsProblem> {
        let trust = match (self.trust, self.no_project_config) {
            (true, _) => Trust::Trusted,
            (_, true) => Trust::Ignored,
            _ => Trust::RestrictOnly,
        };
        let mut loader = Settings::loader(&self.cwd).trust(trust).keep_sandbox_caches();
        loader = loader.skills_in_subfolders();
        for folder in &self.add_dir {
            loader = loader.definitions_in(folder);
        }
        // For tests. In a release build it would be a way around an administrator's policy.
        if cfg!(debug_assertions)
            && let Some(file) = env::var_os("TOOLYARD_MANAGED_SETTINGS")
        {
            loader = loader.managed_file(Some(file.as_ref()));
        }
        if let Some(mode) = self.permission_mode {
            loader = loader.mode(mode);
        }
        for file in &self.settings {
            loader = loader.file(file);
        }
        for folder in &self.plugin_dir {
            loader = loader.plugin(folder);
        }
        for name in &self.pass_env {
            loader = loader.pass_env(name);
        }
        loader.load()
    }

    /// The warnings about the settings, and about the options that they overrule.
    pub(crate) fn warnings(&self, settings: &Settings) -> Vec<String> {
        let mut warnings: Vec<_> = settings.warnings().iter().map(with_flag).collect();
        if settings.allows_only_by_managed_rules() && !self.allow.is_empty() {
            let warning = "--allow is ignored, because of `allowManagedPermissionRulesOnly`";
            warnings.push(warning.to_owned());
        }
        warnings
    }

    /// The rules and folders of the command line, as rows like those of [`Settings::report`].
    pub(crate) fn report(&self) -> Vec<(&'static str, String)> {
        let mut rows = Vec::new();
        for (kind, rules) in [("deny", &self.deny), ("ask", &self.ask), ("allow", &self.allow)] {
            rows.extend(rules.iter().map(|rule| (kind, format!("{rule} (--{kind})"))));
        }
        rows.extend(self.add_dir.iter().map(|folder| ("folder", folder.display().to_string())));
        rows
    }

    pub(crate) fn mcp_servers(&self, settings: &Settings) -> Result<McpConfig, ConfigError> {
        mcp::servers(settings, &self.mcp_config)
    }

    /// Builds the runtime, starts its MCP servers, and prints the warnings about its configuration.
    pub(crate) fn runtime(&self, setup: &Setup) -> Result<(Runtime, McpClient), BoxError> {
        let settings = self.load_settings()?;
        self.warnings(&settings).iter().for_each(warn);
        self.loaded.get_or_init(|| settings.clone());
        let builder = self.runtime_builder(&settings, setup)?;

        let servers = self.mcp_servers(&settings)?;
        servers.warnings().iter().map(with_flag).for_each(warn);
        let client = mcp::connect(servers, &settings, &self.cwd);

        let runtime = builder.source(Arc::new(client.clone())).build()?;
        crate::output::warn_briefly(runtime.warnings());
        self.warn_of_unknown_gates(&runtime);
        Ok((runtime, client))
    }

    /// All of the runtime but its MCP servers.
    pub(crate) fn runtime_builder(
        &self,
        settings: &Settings,
        setup: &Setup,
    ) -> Result<RuntimeBuilder, BoxError> {
        let mut builder = Runtime::builder().default_tools().settings(settings);
        builder = self.allow.iter().fold(builder, |builder, rule| builder.allow(rule));
        builder = self.ask.iter().fold(builder, |builder, rule| builder.ask(rule));
        builder = self.deny.iter().fold(builder, |builder, rule| builder.deny(rule));
        builder = self.enable.iter().fold(builder, RuntimeBuilder::enable);
        builder = builder.subagents(self.models.add_agent_models(Subagents::new())?);
        if let Some(calls) = max_concurrency()? {
            builder = builder.max_concurrency(calls.get());
        }
        if let Some(file) = &self.audit_log {
            builder = builder.audit_log(file);
        }
        for key in self.models.keys() {
            builder = builder.secret(&key);
        }
        let model = self.models.main_model()?;
        let dialect = setup.dialect.or(model.as_ref().map(|model| model.info().dialect));
        // The models behind Responses are trained to change files with patches. A conversation
        // that leaves that API keeps the tool, since a definition that was sent stays.
        let has_had_patches =
            setup.snapshot.as_ref().is_some_and(|it| it.has_offered("ApplyPatch"));
        if dialect == Some(Dialect::OpenAiResponses) || has_had_patches {
            builder = builder.enable("apply-patch");
        }
        // A sub-agent may speak another API than its parent.
        let is_responses_agent = Gate::predicate(|session| {
            session.agent.is_some() && session.model_info.dialect == Dialect::OpenAiResponses
        });
        let gate = Gate::any([Gate::flag("apply-patch"), is_responses_agent]);
        builder = builder.gated_tool(ApplyPatch::new(), gate);
        match model {
            Some(model) => builder = builder.model(model),
            None if settings.mode() == Some(Mode::Auto) => {
                warn("auto mode has no --model to ask, so it allows no more than the default mode");
            }
            None => {}
        }
        Ok(builder)
    }

    pub(crate) fn session(&self, runtime: &Runtime) -> Result<SessionBuilder, BoxError> {
        let mut session = runtime.session_builder(&self.cwd);
        for directory in &self.add_dir {
            session = session.add_dir(path::absolute(directory)?);
        }
        if let Some(folder) = &self.state_dir {
            if folder.exists() && !folder.is_dir() {
                return Err(format!("--state-dir {} is not a directory", folder.display()).into());
            }
            session = session.state_dir(folder);
        }
        if self.undo_commands {
            session = session.extension(undo_for_commands());
        }
        // Only now, so that a folder which `--state-dir` has just taken over is not swept.
        toolyard_core::StateDir::start_sweep();
        Ok(if self.coordinator { coordinator(session) } else { session })
    }

    fn warn_of_unknown_gates(&self, runtime: &Runtime) {
        let mut known = runtime.registry().known_flags();
        known.push("all");
        known.sort_unstable();
        for gate in self.enable.iter().filter(|gate| !known.contains(&gate.as_str())) {
            warn(format!(
                "no tool is behind the gate `{gate}`; the gates are: {}",
                known.join(", ")
            ));
        }
    }
}

/// The library words its advice for any host. This adds the option that follows it here.
pub(crate) fn with_flag(warning: impl ToString) -> String {
    let warning = warning.to_string();
    for (advice, flag) in [
        ("until the project is trusted", "--trust"),
        ("as a plugin folder", "--plugin-dir"),
        ("as a settings file", "--settings"),
    ] {
        if warning.contains(advice) {
            return format!("{warning} (see {flag})");
        }
    }
    warning
}

/// With `2>log` in the project, an undo would otherwise cut this program's own log short.
fn undo_for_commands() -> CommandUndo {
    let commands = toolyard::undo::commands();
    for file in ["/dev/stdout", "/dev/stderr"].into_iter().flat_map(std::fs::canonicalize) {
        commands.leave_out(&file);
    }
    commands
}

/// `talk.jsonl` gets `talk.state`. Any other ending stays, so that `talk.1` and `talk.2` do not
/// share a folder.
fn state_dir_beside(transcript: &Path) -> Result<PathBuf, String> {
    let folder = if transcript.extension().is_some_and(|ending| ending == "jsonl") {
        transcript.with_extension("state")
    } else {
        transcript.with_added_extension("state")
    };
    if folder.exists() && !folder.is_dir() {
        return Err(format!(
            "{} is not a directory; move it, or give --state-dir",
            folder.display()
        ));
    }
    Ok(folder)
}

fn max_concurrency() -> Result<Option<NonZeroUsize>, String> {
    let invalid = |value: &dyn std::fmt::Debug| {
        format!("{CONCURRENCY} must be a whole number of at least 1, not {value:?}")
    };
    match env::var(CONCURRENCY) {
        Ok(value) if value.trim().is_empty() => Ok(None),
        Ok(value) => value.trim().parse().map(Some).map_err(|_| invalid(&value)),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(value)) => Err(invalid(&value)),
    }
}

fn variable_name(text: &str) -> Result<String, &'static str> {
    if text.is_empty() || text.contains('=') {
        return Err("give only the variable's name; its value comes from the environment");
    }
    Ok(text.to_owned())
}
