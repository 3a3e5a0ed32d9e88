//! Which machine settings are read for, and what is kept of them for remote workspaces.
#![cfg_attr(not(feature = "remote"), allow(dead_code))]

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::SettingsFile;
use super::document::Document;
use crate::Mode;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Side {
    /// The project is on this machine.
    #[default]
    Local,
    /// A host's runtime, which has no project.
    Host,
    /// A host's session, whose project is another machine's.
    Session,
    /// A worker's session. It runs no hook by itself, and decides on no call.
    Worker,
}

impl Side {
    pub(super) fn has_the_project(self) -> bool {
        matches!(self, Self::Local | Self::Worker)
    }
}

#[derive(Clone, Default)]
pub(super) struct ForWorkspaces {
    /// The host's files, which are merged again with each project's.
    pub(super) found: Arc<[(SettingsFile, Document)]>,
    /// This and the next four are what the loader was told.
    pub(super) mode: Option<Mode>,
    pub(super) passed: Vec<String>,
    pub(super) definition_folders: Vec<PathBuf>,
    pub(super) sandbox_by_default: bool,
    pub(super) keeps_sandbox_caches: bool,
    /// Those of the host's plugins that need none of the plugin's files, each with its name.
    pub(super) language_servers: Vec<(String, Value)>,
    /// In a worker, the ids of the plugins that the host has loaded.
    pub(super) hosts_plugins: Vec<String>,
    /// In a worker, what the host needs to have the plugins' hooks run.
    #[cfg(feature = "remote")]
    pub(super) plugin_hooks: Vec<super::far::PluginHooks>,
}

// The files may hold secrets.
impl std::fmt::Debug for ForWorkspaces {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ForWorkspaces").finish_non_exhaustive()
    }
}
