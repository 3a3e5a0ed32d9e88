//! Deciding whether a command is confined, and to what.

mod advice;
mod confine;
mod credentials;
mod enclosure;
mod git_guard;
mod hosts;
mod located;
mod pattern;
mod server;
mod settings;
mod sources;
mod space;
mod symptoms;
mod wildcards;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub(crate) use advice::{Account, Witness};
pub(crate) use confine::Confined;
pub(crate) use enclosure::Enclosure;
pub(crate) use enclosure::real;
pub(crate) use hosts::PromptClock;
use serde_json::json;
pub use server::ServerSandbox;
pub use settings::{FilesystemSettings, NetworkSettings, SandboxSettings};
pub use sources::{HostRules, PathsOfFile, SettingsSources};
use toolyard_core::{Context, RunAccess, ToolError};
use toolyard_sandbox::{Backend, Sandbox, Unavailable};

/// [`SandboxSettings`] together with the back end that enforces them. It is cheap to clone, and the
/// default is off.
///
/// A session that the host has confined to given roots gets a sandbox whatever the settings say.
#[derive(Debug, Clone, Default)]
pub struct ShellSandbox(Arc<Inner>);

#[derive(Debug, Default, Clone)]
struct Inner {
    settings: SandboxSettings,
    sources: SettingsSources,
    backend: OnceLock<Result<Sandbox, Unavailable>>,
    cache_root: Option<PathBuf>,
}

/// Why sandbox settings cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SandboxError {
    /// No back end works here, and the settings insist on one.
    #[error("sandbox.failIfUnavailable is set, but {reason}")]
    #[non_exhaustive]
    Unavailable {
        /// What was tried, and why it failed.
        reason: String,
    },
    /// A setting is malformed.
    #[error("{reason}")]
    #[non_exhaustive]
    Invalid {
        /// Which, and how to write it.
        reason: String,
    },
}

/// Where one command will run.
#[derive(Debug)]
pub(crate) enum Placement {
    Inside(Box<Enclosure>),
    /// The sandbox is off, or the settings exclude the command.
    Outside,
    /// The call asked to leave, which needs approval.
    Leaving,
}

impl ShellSandbox {
    /// Uses the strongest back end that works. If the settings are on, this runs a trial command,
    /// and so blocks for a few milliseconds.
    ///
    /// # Errors
    ///
    /// If a domain is malformed, or no back end works and `failIfUnavailable` is set.
    pub fn new(settings: SandboxSettings) -> Result<Self, SandboxError> {
        Self::checked(Inner { settings, ..Inner::default() })
    }

    /// Like [`new`](Self::new), but uses only the chosen back end.
    ///
    /// # Errors
    ///
    /// As for `new`.
    pub fn with_backend(settings: SandboxSettings, backend: Backend) -> Result<Self, SandboxError> {
        Self::checked(Inner { settings, backend: Sandbox::new(backend).into(), ..Inner::default() })
    }

    fn checked(mut inner: Inner) -> Result<Self, SandboxError> {
        inner.sources = inner.settings.as_one_file();
        let this = Self(Arc::new(inner));
        let settings = &this.0.settings;
        match settings.enabled.then(|| this.detected()) {
            Some(Ok(sandbox)) => {
                let network = enclosure::network_policy(&settings.network);
                sandbox
                    .gaps(&network)
                    .map_err(|error| SandboxError::Invalid { reason: error.to_string() })?;
            }
            Some(Err(why)) if settings.fail_if_unavailable => {
                return Err(SandboxError::Unavailable { reason: why.to_string() });
            }
            _ => {}
        }
        Ok(this)
    }

    /// Keeps each project's caches for package managers in this folder, from one conversation to the
    /// next. Those of a project that has not been used for 30 days are removed.
    ///
    /// By default, and in a session that is confined to given roots, they are part of the
    /// conversation's state.
    #[must_use]
    pub fn with_caches_in(mut self, folder: impl Into<PathBuf>) -> Self {
        Arc::make_mut(&mut self.0).cache_root = Some(folder.into());
        self
    }

    /// Says which file each part of the settings came from.
    #[doc(hidden)] // For the `toolyard` crate, which merges the files.
    #[must_use]
    pub fn with_sources(mut self, sources: SettingsSources) -> Self {
        Arc::make_mut(&mut self.0).sources = sources;
        self
    }

    /// Removes the placeholders that a killed process has left in a working directory. A
    /// conversation's first confined command does that too. Blocks on the file system.
    #[doc(hidden)] // For the `toolyard` crate, when it reads a project's settings.
    pub fn remove_leftovers(directory: &Path) {
        toolyard_sandbox::remove_leftovers(directory);
    }

    /// The back end that confines commands, or `None` if the sandbox is off or unavailable.
    pub fn backend(&self) -> Option<Backend> {
        self.active().map(Sandbox::backend)
    }

    /// What the user should be told: that no back end works, or that a setting has no effect.
    pub fn warnings(&self) -> Vec<String> {
        match self.0.settings.enabled.then(|| self.detected()) {
            Some(Ok(sandbox)) => self.0.settings.unsupported(sandbox),
            Some(Err(why)) => vec![format!("commands run without a sandbox: {why}")],
            None => Vec::new(),
        }
    }

    fn detected(&self) -> &Result<Sandbox, Unavailable> {
        self.0.backend.get_or_init(Sandbox::detect)
    }

    fn active(&self) -> Option<&Sandbox> {
        self.0.settings.enabled.then(|| self.detected().as_ref().ok()).flatten()
    }

    /// The absolute paths of `allowWrite`, if the sandbox is on.
    pub(crate) fn also_writable(&self, cx: &Context) -> Vec<PathBuf> {
        if !self.0.settings.enabled {
            return Vec::new();
        }
        let paths = self.0.settings.filesystem.allow_write.iter();
        paths.map(|path| cx.absolute(settings::literal(path))).collect()
    }

    pub(crate) fn is_on(&self) -> bool {
        self.0.settings.enabled
    }

    /// Whether [`place`](Self::place) has anything to decide.
    pub(crate) fn may_apply(&self, cx: &Context) -> bool {
        self.0.settings.enabled || cx.policy().confined_to().is_some()
    }

    /// Decides where a line made of `commands` runs. Blocks on the file system.
    pub(crate) fn place(
        &self,
        commands: &[RunAccess],
        asks_to_leave: bool,
        cx: &Context,
    ) -> Result<Placement, ToolError> {
        let settings = &self.0.settings;
        let roots = cx.policy().confined_to();
        let sandbox = match (&roots, self.active()) {
            (Some(_), _) => self.detected().as_ref().map_err(|why| {
                ToolError::denied(format!(
                    "Running commands is denied: this session may run them only in a sandbox, and \
                     {why}. Use the file tools instead."
                ))
            })?,
            (None, None) => return Ok(Placement::Outside),
            (None, Some(_)) if self.excludes(commands) => return Ok(Placement::Outside),
            (None, Some(_)) if asks_to_leave && settings.allow_unsandboxed_commands => {
                return Ok(Placement::Leaving);
            }
            (None, Some(sandbox)) => sandbox,
        };
        let enclosure = Enclosure::new(sandbox, &self.0, roots.as_deref(), cx)?;
        Ok(Placement::Inside(Box::new(enclosure)))
    }

    fn excludes(&self, commands: &[RunAccess]) -> bool {
        let patterns = &self.0.settings.excluded_commands;
        !commands.is_empty()
            && commands
                .iter()
                .all(|run| patterns.iter().any(|pattern| pattern::covers(pattern, run)))
    }

    /// The limits as the model is told them. No path in it differs from user to user.
    pub(crate) fn prompt(&self) -> Option<String> {
        let backend = self.active()?.backend();
        let files = self.0.settings.paths();
        let network = &self.0.settings.network;
        let writable: Vec<&str> = ["the working directories", "$TMPDIR"]
            .into_iter()
            .chain(files.allow_write.iter().map(String::as_str))
            .collect();
        // Keys are in alphabetical order, which is the same with and without `preserve_order`.
        let mut limits = json!({
            "excludedCommands": self.0.settings.excluded_commands,
            "network": {
                "allowedDomains": network.allowed_domains,
                "deniedDomains": network.denied_domains,
                "unixSockets": network.allow_all_unix_sockets,
            },
            "read": { "butStill": files.allow_read, "everythingExcept": files.deny_read },
        });
        let variables: Vec<_> = self.0.settings.credentials.variables().collect();
        if !variables.is_empty() {
            limits["withheldVariables"] = json!(variables);
        }
        limits["write"] = json!({ "except": files.deny_write, "only": writable });
        let leaving = if self.0.settings.allow_unsandboxed_commands {
            include_str!("may_leave.md")
        } else {
            include_str!("may_not_leave.md")
        };
        let sharing = match backend {
            Backend::Bubblewrap => include_str!("shared.md"),
            _ => include_str!("unshared.md"),
        };
        Some(include_str!("prompt.md").replace("{limits}", &limits.to_string()) + sharing + leaving)
    }
}
