//! Settings files: finding, reading, merging and applying them.

mod document;
#[cfg(feature = "fs")]
mod files;
mod interface;
mod loader;
#[cfg(feature = "lsp")]
mod lsp;
mod merge;
mod places;
mod problem;
#[cfg(feature = "shell")]
mod sandbox;
mod section;
mod store;
#[cfg(feature = "triggers")]
mod triggers;

use std::path::{Path, PathBuf};

pub use loader::SettingsLoader;
pub use problem::SettingsProblem;
use toolyard_hooks::Hooks;
use toolyard_permissions::{RuleSet, Source};

use self::store::FileStore;
use crate::config::Config;
use crate::{Mode, RuleStore, RuntimeBuilder};

/// How far a project's own configuration counts. The host says; the project never does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Trust {
    /// None of it is read.
    Ignored,
    /// Only its deny and ask rules count.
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
    /// Whether all of it counts, and not just its deny and ask rules.
    pub trusted: bool,
}

/// What the settings files say, together. Give it to
/// [`RuntimeBuilderExt::settings`](crate::RuntimeBuilderExt::settings), and show the user its
/// [`warnings`](Self::warnings). The default is empty.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    places: FileStore,
    trust: Trust,
    files: Vec<SettingsFile>,
    warnings: Vec<SettingsProblem>,
    rules: RuleSet,
    mode: Option<Mode>,
    bypass_disabled: bool,
    directories: Vec<PathBuf>,
    hooks: Hooks,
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
        SettingsLoader::new(project.into())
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
        if host.catalogue().any(|(tool, _)| matches!(tool.original_name(), "Bash" | "PowerShell")) {
            self.sandbox.stop_tracking();
        }
        self
    }

    /// The LSP tool, with the servers that the trusted files name.
    #[cfg(feature = "lsp")]
    pub fn lsp(&self) -> toolyard_lsp::Lsp {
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
        #[cfg(feature = "triggers")]
        for secret in &self.triggers.secrets {
            builder = builder.secret(secret);
        }
        #[cfg(feature = "fs")]
        if let Some(encoding) = self.file_encoding {
            builder = builder.extension(encoding);
        }
        if self.bypass_disabled {
            builder = builder.disable_bypass();
        }
        #[cfg(feature = "shell")]
        if let Some(guard) = self.sandbox.guard() {
            builder = builder.hook(guard);
        }
        builder
    }
}
