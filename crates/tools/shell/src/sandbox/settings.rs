//! The `sandbox` object of a settings file.

use serde::{Deserialize, Serialize};
use toolyard_sandbox::{Backend, Sandbox};

use super::credentials::Credentials;
use super::sources::{HostRules, PathsOfFile, SettingsSources};
use super::wildcards::{Wildcards, has_wildcard};

/// The `sandbox` object of a settings file. Unknown keys are ignored. The default is off.
///
/// It also reads `credentials`, whose files and variables are hidden from confined commands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct SandboxSettings {
    /// Whether commands are confined.
    pub enabled: bool,
    /// Whether it is an error, rather than a warning, if no back end works here.
    pub fail_if_unavailable: bool,
    /// Whether a fully confined command runs without a prompt. On by default.
    pub auto_allow_bash_if_sandboxed: bool,
    /// Whether a call may ask to leave the sandbox, which then needs approval. On by default.
    pub allow_unsandboxed_commands: bool,
    /// Patterns as in `Bash(…)` rules. A line runs unconfined if each of its commands matches one.
    pub excluded_commands: Vec<String>,
    /// Accepted and without effect: the back end is chosen by trying it.
    enable_weaker_nested_sandbox: bool,
    /// Which paths a command may use.
    pub filesystem: FilesystemSettings,
    /// Which hosts and sockets a command may use.
    pub network: NetworkSettings,
    #[serde(skip_serializing_if = "Credentials::is_empty")]
    pub(super) credentials: Credentials,
}

/// Paths are absolute (`/x`), in the home directory (`~/x`), or relative to the session's working
/// directory. A folder stands for all that is in it. Except in `allow_write`, a path with wildcards
/// (`*`, `**`, `?`, `[a-z]`, `{a,b}`) stands for what matches it when a command starts.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct FilesystemSettings {
    /// Writable, beside the working directories and `$TMPDIR`.
    pub allow_write: Vec<String>,
    /// Never writable.
    pub deny_write: Vec<String>,
    /// Neither readable nor writable.
    pub deny_read: Vec<String>,
    /// Readable although inside a `deny_read` folder.
    pub allow_read: Vec<String>,
}

/// A host that neither list names needs a person's approval, or a `WebFetch` rule that names it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NetworkSettings {
    /// Hosts that the built-in proxy lets through: `example.com`, `*.example.com`.
    pub allowed_domains: Vec<String>,
    /// Hosts that it refuses even so.
    pub denied_domains: Vec<String>,
    /// Whether a host that is not allowed is refused without asking anybody.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub strict_allowlist: bool,
    /// The same, and a `WebFetch` rule opens no host either, unless it is an administrator's.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) allow_managed_domains_only: bool,
    /// Sockets of other programs that commands may connect to, or folders of them. These are paths
    /// as in [`FilesystemSettings`].
    pub allow_unix_sockets: Vec<String>,
    /// Whether commands may use every Unix socket.
    pub allow_all_unix_sockets: bool,
    /// Whether the programs of this machine, such as a browser, can reach a command's server.
    pub allow_local_binding: bool,
    /// Not supported, and warned about: the built-in proxy is used.
    http_proxy_port: Option<u16>,
    /// Not supported, and warned about.
    socks_proxy_port: Option<u16>,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self {
            enabled: false,
            fail_if_unavailable: false,
            auto_allow_bash_if_sandboxed: true,
            allow_unsandboxed_commands: true,
            excluded_commands: Vec::new(),
            enable_weaker_nested_sandbox: false,
            filesystem: FilesystemSettings::default(),
            network: NetworkSettings::default(),
            credentials: Credentials::default(),
        }
    }
}

impl SandboxSettings {
    /// The default settings, switched on.
    pub fn enabled() -> Self {
        Self { enabled: true, ..Self::default() }
    }

    /// The paths, with the credential files among the hidden ones.
    pub(super) fn paths(&self) -> FilesystemSettings {
        let mut paths = self.filesystem.clone();
        paths.deny_read.extend(self.credentials.files().cloned());
        paths
    }

    pub(super) fn as_one_file(&self) -> SettingsSources {
        let file = PathsOfFile { lists: self.paths(), ..PathsOfFile::default() };
        let host_rules = if self.network.allow_managed_domains_only {
            HostRules::Only(Vec::new())
        } else {
            HostRules::default()
        };
        SettingsSources { files: vec![file], host_rules }
    }

    /// A sentence for each setting that will not do what it says.
    pub(super) fn unsupported(&self, sandbox: &Sandbox) -> Vec<String> {
        let network = &self.network;
        let keys = [
            ("httpProxyPort", network.http_proxy_port.is_some()),
            ("socksProxyPort", network.socks_proxy_port.is_some()),
        ];
        let keys = (keys.into_iter().filter(|(_, used)| *used))
            .map(|(key, _)| format!("sandbox.network.{key} is not supported and has no effect"));
        let mut warnings: Vec<_> = keys.collect();
        warnings.extend(self.paths().warnings());
        warnings.extend(self.credentials.warnings());
        let backend = sandbox.backend();
        if !network.allow_unix_sockets.is_empty() && !sandbox.tells_sockets_apart() {
            warnings.push(format!(
                "sandbox.network.allowUnixSockets has no effect: {backend} cannot tell Unix sockets \
                 apart on this system, so all of them stay closed"
            ));
        }
        if network.allow_local_binding
            && !(backend == Backend::Bubblewrap && sandbox.tells_sockets_apart())
        {
            warnings.push(format!(
                "sandbox.network.allowLocalBinding has no effect: {backend} cannot open a command's \
                 ports on this system"
            ));
        }
        warnings
    }
}

impl FilesystemSettings {
    fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        let mut warn = |path: &str, text: &str| warnings.push(format!("the path {path:?} {text}"));
        for path in &self.allow_write {
            if literal(path).contains(['*', '?']) {
                warn(path, "in `allowWrite` is taken literally; name a file or folder");
            }
        }
        for path in self.deny_write.iter().filter(|path| has_wildcard(literal(path))) {
            warn(
                path,
                "in `denyWrite` protects what exists when a command starts, and does not stop it \
                 from creating a file that matches",
            );
        }
        for path in self.deny_write.iter().chain(&self.deny_read).chain(&self.allow_read) {
            if let Err(fault) = Wildcards::split(literal(path)) {
                warn(path, &format!("matches nothing: {fault}"));
            } else if path.starts_with('$') {
                warn(path, "is taken literally, with no variables; write `~/x`, `./x` or `/x`");
            }
        }
        warnings
    }
}

/// A settings path without the endings that only say "and all that is in it".
pub(super) fn literal(path: &str) -> &str {
    match path.strip_suffix("/**").or_else(|| path.strip_suffix("/*")) {
        Some("") => "/",
        folder => folder.unwrap_or(path),
    }
}
