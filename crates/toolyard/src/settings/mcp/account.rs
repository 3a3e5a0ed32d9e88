//! What Claude Code keeps about MCP servers in its account file, `~/.claude.json`.

use std::path::PathBuf;

use serde_json::Value;
use toolyard_mcp::{McpConfig, ServerPattern};

use crate::settings::Settings;
use crate::settings::document::{Document, child};

impl Settings {
    /// Leaves out the servers that the user has put on this list for the project.
    pub(super) fn leave_out_switched_off(&self, servers: &mut McpConfig, list: &str) {
        // The file can be large, and most set-ups have no server.
        if servers.names().next().is_none() {
            return;
        }
        let Some(file) = self.account_file() else { return };
        let document = match Document::read(&file) {
            Ok(Some(document)) => document,
            Ok(None) => return,
            Err(fault) => return servers.warn(format!("{fault}; its `{list}` is not enforced")),
        };
        let mut names = Vec::new();
        for project in self.project_pointers() {
            let listed = document.items(&child(&project, list)).iter();
            names.extend(listed.filter_map(Value::as_str).map(|it| ServerPattern::Name(it.into())));
        }
        servers.deny(&names, &format!("it is in `{list}` of {}", file.display()));
    }

    /// A line for each server that `claude mcp add` has set up, none of which is started. It
    /// blocks.
    #[doc(hidden)] // For `toolyard doctor`.
    pub fn unread_mcp_servers(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let Some(file) = self.account_file() else { return lines };
        let Ok(Some(document)) = Document::read(&file) else { return lines };
        for place in [String::new()].into_iter().chain(self.project_pointers()) {
            let servers = document.get(&child(&place, "mcpServers")).and_then(Value::as_object);
            for name in servers.into_iter().flat_map(|all| all.keys()) {
                lines.push(format!("the entry for {name} in {} is not read", file.display()));
            }
        }
        lines
    }

    fn account_file(&self) -> Option<PathBuf> {
        Some(self.home()?.join(".claude.json"))
    }

    /// The project may be listed under its own folder or under its repository's.
    fn project_pointers(&self) -> Vec<String> {
        let folders = [&self.working_directory].into_iter().chain(self.folders_above.last());
        folders.map(|folder| child("/projects", &folder.to_string_lossy())).collect()
    }
}
