//! Finding plugins: in the folders that the host names, and where Claude Code installs them.

use std::path::Path;

use super::choices::Choice;
use super::manifest::{MANIFEST, MARKETPLACE, Manifest, Part, UsualPlaces, legal_name};
use super::store::Store;
use crate::settings::side::Side;
use crate::settings::{Settings, SettingsProblem, Trust};

/// Stands for the marketplace in the id of a plugin that the host names.
const GIVEN: &str = "inline";
/// Likewise for a plugin that lies among skills.
const AMONG_SKILLS: &str = "skills-dir";

impl Settings {
    /// The plugin in a folder. If the folder is a marketplace, also each plugin that lies in it.
    pub(super) fn plugins_in(&mut self, folder: &Path) -> Vec<Manifest> {
        let mut plugins = Vec::new();
        let mut at_the_top = Vec::new();
        let mut elsewhere = Vec::new();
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
                None => elsewhere.push(entry),
            }
        }
        if let Some(first) = elsewhere.first() {
            let names: Vec<_> = elsewhere.iter().filter_map(|entry| entry.text("name")).collect();
            self.warnings.push(first.problem(format!(
                "plugins that are not in this folder are left out: `{}`; fetch those that you \
                 want, and name their folders too",
                names.join("`, `")
            )));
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

    /// The plugin that Claude Code has installed under this id.
    pub(super) fn installed_plugin(
        &mut self,
        choice: &Choice<'_>,
        store: &mut Store,
    ) -> Option<Manifest> {
        let root = self.or_warn(store.folder_of(choice.id))?;
        let (name, marketplace) = (choice.name(), choice.marketplace());
        let entry = self.or_warn(store.entry(marketplace, name));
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
        Some(Manifest { id: choice.id.to_owned(), is_managed: choice.is_managed(), ..plugin })
    }

    pub(super) fn plugins_among_skills(&mut self) -> Vec<Manifest> {
        // Each place, and what it would take to trust it if it is not trusted.
        let mut places = Vec::new();
        // A worker's home is not the user's.
        let users_home = self.home().filter(|_| self.side != Side::Worker);
        if let Some(project) = self.project().filter(|project| Some(*project) != users_home) {
            let until = "until the project is trusted".to_owned();
            places.push((project.to_owned(), (self.trust != Trust::Trusted).then_some(until)));
        }
        for folder in &self.folders_above {
            let unless = format!("unless toolyard starts in {}, trusted", folder.display());
            places.push((folder.clone(), Some(unless)));
        }
        places.extend(users_home.map(|home| (home.to_owned(), None)));

        let mut plugins = Vec::new();
        for (place, until) in places {
            let roots = super::folders_in(&place.join(".claude/skills"));
            for root in roots.into_iter().filter(|root| root.join(MANIFEST).exists()) {
                if let Some(until) = &until {
                    let warning = format!("only this plugin's skills are loaded {until}");
                    self.warnings.push(SettingsProblem::new(&root, None, warning));
                } else {
                    plugins.push(self.manifest_in(root, AMONG_SKILLS, None));
                }
            }
        }
        plugins
    }
}
