//! The keys that say which MCP servers may start.

use std::path::PathBuf;

use serde_json::Value;
use toolyard_mcp::{McpConfig, ServerPattern};
use toolyard_permissions::{Origin, Source};

use crate::Verdict;
use crate::settings::document::Document;
use crate::settings::merge::managed_switch;
use crate::settings::section::Section;
use crate::settings::{Settings, SettingsFile};

const ALLOWED: &str = "/allowedMcpServers";
const DENIED: &str = "/deniedMcpServers";
const SHAPE: &str = "a list of objects that each have `serverName`, `serverCommand` or `serverUrl`";

/// Patterns, and the words that explain why they shut a server out.
type List = (Vec<ServerPattern>, String);

#[derive(Debug, Clone, Default)]
pub(in crate::settings) struct Policy {
    /// The administrator's `managed-mcp.json`. Where there is one, no other server starts.
    pub(in crate::settings) managed_file: Option<PathBuf>,
    everywhere: Lists,
    /// These bind only the servers of the project's `.mcp.json`.
    in_project: Lists,
    /// The servers whose read-only hints are believed.
    trusted_hints: Vec<ServerPattern>,
}

#[derive(Debug, Clone, Default)]
struct Lists {
    denied: Vec<List>,
    /// A server must be on each of them.
    allowed: Vec<List>,
}

impl Lists {
    fn apply(&self, servers: &mut McpConfig) {
        for (patterns, why) in &self.denied {
            servers.deny(patterns, why);
        }
        for (patterns, why) in &self.allowed {
            servers.allow_only(patterns, why);
        }
    }
}

impl Policy {
    pub(super) fn apply(&self, servers: &mut McpConfig) {
        self.everywhere.apply(servers);
        servers.trust_hints_of(&self.trusted_hints);
    }

    pub(super) fn apply_to_project(&self, servers: &mut McpConfig) {
        self.in_project.apply(servers);
    }
}

impl Settings {
    pub(in crate::settings) fn read_mcp_policy(&mut self, found: &[(SettingsFile, Document)]) {
        for (file, document) in found {
            let denied = self.read_denials(document, DENIED);
            self.deny_tools_of(&denied, file);
            self.mcp.everywhere.add_denials(denied, "deniedMcpServers", file);
            let disabled = self.read_denials(document, "/disabledMcpjsonServers");
            self.mcp.in_project.add_denials(disabled, "disabledMcpjsonServers", file);
        }
        self.read_allow_lists(found);
        self.read_approvals(found);
        for section in Section::all(found, "/trustMcpReadOnlyHints") {
            let (patterns, _) = self.read_list(section.document, &section.pointer);
            self.mcp.trusted_hints.extend(patterns);
        }
    }

    /// `None` if a part cannot be read. That part may have been meant for any server.
    fn read_denials(&mut self, document: &Document, pointer: &str) -> Option<Vec<ServerPattern>> {
        let (mut patterns, is_whole) = self.read_list(document, pointer);
        // A server's entry is filled in from `env` too, so a denial holds with either value.
        let variables = self.variables();
        for item in document.items(pointer) {
            let filled = ServerPattern::from_json(item, &variables);
            patterns.extend(filled.filter(|pattern| !patterns.contains(pattern)));
        }
        let is_in_doubt = document.doubt_about(pointer.trim_start_matches('/')).is_some();
        (is_whole && !is_in_doubt).then_some(patterns)
    }

    /// All that a far project's lists do to the host's servers.
    #[cfg(feature = "remote")]
    pub(in crate::settings) fn deny_tools_of_denied_servers(
        &mut self,
        file: &SettingsFile,
        document: &Document,
    ) {
        let (denied, _) = self.read_list(document, DENIED);
        self.deny_tools_of(&Some(denied), file);
    }

    /// A host may connect a server without asking the settings. Its tools are still denied.
    fn deny_tools_of(&mut self, denied: &Option<Vec<ServerPattern>>, file: &SettingsFile) {
        let origin = Origin::new(file.source).with_file(&file.path);
        for pattern in denied.iter().flatten() {
            if let ServerPattern::Name(name) = pattern {
                let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
                // Such a name always makes a rule.
                let _ = self.rules.add(Verdict::Deny, &format!("mcp__{name}"), &origin);
            }
        }
    }

    fn read_allow_lists(&mut self, found: &[(SettingsFile, Document)]) {
        let only_managed = managed_switch(found, "/allowManagedMcpServersOnly");
        let mut merged: Option<Vec<ServerPattern>> = None;
        for (file, document) in found.iter().filter(|(_, it)| it.get(ALLOWED).is_some()) {
            let (patterns, _) = self.read_list(document, ALLOWED);
            if file.trusted && (!only_managed || file.source == Source::Managed) {
                merged.get_or_insert_default().extend(patterns);
            } else if only_managed {
                let warning = "this list is ignored, because of `allowManagedMcpServersOnly`";
                self.warnings.push(document.problem(ALLOWED, warning));
            } else {
                // Merging could admit more servers, so an untrusted list only narrows.
                let why = format!("it is not in `allowedMcpServers` of {}", file.path.display());
                self.mcp.everywhere.allowed.push((patterns, why));
            }
        }
        if let Some(patterns) = merged {
            let whose = if only_managed { "the managed " } else { "" };
            let why = format!("it is not in {whose}`allowedMcpServers`");
            self.mcp.everywhere.allowed.push((patterns, why));
        }
    }

    /// Trusting a project approves all its servers, unless the settings approve them one by one.
    fn read_approvals(&mut self, found: &[(SettingsFile, Document)]) {
        let mut approved = Vec::new();
        for section in Section::all(found, "/enabledMcpjsonServers") {
            approved.extend(self.read_list(section.document, &section.pointer).0);
        }
        let all = Section::all(found, "/enableAllProjectMcpServers").next();
        let approves_all = match all {
            Some(section) => section.document.get(&section.pointer) == Some(&Value::Bool(true)),
            None => approved.is_empty(),
        };
        if !approves_all {
            let why = "name it in `enabledMcpjsonServers`, or set `enableAllProjectMcpServers`";
            self.mcp.in_project.allowed.push((approved, why.to_owned()));
        }
    }

    /// The entries that can be read, and whether that is all of them.
    fn read_list(&mut self, document: &Document, pointer: &str) -> (Vec<ServerPattern>, bool) {
        let items = document.items(pointer);
        let mut patterns = Vec::new();
        for (index, item) in items.iter().enumerate() {
            // Without `env`, so that no file can change what another's entry allows.
            match ServerPattern::from_json(item, &[]) {
                Some(pattern) => patterns.push(pattern),
                None => {
                    let key = pointer.trim_start_matches('/');
                    let shape = if key.contains("json") { "a list of names" } else { SHAPE };
                    let warning = format!("`{key}` must be {shape}");
                    self.warnings.push(document.problem(&format!("{pointer}/{index}"), warning));
                }
            }
        }
        let is_whole = patterns.len() == items.len();
        (patterns, is_whole)
    }
}

impl Lists {
    fn add_denials(&mut self, denied: Option<Vec<ServerPattern>>, key: &str, file: &SettingsFile) {
        let list = format!("`{key}` of {}", file.path.display());
        match denied {
            Some(patterns) => self.denied.push((patterns, format!("it is in {list}"))),
            None => self.allowed.push((Vec::new(), format!("{list} has a fault; mend it"))),
        }
    }
}
