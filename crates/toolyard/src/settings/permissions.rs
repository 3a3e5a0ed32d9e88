//! The `permissions` section: rules, directories and the mode.

use std::path::Path;

use serde_json::Value;
use toolyard_permissions::{Origin, Source};

use super::document::Document;
use super::merge::{any_switch, is_on, managed_switch};
use super::section::Section;
use super::side::Side;
use super::{Settings, SettingsFile, SettingsProblem};
use crate::{Mode, Verdict};

const ALLOW: &str = "/permissions/allow";
const MODE: &str = "/permissions/defaultMode";
const NO_AUTO: [&str; 2] = ["/disableAutoMode", "/permissions/disableAutoMode"];
pub(super) const DIRECTORIES: &str = "/permissions/additionalDirectories";

impl Settings {
    /// Reads the keys that limit what any file can permit.
    pub(super) fn read_permission_limits(
        &mut self,
        found: &[(SettingsFile, Document)],
    ) -> Result<(), SettingsProblem> {
        for section in Section::all(found, "/permissions/disableBypassPermissionsMode") {
            section.get(|value| (value == "disable").then_some(()), r#""disable""#)?;
            self.bypass_disabled = true;
        }
        self.auto_disabled = NO_AUTO.iter().any(|key| any_switch(found, key));
        self.only_managed_rules = managed_switch(found, "/allowManagedPermissionRulesOnly");
        Ok(())
    }

    pub(super) fn leave_disabled_auto_mode(&mut self, found: &[(SettingsFile, Document)]) {
        for (_, document) in found {
            for key in NO_AUTO {
                if self.mode == Some(Mode::Auto) && document.get(key).is_some_and(is_on) {
                    self.mode = Some(Mode::Default);
                    let warning = "`disableAutoMode` forbids the auto mode, so the mode is default";
                    self.warnings.push(document.problem(key, warning));
                }
            }
        }
    }

    /// Whether `allowManagedPermissionRulesOnly` is in force.
    #[doc(hidden)] // For the binary's `--allow`.
    pub fn allows_only_by_managed_rules(&self) -> bool {
        self.only_managed_rules
    }

    pub(super) fn read_permissions(
        &mut self,
        file: &SettingsFile,
        document: &Document,
        project: &Path,
        chosen_mode: Option<Mode>,
    ) -> Result<(), SettingsProblem> {
        document.typed("/permissions", Value::as_object, "an object")?;
        let mut origin = origin(file, project);
        // `/x` then starts at each session's project.
        if self.side == Side::Host && file.source != Source::User {
            origin.root = None;
        }
        self.add_rules(document, "/permissions/deny", Verdict::Deny, &origin)?;
        self.add_rules(document, "/permissions/ask", Verdict::Ask, &origin)?;
        if !file.trusted {
            return Ok(());
        }
        if !self.only_managed_rules || file.source == Source::Managed {
            self.add_rules(document, ALLOW, Verdict::Allow, &origin)?;
        } else if !document.strings(ALLOW)?.is_empty() {
            let warning = "these rules are ignored, because of `allowManagedPermissionRulesOnly`";
            self.warnings.push(document.problem(ALLOW, warning));
        }
        self.add_directories(document, project)?;
        self.read_mode(document, file.source, chosen_mode)
    }

    fn add_rules(
        &mut self,
        document: &Document,
        list: &str,
        verdict: Verdict,
        origin: &Origin,
    ) -> Result<(), SettingsProblem> {
        for (pointer, rule) in document.strings(list)? {
            // The problem names the file already.
            let problem = |text: String| {
                document.problem(&pointer, text.replace(&format!(" from {origin}"), ""))
            };
            let added = self.rules.add(verdict, rule, origin);
            self.warnings.extend(added.map_err(|error| problem(error.to_string()))?.map(problem));
        }
        Ok(())
    }

    fn add_directories(
        &mut self,
        document: &Document,
        project: &Path,
    ) -> Result<(), SettingsProblem> {
        for (pointer, given) in document.strings(DIRECTORIES)? {
            // The worker looks them up.
            if !self.side.has_the_project() {
                continue;
            }
            let path = match (Path::new(given).strip_prefix("~"), self.home()) {
                (Ok(rest), Some(home)) => home.join(rest),
                _ => project.join(given),
            };
            if path.is_dir() {
                self.directories.push(path);
            } else {
                let warning = format!("{} is not a directory, so it is left out", path.display());
                self.warnings.push(document.problem(&pointer, warning));
            }
        }
        Ok(())
    }

    pub(super) fn read_mode(
        &mut self,
        document: &Document,
        source: Source,
        chosen: Option<Mode>,
    ) -> Result<(), SettingsProblem> {
        let Some(name) = document.typed(MODE, Value::as_str, "a string")? else { return Ok(()) };
        let mode: Mode = name.parse().map_err(|error| document.problem(MODE, error))?;
        let mut warn = |warning: String| self.warnings.push(document.problem(MODE, warning));
        match (source, chosen) {
            (Source::Local | Source::Project, _)
                if matches!(mode, Mode::Auto | Mode::BypassPermissions) =>
            {
                warn(format!("a project cannot select the {mode} mode, so this is ignored"));
                return Ok(());
            }
            _ if mode == Mode::BypassPermissions && self.bypass_disabled => {
                warn(format!("the {mode} mode has been disabled, so this is ignored"));
                return Ok(());
            }
            (Source::Managed, Some(chosen)) if chosen != mode => {
                warn(format!("managed settings select the {mode} mode, in place of {chosen}"));
            }
            (Source::Managed, _) | (_, None) => {}
            (_, Some(_)) => return Ok(()),
        }
        self.mode.get_or_insert(mode);
        Ok(())
    }
}

/// Where a file's path rules start. If its writer may have meant either of two places, its deny and
/// ask rules bind at both.
fn origin(file: &SettingsFile, project: &Path) -> Origin {
    let origin = Origin::new(file.source).with_file(&file.path);
    let path = std::path::absolute(&file.path).unwrap_or_else(|_| file.path.clone());
    let folder = path.parent().unwrap_or(project);
    if let Some(other) = file.folder_other_than(project) {
        return origin.with_root(project).with_other_root(other).with_other_start(other);
    }
    match file.source {
        Source::User => origin.with_root(folder),
        Source::GivenFile => {
            let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
            origin.with_root(project).with_other_root(folder)
        }
        _ => origin.with_root(project),
    }
}
