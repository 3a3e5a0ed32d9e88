//! What each file adds to the settings. Lists merge; for a single value, the first file wins.

use std::path::Path;

use serde_json::Value;
use toolyard_permissions::Source;

use super::document::Document;
use super::hooks::HookLimits;
use super::side::Side;
use super::{Settings, SettingsFile, SettingsProblem, keys};
use crate::Mode;

/// `found` runs from the highest precedence to the lowest.
pub(super) fn merge(
    mut settings: Settings,
    found: &[(SettingsFile, Document)],
    project: &Path,
    chosen_mode: Option<Mode>,
    #[cfg_attr(not(feature = "shell"), expect(unused_variables))] sandbox_by_default: bool,
) -> Result<Settings, SettingsProblem> {
    settings.read_permission_limits(found)?;
    settings.hook_limits = HookLimits::read(found)?;
    settings.skill_commands_disabled = any_switch(found, "/disableSkillShellExecution");
    settings.sideloading_disabled = managed_switch(found, "/disableSideloadFlags");

    for (file, document) in found {
        settings.read_file(file, document, project, chosen_mode)?;
    }
    settings.mode = settings.mode.or(chosen_mode);
    settings.leave_disabled_auto_mode(found);
    settings.read_environment(found);
    if settings.side != Side::Worker {
        settings.read_status_line(found);
        settings.read_config(found, project)?;
        #[cfg(feature = "triggers")]
        settings.read_triggers(found, project)?;
    }
    #[cfg(feature = "fs")]
    settings.read_file_encoding(found)?;
    #[cfg(feature = "mcp")]
    settings.read_mcp_policy(found);

    #[cfg(feature = "lsp")]
    {
        let trusted = found.iter().filter(|(file, _)| file.trusted);
        settings.lsp = super::lsp::configure(trusted.map(|(_, document)| document))?;
        for section in super::section::Section::all(found, "/lsp") {
            let names = section.members()?.into_iter().map(|(name, _)| name.to_owned());
            settings.language_servers.extend(names);
        }
    }
    #[cfg(feature = "shell")]
    if settings.side.has_the_project() {
        settings.sandbox =
            super::sandbox::configure(found, project, sandbox_by_default, &mut settings.warnings)?;
    } else {
        settings.sandbox = super::sandbox::only_wanted(found, project, sandbox_by_default)?;
    }
    Ok(settings)
}

/// Whether any file, trusted or not, switches this restriction on. No other can switch it off.
pub(super) fn any_switch(found: &[(SettingsFile, Document)], pointer: &str) -> bool {
    found.iter().filter_map(|(_, document)| document.get(pointer)).any(is_on)
}

/// Whether the managed files switch this restriction on.
pub(super) fn managed_switch(found: &[(SettingsFile, Document)], pointer: &str) -> bool {
    let mut managed = found.iter().filter(|(file, _)| file.source == Source::Managed);
    managed.find_map(|(_, document)| document.get(pointer)).is_some_and(is_on)
}

/// Some of these keys take `true` and others `"disable"`. A mix-up must not lift the restriction.
pub(super) fn is_on(value: &Value) -> bool {
    *value != false
}

impl Settings {
    /// Reads what one file adds by itself: its rules, directories, mode and hooks.
    pub(super) fn read_file(
        &mut self,
        file: &SettingsFile,
        document: &Document,
        project: &Path,
        chosen_mode: Option<Mode>,
    ) -> Result<(), SettingsProblem> {
        self.files.push(file.clone());
        self.check_keys(file, document);
        self.read_permissions(file, document, project, chosen_mode)?;
        if !file.trusted {
            self.warn_of_what_needs_trust(file, document, project);
        } else if self.side != Side::Worker {
            self.read_hooks(file, document)?;
        }
        Ok(())
    }

    fn warn_of_what_needs_trust(
        &mut self,
        file: &SettingsFile,
        document: &Document,
        project: &Path,
    ) {
        let skipped = keys::needing_trust(document);
        let Some(first) = skipped.first() else { return };
        let names: Vec<_> = skipped.iter().filter_map(|key| key.rsplit('/').next()).collect();
        let until = file.until_trusted(project);
        let warning = format!("ignored {until}: `{}`", names.join("`, `"));
        self.warnings.push(document.problem(first, warning));
    }

    /// The value, or a warning and the default.
    pub(super) fn or_warn<T: Default>(&mut self, result: Result<T, SettingsProblem>) -> T {
        result.unwrap_or_else(|problem| {
            self.warnings.push(problem);
            T::default()
        })
    }
}
