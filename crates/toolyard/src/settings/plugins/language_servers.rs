//! A plugin's language servers, from its `.lsp.json` or its manifest.

use serde_json::Value;
use toolyard_lsp::LanguageServer;

use super::Plugin;
use super::manifest::Manifest;
use crate::settings::Settings;
use crate::settings::side::Side;

impl Settings {
    pub(super) fn add_language_servers(&mut self, manifest: &Manifest, plugin: &Plugin) {
        let variables = plugin.variables();
        for part in self.parts_of(manifest, "lspServers", ".lsp.json") {
            for name in part.value().as_object().into_iter().flat_map(|all| all.keys()) {
                let entry = part.at(name);
                let full_name = format!("{}:{name}", plugin.name);
                if self.side == Side::Host && needs_plugin(entry.value()) {
                    self.warnings.push(entry.problem(format!(
                        "the language server `{name}` is left out: it would run in the remote \
                         workspace, and needs the plugin's files or options"
                    )));
                } else if !self.add_language_server(&full_name, entry.value(), &variables) {
                    self.warnings.push(entry.problem(format!(
                        "the language server `{name}` is left out: it needs `command` and \
                         `extensionToLanguage`"
                    )));
                } else if self.side == Side::Host {
                    self.for_workspaces.language_servers.push((full_name, entry.value().clone()));
                }
                for key in ["env", "workspaceFolder"] {
                    if !entry.at(key).value().is_null() {
                        let warning = format!("a language server's `{key}` is not supported");
                        self.warnings.push(entry.at(key).problem(warning));
                    }
                }
            }
        }
    }

    /// Adds an entry as a plugin writes it. Says whether it has all that it needs.
    pub(in crate::settings) fn add_language_server(
        &mut self,
        name: &str,
        entry: &Value,
        variables: &[(String, String)],
    ) -> bool {
        let variables = [variables, &self.variables()].concat();
        let Some(server) = language_server(entry, &variables) else { return false };
        self.lsp = std::mem::take(&mut self.lsp).server(server);
        self.language_servers.push(name.to_owned());
        true
    }
}

fn needs_plugin(entry: &Value) -> bool {
    let text = entry.to_string();
    text.contains("${CLAUDE_PLUGIN_") || text.contains("${user_config.")
}

fn language_server(entry: &Value, variables: &[(String, String)]) -> Option<LanguageServer> {
    let filled = |value: &Value| {
        let mut text = value.as_str()?.to_owned();
        for (name, value) in variables {
            text = text.replace(&format!("${{{name}}}"), value);
        }
        Some(text)
    };
    let languages = entry["extensionToLanguage"].as_object()?;
    let server = LanguageServer::new(filled(&entry["command"])?, languages.keys())
        .args(entry["args"].as_array().into_iter().flatten().filter_map(filled))
        .initialization_options(entry["initializationOptions"].clone())
        .settings(entry["settings"].clone());
    let mut names = languages.values().filter_map(Value::as_str);
    let first = names.next()?;
    // With several languages, each file's follows from its extension.
    Some(if names.all(|other| other == first) { server.language_id(first) } else { server })
}
