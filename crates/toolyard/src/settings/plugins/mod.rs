//! Plugins: folders that bring skills, commands, agents, hooks and servers together.

mod find;
#[cfg(feature = "lsp")]
mod language_servers;
mod manifest;
mod options;
mod programs;

use std::fs;
use std::path::{Path, PathBuf};

use self::manifest::{Manifest, legal_name};
use self::options::PluginOption;
use super::document::Document;
use super::{Settings, SettingsFile, SettingsProblem};

const ROOT_VARIABLE: &str = "CLAUDE_PLUGIN_ROOT";
const DATA_VARIABLE: &str = "CLAUDE_PLUGIN_DATA";

/// The parts that are not supported: each one's field in a manifest, and its usual place.
const UNSUPPORTED: &[(&str, &str)] = &[
    ("outputStyles", "output-styles"),
    ("monitors", "monitors/monitors.json"),
    ("channels", "channels.json"),
    ("settings", "settings.json"),
];

/// A plugin that is loaded. Its hooks and language servers have joined those of the settings.
#[derive(Clone, Default)]
pub(super) struct Plugin {
    pub(super) name: String,
    pub(super) root: PathBuf,
    /// The folder that it keeps things in from one run to the next.
    pub(super) data: PathBuf,
    /// The values of its `userConfig`.
    pub(super) options: Vec<PluginOption>,
    /// The host named it, and so its definitions win over the project's and the user's.
    pub(super) is_given: bool,
    pub(super) skills: Vec<PathBuf>,
    pub(super) commands: Vec<PathBuf>,
    pub(super) agents: Vec<PathBuf>,
    pub(super) workflows: Vec<PathBuf>,
    #[cfg(feature = "mcp")]
    pub(super) servers: toolyard_mcp::McpConfig,
}

impl Plugin {
    /// What `${NAME}` stands for in its hooks and servers.
    fn variables(&self) -> Vec<(String, String)> {
        let mut variables = vec![
            (ROOT_VARIABLE.to_owned(), self.root.to_string_lossy().into_owned()),
            (DATA_VARIABLE.to_owned(), self.data.to_string_lossy().into_owned()),
        ];
        for option in &self.options {
            variables.push((format!("user_config.{}", option.key), option.value.clone()));
        }
        variables
    }
}

// The options may be secrets.
impl std::fmt::Debug for Plugin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Plugin").field(&self.name).field(&self.root).finish()
    }
}

impl Settings {
    /// Loads the plugins in `folders`, and then those that the files switch on.
    pub(super) fn read_plugins(
        &mut self,
        folders: &[PathBuf],
        found: &[(SettingsFile, Document)],
    ) -> Result<(), SettingsProblem> {
        for folder in folders {
            let fault = |cause: &str| SettingsProblem::new(folder, None, cause);
            if self.sideloading_disabled {
                return Err(fault("the managed `disableSideloadFlags` forbids plugin folders"));
            }
            let real = folder.canonicalize().ok().filter(|real| real.is_dir());
            let real = real.ok_or_else(|| fault("this plugin folder is not a directory"))?;
            // A folder may be named twice, or lie in a marketplace that is named too.
            let earlier: Vec<_> = self.plugins.iter().map(|it| it.root.clone()).collect();
            for manifest in self.plugins_in(&real) {
                if !earlier.contains(&manifest.root) {
                    self.load_plugin(&manifest, true, found);
                }
            }
        }
        for manifest in self.enabled_plugins(found) {
            self.load_plugin(&manifest, false, found);
        }
        Ok(())
    }

    fn load_plugin(
        &mut self,
        manifest: &Manifest,
        is_given: bool,
        found: &[(SettingsFile, Document)],
    ) {
        let data_home = self.home().unwrap_or(&manifest.root).join(".toolyard/plugin-data");
        let mut plugin = Plugin {
            name: manifest.name.clone(),
            root: manifest.root.clone(),
            data: data_home.join(legal_name(&manifest.id)),
            options: self.plugin_options(manifest, found),
            is_given,
            ..Plugin::default()
        };
        plugin.skills = self.skill_places(manifest);
        plugin.commands = self.places_of(manifest, "commands");
        plugin.agents = self.places_of(manifest, "agents");
        plugin.workflows = self.places_of(manifest, "workflows");
        self.add_programs(manifest, &mut plugin);
        self.warn_of_unsupported_parts(manifest);
        self.plugins.push(plugin);
    }

    /// The usual folder for a kind of definition, and the other places that the manifest names.
    fn places_of(&mut self, manifest: &Manifest, kind: &str) -> Vec<PathBuf> {
        let mut places: Vec<_> = manifest.usual_place(kind).into_iter().collect();
        for item in manifest.field(kind) {
            if let Some(path) = self.or_warn(manifest.path(&item).map(Some))
                && !places.iter().any(|place| path.starts_with(place))
            {
                places.push(path);
            }
        }
        places
    }

    fn skill_places(&mut self, manifest: &Manifest) -> Vec<PathBuf> {
        let mut places = self.places_of(manifest, "skills");
        if places.is_empty() && manifest.usual_place("SKILL.md").is_some() {
            places.push(manifest.root.clone());
        }
        // Of a folder that a marketplace's plugins share, only what they have left over.
        let siblings = self.plugins.iter().filter(|other| other.root == manifest.root);
        let claimed: Vec<_> = siblings.flat_map(|other| &other.skills).collect();
        let shared = manifest.root.join("skills");
        if !claimed.is_empty() && places.contains(&shared) {
            places.retain(|place| *place != shared);
            places.extend(folders_in(&shared).into_iter().filter(|it| !claimed.contains(&it)));
        }
        places
    }

    fn warn_of_unsupported_parts(&mut self, manifest: &Manifest) {
        for (field, usual_place) in UNSUPPORTED {
            let warning = format!("a plugin's `{field}` are not supported, and are left out");
            let mut listed = manifest.field(field);
            for group in manifest.field("experimental") {
                listed.extend(group.at(field).items());
            }
            if let Some(first) = listed.first() {
                self.warnings.push(first.problem(warning));
            } else if let Some(path) = manifest.usual_place(usual_place) {
                self.warnings.push(SettingsProblem::new(&path, None, warning));
            }
        }
    }
}

fn folders_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut folders: Vec<_> = entries.map(|it| it.path()).filter(|it| it.is_dir()).collect();
    folders.sort();
    folders
}
