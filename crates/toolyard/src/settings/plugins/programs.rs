//! The parts of a plugin that run: hooks, servers, and the programs in `bin`.

use serde_json::{Value, json};

use super::Plugin;
use super::manifest::{Manifest, Part};
use crate::settings::{Settings, SettingsProblem};

const UNGUARDED: &str = "these hooks are not run, so any restriction among them is not enforced";

impl Manifest {
    pub(super) fn has_programs(&self) -> bool {
        let places = ["hooks/hooks.json", ".mcp.json", ".lsp.json", "bin"];
        let fields = ["hooks", "mcpServers", "lspServers"];
        places.iter().any(|place| self.usual_place(place).is_some())
            || fields.iter().any(|field| !self.field(field).is_empty())
    }
}

impl Settings {
    pub(super) fn add_programs(&mut self, manifest: &Manifest, plugin: &mut Plugin) {
        self.add_plugin_hooks(manifest, plugin);
        #[cfg(feature = "mcp")]
        {
            plugin.servers = self.plugin_servers(manifest, plugin);
        }
        #[cfg(feature = "lsp")]
        self.add_language_servers(manifest, plugin);
        if let Some(folder) = manifest.usual_place("bin") {
            self.environment.add_to_path(folder);
        }

        if manifest.has_programs()
            && let Err(error) = std::fs::create_dir_all(&plugin.data)
        {
            let warning = format!("the plugin's folder for data cannot be made: {error}");
            self.warnings.push(SettingsProblem::new(&plugin.data, None, warning));
        }
    }

    /// The values of a field that takes files or the content itself, and of the usual file.
    pub(super) fn parts_of(
        &mut self,
        manifest: &Manifest,
        field: &str,
        usual_file: &str,
    ) -> Vec<Part> {
        let mut files: Vec<_> = manifest.usual_place(usual_file).into_iter().collect();
        let mut written_out = Vec::new();
        for item in manifest.field(field) {
            if !item.value().is_string() {
                written_out.push(item);
            } else if let Some(file) = self.or_warn(manifest.path(&item).map(Some))
                && !files.contains(&file)
            {
                files.push(file);
            }
        }
        let mut parts = Vec::new();
        for file in &files {
            match Part::read(file) {
                Ok(whole) => parts.extend(whole),
                Err(mut problem) => {
                    let loss =
                        if field == "hooks" { UNGUARDED } else { "its servers are left out" };
                    problem.message = format!("{}; {loss}", problem.message);
                    self.warnings.push(problem);
                }
            }
        }
        parts.extend(written_out);
        parts
    }

    fn add_plugin_hooks(&mut self, manifest: &Manifest, plugin: &Plugin) {
        let mut context = self.hook_limits.context(manifest.is_managed);
        context.variables = plugin.variables();
        for option in &plugin.options {
            let name = format!("CLAUDE_PLUGIN_OPTION_{}", option.key.to_uppercase());
            context.variables.push((name, option.value.clone()));
        }
        for mut part in self.parts_of(manifest, "hooks", "hooks/hooks.json") {
            if !part.at("hooks").value().is_null() {
                self.warn_of_what_is_beside_hooks(&part);
                part = part.at("hooks");
            }
            if !self.may_run_hooks(&part.document, &part.pointer, manifest.is_managed) {
                continue;
            }
            // The user did not write this file, so a fault costs only the entry that has it.
            let mut value = part.value().clone();
            while let Err(fault) = self.add_hooks(&value, &context, &part.document, &part.pointer) {
                let pointer = format!("{}{}", part.pointer, fault.pointer);
                let warning = format!("{fault}; {UNGUARDED}");
                self.warnings.push(part.document.problem(&pointer, warning));
                if !empty_entry(&mut value, &fault.pointer) {
                    value = json!({});
                }
            }
            #[cfg(feature = "remote")]
            if self.side == crate::settings::side::Side::Worker {
                let variables = context.variables.clone();
                let hooks = crate::settings::far::PluginHooks { hooks: value, variables };
                self.for_workspaces.plugin_hooks.push(hooks);
            }
        }
    }

    /// A list or an object beside `hooks` is a misplaced event, or code for another program.
    fn warn_of_what_is_beside_hooks(&mut self, file: &Part) {
        for (key, value) in file.value().as_object().into_iter().flatten() {
            let is_comment = !key.starts_with(char::is_alphabetic);
            if (value.is_array() || value.is_object()) && key != "hooks" && !is_comment {
                let warning = format!("`{key}` is outside `hooks`; {UNGUARDED}");
                self.warnings.push(file.at(key).problem(warning));
            }
        }
    }

    #[cfg(feature = "mcp")]
    fn plugin_servers(&mut self, manifest: &Manifest, plugin: &Plugin) -> toolyard_mcp::McpConfig {
        use toolyard_mcp::McpConfig;

        let variables = [plugin.variables(), self.variables()].concat();
        let mut servers = McpConfig::default();
        for part in self.parts_of(manifest, "mcpServers", ".mcp.json") {
            match McpConfig::from_json_with(part.value(), &variables) {
                Ok(mut read) => {
                    for warning in read.take_warnings() {
                        read.warn(part.problem(warning));
                    }
                    servers.merge(read);
                }
                Err(error) => servers.warn(part.problem(error)),
            }
        }
        servers.export(super::ROOT_VARIABLE, &plugin.root.to_string_lossy());
        servers.export(super::DATA_VARIABLE, &plugin.data.to_string_lossy());
        if let Some((name, project)) = self.project_variable() {
            servers.export(&name, &project);
        }
        servers.of_plugin(&plugin.name)
    }
}

/// Empties the smallest entry that holds the fault at `pointer`, in a way that keeps the others at
/// their places. Says whether that changed anything.
fn empty_entry(hooks: &mut Value, pointer: &str) -> bool {
    let names: Vec<_> = pointer.split('/').collect();
    let (depth, empty) = match names.len() {
        0 | 1 => return false,
        2 => (2, json!([])),
        _ => (3, json!({"hooks": []})),
    };
    match hooks.pointer_mut(&names[..depth].join("/")) {
        Some(entry) => std::mem::replace(entry, empty.clone()) != empty,
        None => false,
    }
}
