//! `enabledPlugins`: which plugins the settings switch on and off.

use std::collections::BTreeMap;

use toolyard_permissions::Source;

use super::manifest::Manifest;
use super::store::Store;
use crate::settings::document::Document;
use crate::settings::merge::is_on;
use crate::settings::section::Section;
use crate::settings::{Settings, SettingsFile};

/// What the highest trusted file says about one plugin.
pub(super) struct Choice<'a> {
    /// `name@marketplace`.
    pub(super) id: &'a str,
    pub(super) is_on: bool,
    pub(super) place: Section<'a>,
}

impl Choice<'_> {
    pub(super) fn name(&self) -> &str {
        self.id.split_once('@').map_or(self.id, |(name, _)| name)
    }

    pub(super) fn marketplace(&self) -> &str {
        self.id.split_once('@').map_or("", |(_, marketplace)| marketplace)
    }

    pub(super) fn is_managed(&self) -> bool {
        self.place.file.source == Source::Managed
    }
}

impl Settings {
    pub(super) fn plugin_choices<'a>(
        &mut self,
        found: &'a [(SettingsFile, Document)],
    ) -> Vec<Choice<'a>> {
        let mut choices = BTreeMap::new();
        for section in Section::all(found, "/enabledPlugins").rev() {
            for (id, place) in self.or_warn(section.members()) {
                if let Some(value) = place.document.get(&place.pointer) {
                    choices.insert(id, Choice { id, is_on: is_on(value), place });
                }
            }
        }
        choices.into_values().collect()
    }

    /// Only the administrator can replace a plugin that the administrator has chosen, or bring back
    /// one that is forbidden. Warns if this one would.
    pub(super) fn is_overruled(
        &mut self,
        plugin: &Manifest,
        choices: &[Choice<'_>],
        store: &mut Store,
    ) -> bool {
        let managed =
            choices.iter().filter(|choice| choice.is_managed() && plugin.is_called(choice.name()));
        let managed: Vec<_> = managed.collect();
        let mut is_installed = |choice: &Choice<'_>| store.folder_of(choice.id).ok().flatten();
        let replaced = managed.iter().find(|it| it.is_on && is_installed(it).is_some());
        let forbidden = managed.first().filter(|_| managed.iter().all(|it| !it.is_on));
        let Some(choice) = replaced.or(forbidden) else { return false };
        self.warnings.push(choice.place.problem(format!(
            "the plugin in {} is left out, because managed settings decide about `{}`",
            plugin.root.display(),
            choice.id
        )));
        true
    }

    /// One warning for each file, since a file may enable dozens.
    pub(super) fn warn_of_missing_plugins(&mut self, mut missing: Vec<&Choice<'_>>) {
        missing.sort_by_key(|choice| &choice.place.file.path);
        for of_one_file in missing.chunk_by(|a, b| a.place.file == b.place.file) {
            let ids: Vec<_> = of_one_file.iter().map(|choice| choice.id).collect();
            self.warnings.push(of_one_file[0].place.problem(format!(
                "of the enabled plugins, `{}` cannot be found, so their skills, hooks and servers \
                 are left out; install each with Claude Code, or give it as a plugin folder",
                ids.join("`, `")
            )));
        }
    }
}

/// What the settings say about a plugin, if they say anything.
pub(super) fn is_chosen(plugin: &Manifest, choices: &[Choice<'_>]) -> Option<bool> {
    choices.iter().find(|choice| choice.id == plugin.id).map(|choice| choice.is_on)
}
