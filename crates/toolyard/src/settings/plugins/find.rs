//! Finding plugins: in the folders that the host names, and where Claude Code installs them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toolyard_permissions::Source;

use super::manifest::{MANIFEST, MARKETPLACE, Manifest, Part, UsualPlaces, legal_name};
use crate::settings::document::Document;
use crate::settings::section::Section;
use crate::settings::{Settings, SettingsFile, SettingsProblem, Trust};

/// Stands for the marketplace in the id of a plugin that the host names.
const GIVEN: &str = "inline";
/// Likewise for a plugin that lies among skills.
const AMONG_SKILLS: &str = "skills-dir";

impl Settings {
    /// The plugin in a folder. If the folder is a marketplace, also each plugin that lies in it.
    pub(super) fn plugins_in(&mut self, folder: &Path) -> Vec<Manifest> {
        let mut plugins = Vec::new();
        let mut at_the_top = Vec::new();
        let marketplace = self.or_warn(Part::read(&folder.join(MARKETPLACE)));
        let listing = marketplace.as_ref().map(Part::value);
        let base = listing.and_then(|it| it["metadata"]["pluginRoot"].as_str());
        for entry in marketplace.iter().flat_map(|it| it.at("plugins").items()) {
            let root = entry.text("source").and_then(|source| {
                let base = base.filter(|_| !source.starts_with('.')).unwrap_or_default();
                folder.join(base).join(source).canonicalize().ok()
            });
            match root {
                Some(root) if root == folder => at_the_top.push(entry),
                Some(root) => plugins.push(self.manifest_in(root, GIVEN, Some(entry))),
                None => self.warnings.push(entry.problem(format!(
                    "the plugin `{}` is left out, because it is not in this folder; fetch it, and \
                     name its folder too",
                    entry.text("name").unwrap_or_default()
                ))),
            }
        }
        // If several entries share the folder, each has what it lists. The folder itself comes
        // last, and has the rest.
        let own_entry = if at_the_top.len() == 1 { at_the_top.pop() } else { None };
        for entry in at_the_top {
            plugins.push(Manifest::listed_by(entry, folder.to_owned(), GIVEN));
        }
        plugins.push(self.manifest_in(folder.to_owned(), GIVEN, own_entry));
        plugins
    }

    /// The plugins that `enabledPlugins` switches on, and those that lie among skills.
    pub(super) fn enabled_plugins(&mut self, found: &[(SettingsFile, Document)]) -> Vec<Manifest> {
        let mut choices = BTreeMap::new();
        for section in Section::all(found, "/enabledPlugins").rev() {
            choices.extend(self.or_warn(section.members()));
        }
        let is_on = |choice: &Section<'_>| {
            choice.document.get(&choice.pointer).is_some_and(|value| *value != false)
        };
        let mut plugins = self.plugins_among_skills();
        plugins.retain(|plugin| choices.get(plugin.id.as_str()).is_none_or(is_on));
        for (id, choice) in choices.iter().filter(|(_, choice)| is_on(choice)) {
            let is_loaded = |name: &str| self.plugins.iter().any(|it| it.name == legal_name(name));
            let (name, marketplace) = id.split_once('@').unwrap_or((id, ""));
            if is_loaded(name) || plugins.iter().any(|plugin| plugin.id == *id) {
                continue;
            }
            match self.installed_plugin(name, marketplace) {
                Some(plugin) => {
                    let is_managed = choice.file.source == Source::Managed;
                    plugins.push(Manifest { id: (*id).to_owned(), is_managed, ..plugin });
                }
                None => self.warnings.push(choice.problem(format!(
                    "the plugin `{id}` cannot be found, so its skills, hooks and servers are left \
                     out; install it with Claude Code, or name its folder with --plugin-dir"
                ))),
            }
        }
        plugins
    }

    fn installed_plugin(&mut self, name: &str, marketplace: &str) -> Option<Manifest> {
        let store = self.home()?.join(".claude/plugins");
        let installed = self.or_warn(Part::read(&store.join("installed_plugins.json")))?;
        let copies = installed.at("plugins").at(&format!("{name}@{marketplace}")).items();
        // A copy that was installed for this project comes before one for all projects.
        let is_for_here = |copy: &&Part| {
            copy.text("projectPath").is_some_and(|path| self.working_directory.starts_with(path))
        };
        let is_for_all = |copy: &&Part| copy.text("projectPath").is_none();
        let root = (copies.iter().filter(is_for_here).chain(copies.iter().filter(is_for_all)))
            .chain(&copies)
            .find_map(|copy| Path::new(copy.text("installPath")?).canonicalize().ok())?;

        let entry = self.marketplace_entry(&store, marketplace, name);
        let picks_skills = entry.as_ref().is_some_and(|entry| {
            let source = entry.text("source").map(Path::new);
            source == Some(Path::new(".")) && !entry.at("skills").items().is_empty()
        });
        let mut plugin = self.manifest_in(root, marketplace, entry);
        // The copy is of a whole marketplace, whose other skills belong to other plugins.
        if picks_skills {
            plugin.usual_places = UsualPlaces::AllButSkills;
        }
        // The folder is named after the version.
        if !plugin.sources.iter().any(|source| source.text("name").is_some()) {
            plugin.name = legal_name(name);
        }
        Some(plugin)
    }

    /// Some plugins are described only here.
    fn marketplace_entry(&mut self, store: &Path, marketplace: &str, name: &str) -> Option<Part> {
        let known = self.or_warn(Part::read(&store.join("known_marketplaces.json")))?;
        let folder = PathBuf::from(known.at(marketplace).text("installLocation")?);
        let file = if folder.is_file() { folder } else { folder.join(MARKETPLACE) };
        let entries = self.or_warn(Part::read(&file))?.at("plugins").items();
        entries.into_iter().find(|entry| entry.text("name") == Some(name))
    }

    fn plugins_among_skills(&mut self) -> Vec<Manifest> {
        let mut plugins = Vec::new();
        let home = self.home().map(|home| (home.to_owned(), true));
        let project = self.project().filter(|project| Some(*project) != self.home());
        let project = project.map(|project| (project.to_owned(), self.trust == Trust::Trusted));
        for (place, is_trusted) in project.into_iter().chain(home) {
            let roots = super::folders_in(&place.join(".claude/skills"));
            for root in roots.into_iter().filter(|root| root.join(MANIFEST).exists()) {
                if is_trusted {
                    plugins.push(self.manifest_in(root, AMONG_SKILLS, None));
                } else {
                    let warning =
                        "only this plugin's skills are loaded until the project is trusted";
                    self.warnings.push(SettingsProblem::new(&root, None, warning));
                }
            }
        }
        plugins
    }
}
