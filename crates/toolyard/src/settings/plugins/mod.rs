//! Plugins: folders that bring skills, commands, agents, hooks and servers together.

mod choices;
mod find;
#[cfg(feature = "lsp")]
mod language_servers;
mod left_out;
mod manifest;
mod options;
mod programs;
mod store;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Map;

use self::choices::{Choice, is_chosen};
use self::manifest::{MARKETPLACE, Manifest, UsualPlaces, legal_name};
use self::options::PluginOption;
use self::store::Store;
use super::document::Document;
use super::{Settings, SettingsFile, SettingsProblem};

const ROOT_VARIABLE: &str = "CLAUDE_PLUGIN_ROOT";
const DATA_VARIABLE: &str = "CLAUDE_PLUGIN_DATA";

/// A plugin that is loaded. Its hooks and language servers have joined those of the settings.
#[derive(Clone, Default)]
pub(super) struct Plugin {
    pub(super) name: String,
    /// `name@marketplace`, as the settings call it.
    pub(super) id: String,
    pub(super) root: PathBuf,
    /// The folder that it keeps things in from one run to the next.
    pub(super) data: PathBuf,
    /// The values of its `userConfig`.
    pub(super) options: Vec<PluginOption>,
    /// The host named it, and so its definitions win over the project's and the user's.
    #[cfg_attr(not(feature = "subagents"), expect(dead_code))]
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
        let choices = self.plugin_choices(found);
        let mut store = Store::of(self);
        let mut wanted = Vec::new();
        for manifest in self.given_plugins(folders)? {
            if self.is_overruled(&manifest, &choices, &mut store) {
                self.set_aside(manifest);
            } else {
                self.add_if_on(manifest, &choices, &mut wanted);
            }
        }
        let given = wanted.len();
        for manifest in self.plugins_among_skills() {
            self.add_if_on(manifest, &choices, &mut wanted);
        }
        let mut missing = Vec::new();
        for choice in choices.iter().filter(|choice| choice.is_on) {
            if self.for_workspaces.hosts_plugins.iter().any(|id| id == choice.id) {
                continue;
            }
            let is_replaced = wanted[..given].iter().any(|plugin| plugin.is_called(choice.name()));
            if is_replaced || wanted.iter().any(|plugin| plugin.id == choice.id) {
                continue;
            }
            match self.installed_plugin(choice, &mut store) {
                Some(manifest) => wanted.push(manifest),
                None => missing.push(choice),
            }
        }
        self.warn_of_missing_plugins(missing);

        for (index, manifest) in wanted.iter().enumerate() {
            self.load_plugin(manifest, index < given, found);
            self.warn_of_missing_dependencies(manifest, &wanted);
        }
        Ok(())
    }

    fn given_plugins(&mut self, folders: &[PathBuf]) -> Result<Vec<Manifest>, SettingsProblem> {
        let mut plugins: Vec<Manifest> = Vec::new();
        for folder in folders {
            let fault = |cause: &str| SettingsProblem::new(folder, None, cause);
            if self.sideloading_disabled {
                return Err(fault("the managed `disableSideloadFlags` forbids plugin folders"));
            }
            let real = folder.canonicalize().ok().filter(|real| real.is_dir());
            let real = real.ok_or_else(|| fault("this plugin folder is not a directory"))?;
            let mut found = self.plugins_in(&real);
            // A folder may be named twice, or lie in a marketplace that is named too.
            found.retain(|new| plugins.iter().all(|earlier| earlier.root != new.root));
            plugins.append(&mut found);
            // To name a plugin's own folder is to ask for it.
            for plugin in plugins.iter_mut().filter(|plugin| plugin.root == real) {
                plugin.is_on_by_default |= plugin.usual_places == UsualPlaces::All;
            }
        }
        Ok(plugins)
    }

    fn add_if_on(&mut self, plugin: Manifest, choices: &[Choice<'_>], wanted: &mut Vec<Manifest>) {
        if is_chosen(&plugin, choices).unwrap_or(plugin.is_on_by_default) {
            wanted.push(plugin);
        } else {
            self.set_aside(plugin);
        }
    }

    fn set_aside(&mut self, plugin: Manifest) {
        // No other plugin in its folder may take these over.
        let skills = plugin.field("skills").iter().flat_map(|item| plugin.path(item)).collect();
        let idle = Plugin { id: plugin.id, root: plugin.root, skills, ..Plugin::default() };
        self.idle_plugins.push(idle);
    }

    /// The ids of the plugins that are found or installed, but not switched on. It blocks.
    pub(super) fn plugins_that_are_off(&self) -> Vec<String> {
        let mut ids: Vec<_> = self.idle_plugins.iter().map(|plugin| plugin.id.clone()).collect();
        if let Ok(Some(installed)) = Store::of(self).installed() {
            ids.extend(installed.value().as_object().into_iter().flat_map(Map::keys).cloned());
        }
        ids.retain(|id| self.plugins.iter().all(|plugin| plugin.id != *id));
        ids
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
            id: manifest.id.clone(),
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

        let places = [&plugin.skills, &plugin.commands, &plugin.agents, &plugin.workflows];
        let has_parts = manifest.has_programs() || places.iter().any(|it| !it.is_empty());
        if has_parts || !manifest.sources.is_empty() {
            self.plugins.push(plugin);
        } else if manifest.usual_place(MARKETPLACE).is_none() {
            let warning = "this folder has no part of a plugin; name each plugin's own folder";
            self.warnings.push(SettingsProblem::new(&manifest.root, None, warning));
        }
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
        let others = self.plugins.iter().chain(&self.idle_plugins);
        let siblings = others.filter(|other| other.root == manifest.root);
        let claimed: Vec<_> = siblings.flat_map(|other| &other.skills).collect();
        let shared = manifest.root.join("skills");
        if !claimed.is_empty() && places.contains(&shared) {
            places.retain(|place| *place != shared);
            places.extend(folders_in(&shared).into_iter().filter(|it| !claimed.contains(&it)));
        }
        places
    }
}

fn folders_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut folders: Vec<_> = entries.map(|it| it.path()).filter(|it| it.is_dir()).collect();
    folders.sort();
    folders
}
