//! What a worker is told of the host's settings. It holds no secret.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use toolyard_core::support::any_path;
use toolyard_permissions::Source;

use crate::settings::document::Document;
use crate::settings::{Settings, SettingsFile, SettingsProblem, Trust};
use crate::{EnvPolicy, Secrets, SessionState};

/// The keys that a worker acts on, and that travel as they are.
const KEYS: &[&str] = &[
    "allowManagedHooksOnly",
    "allowManagedMcpServersOnly",
    "allowManagedPermissionRulesOnly",
    "allowedMcpServers",
    "deniedMcpServers",
    "disableAllHooks",
    "disableSkillShellExecution",
    "disabledMcpjsonServers",
    "enableAllProjectMcpServers",
    "enabledMcpjsonServers",
    "fileEncoding",
    "lsp",
    "passEnv",
    "sandbox",
    "trustMcpReadOnlyHints",
];

/// The starts of the names of variables that reach a model's API.
const PROVIDERS: &[&str] =
    &["ANTHROPIC_", "CLAUDE_CODE_OAUTH_", "GEMINI_", "GOOGLE_API_", "OPENAI_"];

/// The default is for a host without settings.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Brief {
    pub(super) reads_project: bool,
    pub(super) trusts_project: bool,
    /// From the highest precedence to the lowest.
    pub(super) files: Vec<HostFile>,
    pub(super) passed: Vec<String>,
    pub(super) sandbox_by_default: bool,
    pub(super) keeps_sandbox_caches: bool,
    pub(super) searches_subfolders: bool,
    #[serde(with = "any_path::list")]
    pub(super) definition_folders: Vec<PathBuf>,
    /// The ids of the plugins that the host has loaded, so that none is loaded twice.
    pub(super) plugins: Vec<String>,
    /// The language servers of those plugins, each with its name.
    pub(super) language_servers: Vec<(String, Value)>,
    /// The names of the host's MCP servers, which the project's may not take.
    pub(super) servers: Vec<String>,
    /// The administrator's `managed-mcp.json`, beside which no other server may start.
    #[serde(with = "any_path::optional")]
    pub(super) managed_servers: Option<PathBuf>,
    /// The host has somebody to put the servers' questions to.
    #[serde(default)]
    pub(super) takes_questions: bool,
    /// The host has somewhere to put the files of SendUserFile.
    pub(super) delivers_files: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct HostFile {
    #[serde(with = "any_path")]
    path: PathBuf,
    source: Source,
    trusted: bool,
    content: Value,
    shape: (usize, usize),
    /// By JSON Pointer, so that the worker's warnings name the right line.
    lines: Vec<(String, usize)>,
    /// The keys whose values may not be what their writer meant, each with the reason.
    doubts: Vec<(String, String)>,
}

impl Brief {
    pub(super) fn trust(&self) -> Trust {
        match (self.reads_project, self.trusts_project) {
            (false, _) => Trust::Ignored,
            (true, false) => Trust::RestrictOnly,
            (true, true) => Trust::Trusted,
        }
    }
}

impl HostFile {
    /// Whether a worker's file is this very one, and not another at the same path.
    pub(super) fn is(&self, file: &SettingsFile, document: &Document) -> bool {
        self.path == file.path && self.shape == document.shape()
    }

    pub(super) fn found(&self) -> (SettingsFile, Document) {
        let file =
            SettingsFile { path: self.path.clone(), source: self.source, trusted: self.trusted };
        (file, Document::from_parts(&self.path, self.content.clone(), &self.lines, &self.doubts))
    }
}

impl Settings {
    /// The brief for a session, and a warning for each variable that is kept back.
    pub(super) fn brief(
        &self,
        trust: Trust,
        session: &SessionState,
    ) -> (Brief, Vec<SettingsProblem>) {
        let secrets = &session.secrets;
        let mut warnings = Vec::new();
        let mut files = Vec::new();
        for (file, document) in self.for_workspaces.found.iter() {
            let mut content = travelling_keys(document);
            secrets.mask_json(&mut content);
            if file.trusted {
                content["env"] = self.travelling_variables(document, secrets, &mut warnings).into();
            }
            files.push(HostFile {
                path: file.path.clone(),
                source: file.source,
                trusted: file.trusted,
                shape: document.shape(),
                lines: document.lines_within(&content),
                doubts: document.doubts_within(&content),
                content,
            });
        }
        let mut brief = Brief {
            reads_project: trust != Trust::Ignored,
            trusts_project: trust == Trust::Trusted,
            files,
            passed: self.for_workspaces.passed.clone(),
            sandbox_by_default: self.for_workspaces.sandbox_by_default,
            keeps_sandbox_caches: self.for_workspaces.keeps_sandbox_caches,
            searches_subfolders: self.searches_subfolders,
            definition_folders: self.for_workspaces.definition_folders.clone(),
            plugins: self.plugins.iter().map(|plugin| plugin.id.clone()).collect(),
            language_servers: self.for_workspaces.language_servers.clone(),
            ..Brief::default()
        };
        for (_, entry) in &mut brief.language_servers {
            secrets.mask_json(entry);
        }
        #[cfg(feature = "mcp")]
        {
            brief.servers = self.mcp_setup.names_so_far();
            brief.takes_questions = self.elicitor().is_some();
            brief.managed_servers.clone_from(&self.mcp.managed_file);
        }
        #[cfg(feature = "triggers")]
        {
            brief.delivers_files =
                session.extensions.get::<crate::settings::triggers::DeliversFarFiles>().is_some();
        }
        (brief, warnings)
    }

    /// A `passEnv` in a file is meant for this machine. Only the host's own word sends a secret.
    fn travelling_variables(
        &self,
        document: &Document,
        secrets: &Secrets,
        warnings: &mut Vec<SettingsProblem>,
    ) -> Map<String, Value> {
        let mut variables = Map::new();
        for (name, value) in document.get("/env").and_then(Value::as_object).into_iter().flatten() {
            if PROVIDERS.iter().any(|start| name.starts_with(start)) {
                continue;
            }
            let mut masked = value.clone();
            secrets.mask_json(&mut masked);
            let is_plain = masked == *value && EnvPolicy::default().passes(name);
            let is_named = self.for_workspaces.passed.contains(name);
            if is_plain || is_named && !is_a_providers_key(value) {
                variables.insert(name.clone(), value.clone());
            } else {
                let warning = format!(
                    "`env.{name}` looks like a secret, so it is not sent to the workspace unless \
                     the program passes it by name"
                );
                warnings.push(document.problem(&format!("/env/{name}"), warning));
            }
        }
        variables
    }
}

fn is_a_providers_key(value: &Value) -> bool {
    std::env::vars_os().any(|(name, key)| {
        let name = name.to_string_lossy();
        PROVIDERS.iter().any(|start| name.starts_with(start)) && key.to_str() == value.as_str()
    })
}

fn travelling_keys(document: &Document) -> Value {
    let mut content = json!({});
    for key in KEYS {
        if let Some(value) = document.get(&format!("/{key}")) {
            content[key] = value.clone();
        }
    }
    if let Some(folders) = document.get("/permissions/additionalDirectories") {
        content["permissions"]["additionalDirectories"] = folders.clone();
    }
    // The sandbox's locks depend on these. All rules travel with the session's permissions.
    for (list, tool) in [("deny", "Read"), ("allow", "WebFetch")] {
        let rules = document.strings(&format!("/permissions/{list}")).unwrap_or_default();
        let rules = rules.into_iter().map(|(_, rule)| rule);
        content["permissions"][list] = rules.filter(|it| it.trim().starts_with(tool)).collect();
    }
    // The host loads the plugins that its files switch on. Those that they switch off stay off.
    let plugins = document.get("/enabledPlugins").and_then(Value::as_object);
    for (id, _) in plugins.into_iter().flatten().filter(|(_, is_on)| **is_on == false) {
        content["enabledPlugins"][id] = false.into();
    }
    content
}
