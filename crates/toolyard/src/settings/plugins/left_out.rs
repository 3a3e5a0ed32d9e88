//! Warnings about what a plugin has or needs, and does not get.

use super::manifest::Manifest;
use crate::settings::{Settings, SettingsProblem};

/// The parts that are not supported: each one's field in a manifest, and its usual place.
const UNSUPPORTED: &[(&str, &str)] = &[
    ("outputStyles", "output-styles"),
    ("monitors", "monitors/monitors.json"),
    ("channels", "channels.json"),
    ("settings", "settings.json"),
];

impl Settings {
    pub(super) fn warn_of_unsupported_parts(&mut self, manifest: &Manifest) {
        for (field, usual_place) in UNSUPPORTED {
            let mut warning = format!("a plugin's `{field}` are not supported, and are left out");
            if *field == "settings" {
                warning.push_str(", so any restriction among them is not enforced");
            }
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

    pub(super) fn warn_of_missing_dependencies(&mut self, manifest: &Manifest, all: &[Manifest]) {
        for item in manifest.field("dependencies") {
            let Some(id) = item.value().as_str().or(item.text("name")) else { continue };
            let name = id.split('@').next().unwrap_or(id);
            if !all.iter().any(|other| other.is_called(name)) {
                self.warnings.push(item.problem(format!(
                    "the plugin `{}` needs `{id}`, which is not loaded; enable that one too",
                    manifest.name
                )));
            }
        }
    }
}
