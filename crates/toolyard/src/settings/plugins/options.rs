//! The options that a plugin declares in `userConfig`.

use serde_json::Value;

use super::manifest::Manifest;
use crate::settings::document::Document;
use crate::settings::environment::as_text;
use crate::settings::section::Section;
use crate::settings::{Settings, SettingsFile};

#[derive(Clone)]
pub(in crate::settings) struct PluginOption {
    pub(in crate::settings) key: String,
    pub(in crate::settings) value: String,
    pub(in crate::settings) is_sensitive: bool,
}

impl Settings {
    /// Each option with its value: the one in `pluginConfigs`, or else its default.
    pub(super) fn plugin_options(
        &mut self,
        manifest: &Manifest,
        found: &[(SettingsFile, Document)],
    ) -> Vec<PluginOption> {
        let mut options = Vec::new();
        for declared in manifest.field("userConfig") {
            for (key, option) in declared.value().as_object().into_iter().flatten() {
                // The values go into commands and URLs, so no project may choose them.
                let mut sections =
                    Section::all(found, "/pluginConfigs").filter(|it| !it.file.is_a_projects());
                let chosen = sections.find_map(|section| {
                    section.document.get(&section.at(&manifest.id).at("options").at(key).pointer)
                });
                let value = option_text(chosen.unwrap_or(&option["default"]));
                if value.is_none() && option["required"] == true {
                    self.warnings.push(declared.at(key).problem(format!(
                        "the option `{key}` has no value; give one in your own settings, under \
                         `pluginConfigs`, `{}`, `options`",
                        manifest.id
                    )));
                    continue;
                }
                options.push(PluginOption {
                    key: key.clone(),
                    value: value.unwrap_or_default(),
                    is_sensitive: option["sensitive"] == true,
                });
            }
        }
        options
    }
}

/// The values of an option that takes several are joined by commas.
fn option_text(value: &Value) -> Option<String> {
    let Some(items) = value.as_array() else { return as_text(value) };
    Some(items.iter().filter_map(as_text).collect::<Vec<_>>().join(","))
}
