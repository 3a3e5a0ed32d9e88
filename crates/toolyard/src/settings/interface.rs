//! The sections about the user's interface: `statusLine` and `config`.

use std::path::Path;

use serde_json::Value;

use super::document::Document;
use super::section::Section;
use super::{Settings, SettingsFile, SettingsProblem};
use crate::config::Preference;

impl Settings {
    pub(super) fn read_status_line(&mut self, found: &[(SettingsFile, Document)]) {
        let mut sections = Section::all(found, "/statusLine");
        let may_run = |it: &Section<'_>| self.hook_limits.allows_status_line_from(it.file.source);
        let Some(section) = sections.find(may_run) else { return };
        // Other programs read this key too, and may know other kinds.
        match (section.at("type").text(), section.at("command").text()) {
            (Ok(Some("command")), Ok(Some(command))) => self.status_line = Some(command.to_owned()),
            _ => self.warnings.push(section.problem(
                r#"`statusLine` is ignored; it must be {"type": "command", "command": "…"}"#,
            )),
        }
    }

    pub(super) fn read_config(
        &mut self,
        found: &[(SettingsFile, Document)],
        project: &Path,
    ) -> Result<(), SettingsProblem> {
        for section in Section::all(found, "/config").rev() {
            section.check_keys(&["file", "settings"], self)?;
            if let Some(file) = section.at("file").path(project, self)? {
                self.config = std::mem::take(&mut self.config).file(file);
            }
            for (name, entry) in section.at("settings").members()? {
                entry.check_keys(&["description", "default", "options"], self)?;
                let description = entry.at("description").text()?.unwrap_or_default();
                let default =
                    entry.at("default").get(Some, "a value")?.cloned().unwrap_or_default();
                let options = entry.at("options").get(Value::as_array, "a list")?.cloned();
                let preference = Preference::new(name, description, default);
                let preference = preference.map_err(|error| entry.problem(error))?;
                let preference = options.into_iter().fold(preference, Preference::options);
                self.config = std::mem::take(&mut self.config).preference(preference);
            }
        }
        Ok(())
    }
}
