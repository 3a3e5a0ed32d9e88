//! Settings files: finding, reading, merging and applying them.

mod document;
mod environment;
#[cfg(feature = "remote")]
pub(crate) mod far;
#[cfg(feature = "fs")]
mod files;
mod hooks;
mod interface;
mod keys;
mod loader;
#[cfg(feature = "lsp")]
mod lsp;
#[cfg(feature = "mcp")]
mod mcp;
mod merge;
mod permissions;
mod places;
mod plugins;
mod problem;
mod report;
#[cfg(feature = "shell")]
mod sandbox;
mod secrets;
mod section;
#[cfg(all(feature = "lsp", feature = "shell"))]
mod server_sandbox;
mod side;
mod store;
#[cfg(feature = "subagents")]
mod subagents;
#[cfg(feature = "triggers")]
mod triggers;

use std::path::{Path, PathBuf};

pub use loader::SettingsLoader;
pub use problem::SettingsProblem;
use toolyard_hooks::Hooks;
use toolyard_permissions::{RuleSet, Source};

use self::side::Side;
use self::store::FileStore;
use crate::config::Config;
use crate::{EnvPolicy, Mode, RuleStore, RuntimeBuilder};

#[cfg(any(feature = "mcp", feature = "lsp"))]
const PROJECT_VARIABLE: &str = "CLAUDE_PROJECT_DIR";

/// How far a project's own configuration counts. The host says; the project never does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Trust {
    /// None of it is read.
    Ignored,
    /// Only what restricts counts, such as its deny and ask rules.
    #[default]
    RestrictOnly,
    /// All of it counts, so it can run programs. It still cannot select `auto` or
    /// `bypassPermissions`.
    Trusted,
}

/// A settings file that was found and read.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SettingsFile {
    /// Where it is.
    pub path: PathBuf,
    /// Whose it is.
    pub source: Source,
    /// Whether all of it counts, and not just what restricts.
    pub trusted: bool,
}

impl SettingsFile {
    fn is_a_projects(&self) -> bool {
        matches!(self.source, Source::Local | Source::Project)
    }

    /// The folder that the file belongs to, if that is in the project's repository but is not the
    /// project itself.
    fn folder_other_than(&self, project: &Path) -> Option<&Path> {
        let folder = self.path.parent()?.parent()?;
        (self.is_a_projects() && folder != project).then_some(folder)
    }

    /// What would make all of an untrusted file count, to end a warning with.
    fn until_trusted(&self, project: &Path) -> String {
        match self.folder_other_than(project) {
            Some(folder) => format!("unless toolyard starts in {}, trusted", folder.display()),
            None if self.source == Source::User => {
                "unless it is given as a settings file".to_owned()
            }
            None => "until the project is trusted".to_owned(),
        }
    }
}

/// What the settings files say, together. Give it to
/// [`RuntimeBuilderExt::settings`](crate::RuntimeBuilderExt::settings), and show the user its
/// [`warnings`](Self::warnings). The default is empty.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    side: Side,
    for_workspaces: side::ForWorkspaces,
    places: FileStore,
    /// The project's real path, even if its files are ignored. It is empty if that is elsewhere.
    working_directory: PathBuf,
    /// From there up to the root of the repository, unless the project's files are ignored.
    folders_above: Vec<PathBuf>,
    #[cfg_attr(not(feature = "subagents"), allow(dead_code))]
    searches_subfolders: bool,
    /// Folders beside the project whose skills, commands and agents are read.
    #[cfg_attr(not(feature = "subagents"), allow(dead_code))]
    definition_folders: Vec<PathBuf>,
    trust: Trust,
    files: Vec<SettingsFile>,
    /// For each of the files.
    keys: Vec<keys::QuietKeys>,
    warnings: Vec<SettingsProblem>,
    rules: RuleSet,
    mode: Option<Mode>,
    bypass_disabled: bool,
    auto_disabled: bool,
    only_managed_rules: bool,
    skill_commands_disabled: bool,
    sideloading_disabled: bool,
    directories: Vec<PathBuf>,
    hooks: Hooks,
    hook_limits: hooks::HookLimits,
    environment: environment::Environment,
    plugins: Vec<plugins::Plugin>,
    /// Found, but switched off.
    idle_plugins: Vec<plugins::Plugin>,
    /// The names of those that the files and the plugins have brought.
    language_servers: Vec<String>,
    #[cfg(feature = "mcp")]
    mcp: mcp::Policy,
    #[cfg(feature = "mcp")]
    mcp_setup: mcp::ClientSetup,
    status_line: Option<String>,
    config: Config,
    #[cfg(feature = "fs")]
    file_encoding: Option<toolyard_fs::FileEncoding>,
    #[cfg(feature = "triggers")]
    pub(crate) triggers: triggers::Triggers,
    #[cfg(feature = "lsp")]
    lsp: toolyard_lsp::Lsp,
    #[cfg(feature = "shell")]
    sandbox: sandbox::Configured,
}

impl Settings {
    /// Prepares to read the settings of this project, this user and this machine.
    pub fn loader(project: impl Into<PathBuf>) -> SettingsLoader {
        SettingsLoader::new(Some(project.into()))
    }

    /// Prepares to read the settings of this user and this machine, for a runtime whose sessions are
    /// in [remote workspaces](crate::remote). Each of those reads its own project's when it opens,
    /// with the loader's [`trust`](SettingsLoader::trust).
    ///
    /// A local session on that runtime has no project's settings, and if the files turn the sandbox
    /// on, it runs no command.
    #[cfg(feature = "remote")]
    pub fn loader_for_workspaces() -> SettingsLoader {
        SettingsLoader::new(None)
    }

    /// The files that were read, from the highest precedence to the lowest.
    pub fn files(&self) -> &[SettingsFile] {
        &self.files
    }

    /// What was skipped, or looks like a mistake.
    pub fn warnings(&self) -> &[SettingsProblem] {
        &self.warnings
    }

    /// How far the project is trusted.
    pub fn trust(&self) -> Trust {
        self.trust
    }

    /// The project's real path, unless the project is ignored.
    pub fn project(&self) -> Option<&Path> {
        self.places.project.as_deref()
    }

    /// The home directory whose settings were read.
    pub fn home(&self) -> Option<&Path> {
        self.places.home.as_deref()
    }

    /// The mode that sessions start in, if anyone has chosen one.
    pub fn mode(&self) -> Option<Mode> {
        self.mode
    }

    /// The command whose output a host shows as its status line. Only a trusted file sets it.
    pub fn status_line(&self) -> Option<&str> {
        self.status_line.as_deref()
    }

    /// The default policy, with the variables that the files set and pass. Sessions follow the
    /// files by themselves; this is for the children that you start, such as MCP servers.
    pub fn env_policy(&self) -> EnvPolicy {
        self.environment.overlay()
    }

    /// What `${NAME}` stands for in the entry of a server, before this process's own variables.
    #[cfg(any(feature = "mcp", feature = "lsp"))]
    fn variables(&self) -> Vec<(String, String)> {
        let mut variables = Vec::from_iter(self.project_variable());
        variables.extend(self.environment.set.clone());
        variables
    }

    #[cfg(any(feature = "mcp", feature = "lsp"))]
    fn project_variable(&self) -> Option<(String, String)> {
        let project = self.working_directory.to_string_lossy().into_owned();
        self.side.has_the_project().then(|| (PROJECT_VARIABLE.to_owned(), project))
    }

    /// The Config tool, with the preferences that the files declare.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The sandbox, for a shell tool that you build yourself.
    #[cfg(feature = "shell")]
    pub fn sandbox(&self) -> toolyard_shell::ShellSandbox {
        self.sandbox.hand_over()
    }

    /// If the host has a shell of its own, giving the sandbox to the other tools proves nothing.
    #[cfg(feature = "shell")]
    pub(crate) fn for_default_tools(mut self, host: &crate::registry::Registry) -> Self {
        if has_own_shell(host) {
            self.sandbox.stop_tracking();
        }
        self
    }

    /// The LSP tool, with the servers that the trusted files name, and the sandbox for them.
    #[cfg(feature = "lsp")]
    pub fn lsp(&self) -> toolyard_lsp::Lsp {
        #[cfg(feature = "shell")]
        return self.lsp.clone().confined_by(server_sandbox::Servers(self.sandbox.for_servers()));
        #[cfg(not(feature = "shell"))]
        self.lsp.clone()
    }

    /// Adds allow rules to the settings files. Each change is atomic, and keeps the file's other
    /// keys, comments, layout and encoding.
    pub fn rule_store(&self) -> impl RuleStore + use<> {
        self.places.clone()
    }

    pub(crate) fn apply(&self, builder: RuntimeBuilder) -> RuntimeBuilder {
        let mut builder = (self.directories.iter().fold(builder, RuntimeBuilder::add_dir))
            .rules(self.rules.clone())
            .hooks(&self.hooks)
            .trust_project(self.trust == Trust::Trusted)
            .rule_store(self.rule_store());
        if let Some(home) = self.home() {
            builder = builder.home(home);
        }
        if let Some(mode) = self.mode {
            builder = builder.mode(mode);
        }
        builder = self.apply_to_tools(builder);
        #[cfg(feature = "remote")]
        {
            builder = self.add_furnishing(builder);
        }
        if self.bypass_disabled {
            builder = builder.disable_bypass();
        }
        if self.auto_disabled {
            builder = builder.disable_auto();
        }
        if self.only_managed_rules {
            builder = builder.only_managed_rules();
        }
        #[cfg(feature = "shell")]
        if let Some(guard) = self.sandbox.guard() {
            builder = builder.hook(guard);
        }
        builder
    }

    /// Applies what is needed wherever files are read and programs run, so in a worker too.
    fn apply_to_tools(&self, mut builder: RuntimeBuilder) -> RuntimeBuilder {
        for secret in self.declared_secrets() {
            builder = builder.secret(secret);
        }
        #[cfg(feature = "fs")]
        if let Some(encoding) = self.file_encoding {
            builder = builder.extension(encoding);
        }
        builder.overlay_env(&self.env_policy())
    }
}

#[cfg(feature = "shell")]
fn has_own_shell(tools: &crate::registry::Registry) -> bool {
    tools.catalogue().any(|(tool, _)| matches!(tool.original_name(), "Bash" | "PowerShell"))
}
