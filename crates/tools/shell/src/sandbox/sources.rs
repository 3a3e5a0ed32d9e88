//! What depends on which settings file said it.

use std::path::PathBuf;

use super::FilesystemSettings;

/// What is lost when several files are merged into one [`SandboxSettings`](super::SandboxSettings).
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SettingsSources {
    /// These take the place of the merged paths.
    pub files: Vec<PathsOfFile>,
    /// Whose `WebFetch` allow rules count.
    pub host_rules: HostRules,
}

/// The paths that one settings file names.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct PathsOfFile {
    /// Its credential files are among those in `deny_read`.
    pub lists: FilesystemSettings,
    /// Where its relative restrictions start, beside the working directory.
    pub anchors: Vec<PathBuf>,
    /// What it grants opens nothing that these hide. They are indices into the list of files.
    pub yields_to: Vec<usize>,
    /// The working directories that it adds.
    pub directories: Vec<PathBuf>,
    /// Commands get no right to write in those.
    pub directories_grant_nothing: bool,
    /// If it is not trusted: it may cause placeholders only in this folder and in the working directory.
    pub placeholders_within: Option<PathBuf>,
}

impl PathsOfFile {
    pub(super) fn is_untrusted(&self) -> bool {
        self.placeholders_within.is_some()
    }
}

/// The hosts that a `WebFetch` allow rule can open to commands.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum HostRules {
    /// Any host but these.
    AllBut(Vec<String>),
    /// No host but these.
    Only(Vec<String>),
}

impl Default for HostRules {
    fn default() -> Self {
        Self::AllBut(Vec::new())
    }
}

impl HostRules {
    pub(super) fn can_open(&self, host: &str) -> bool {
        let lists = |hosts: &[String]| hosts.iter().any(|each| Self::is_same_host(each, host));
        match self {
            Self::AllBut(hosts) => !lists(hosts),
            Self::Only(hosts) => lists(hosts),
        }
    }

    /// Whether these are two spellings of one host.
    pub fn is_same_host(one: &str, other: &str) -> bool {
        let plain = |host: &str| {
            let host = host.trim().trim_matches(['[', ']', '.']);
            match host.parse::<std::net::IpAddr>() {
                Ok(address) => address.to_string(),
                Err(_) => host.to_ascii_lowercase(),
            }
        };
        plain(one) == plain(other)
    }
}
