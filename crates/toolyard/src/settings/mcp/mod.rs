//! The MCP servers that a set-up names, less those that its settings forbid.

mod account;
mod client;
#[cfg(feature = "subagents")]
mod connector;
mod policy;

use std::path::{Path, PathBuf};

use toolyard_mcp::{ConfigError, McpConfig};

pub(super) use self::client::ClientSetup;
#[cfg(feature = "subagents")]
pub(super) use self::connector::Connector;
pub(super) use self::policy::Policy;
use super::{Settings, Trust};

impl Settings {
    /// The MCP servers of this set-up: those of the plugins, of a trusted project's `.mcp.json`,
    /// and of your own `files`, each of which replaces an earlier one of its name. If the
    /// administrator has a `managed-mcp.json`, there are only its servers.
    ///
    /// The servers that the settings forbid are left out. Show the user the result's
    /// [`warnings`](McpConfig::warnings), and give it to [`Self::mcp_client`]. It blocks.
    ///
    /// # Errors
    ///
    /// If one of `files`, or the administrator's file, cannot be read.
    pub fn mcp_servers(&self, files: &[PathBuf]) -> Result<McpConfig, ConfigError> {
        let mut servers = self.found_servers();
        for file in files {
            servers.merge(self.given_mcp_servers(file)?);
        }
        self.leave_out_switched_off(&mut servers, "disabledMcpServers");
        let mut servers = self.allowed_mcp_servers(servers);
        if let Some(file) = &self.mcp.managed_file {
            let mut managed = self.read_servers(file)?;
            self.apply_mcp_policy(&mut managed);
            servers.merge(managed);
        }
        self.mcp_setup.note_names(&servers);
        Ok(servers)
    }

    /// The servers that a worker starts. An administrator's own are started by the host alone.
    #[cfg(feature = "remote")]
    pub(super) fn servers_in_workspace(&self) -> McpConfig {
        if Self::mcp_depth() > 0 {
            return McpConfig::default();
        }
        let mut servers = self.found_servers();
        self.leave_out_switched_off(&mut servers, "disabledMcpServers");
        self.allowed_mcp_servers(servers)
    }

    fn found_servers(&self) -> McpConfig {
        let mut servers = McpConfig::default();
        for plugin in &self.plugins {
            servers.merge(plugin.servers.clone());
        }
        servers.merge(self.project_servers());
        servers
    }

    /// Those of your own servers that the settings allow. Each other one leaves a
    /// [warning](McpConfig::warnings).
    #[must_use]
    pub fn allowed_mcp_servers(&self, mut servers: McpConfig) -> McpConfig {
        if let Some(file) = &self.mcp.managed_file {
            servers.allow_only(&[], &format!("only the servers in {} may start", file.display()));
        }
        self.apply_mcp_policy(&mut servers);
        servers
    }

    fn apply_mcp_policy(&self, servers: &mut McpConfig) {
        self.mcp.apply(servers);
        let secrets = self.secrets();
        super::secrets::add_variables(&secrets, servers.variables());
        servers.mask(&secrets);
    }

    /// The servers of one of the host's files.
    #[doc(hidden)] // For the binary, when it runs as another toolyard's server.
    pub fn given_mcp_servers(&self, file: &Path) -> Result<McpConfig, ConfigError> {
        let mut servers = self.read_servers(file)?;
        if self.sideloading_disabled {
            servers.allow_only(&[], "the managed `disableSideloadFlags` forbids further files");
        }
        Ok(servers)
    }

    fn project_servers(&self) -> McpConfig {
        let mut servers = McpConfig::default();
        let Some(project) = self.project() else { return servers };
        let file = project.join(".mcp.json");
        if file.exists() && self.trust == Trust::Trusted {
            match self.read_servers(&file) {
                Ok(read) => servers = read,
                Err(error) => servers.warn(format!("{error}; its servers are left out")),
            }
        } else if file.exists() {
            let file = file.display();
            servers.warn(format!(
                "the MCP servers in {file} are not started until the project is trusted"
            ));
        }
        for folder in self.folders_above.iter().filter(|it| it.join(".mcp.json").exists()) {
            servers.warn(format!(
                "the MCP servers in {} are started only if toolyard starts in that folder",
                folder.join(".mcp.json").display()
            ));
        }
        self.mcp.apply_to_project(&mut servers);
        self.leave_out_switched_off(&mut servers, "disabledMcpjsonServers");
        servers
    }

    fn read_servers(&self, file: &Path) -> Result<McpConfig, ConfigError> {
        let mut servers = McpConfig::read_with(file, &self.variables())?;
        if let Some((name, project)) = self.project_variable() {
            servers.export(&name, &project);
        }
        Ok(servers)
    }
}
