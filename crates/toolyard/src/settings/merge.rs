//! What each file adds to the settings. Lists merge; for a single value, the first file wins.

use std::path::Path;

use serde_json::Value;
use toolyard_hooks::{ConfigProblem, Hooks};
use toolyard_permissions::{Origin, RuleSet, Source};

use super::document::{Document, SECTIONS};
use super::{Settings, SettingsFile, SettingsProblem};
use crate::{Mode, Verdict};

const PERMISSION_KEYS: &[&str] = &[
    "allow",
    "ask",
    "deny",
    "defaultMode",
    "additionalDirectories",
    "disableBypassPermissionsMode",
];
const MODE: &str = "/permissions/defaultMode";
const DIRECTORIES: &str = "/permissions/additionalDirectories";
const NO_BYPASS: &str = "/permissions/disableBypassPermissionsMode";
const NEED_TRUST: &[&str] = &[
    "/permissions/allow",
    MODE,
    DIRECTORIES,
    NO_BYPASS,
    "/hooks",
    "/disableAllHooks",
    "/sandbox",
    "/statusLine",
    "/triggers",
    "/config",
    "/lsp",
    "/fileEncoding",
];

/// `found` runs from the highest precedence to the lowest.
pub(super) fn merge(
    mut settings: Settings,
    found: &[(SettingsFile, Document)],
    project: &Path,
    chosen_mode: Option<Mode>,
    #[cfg_attr(not(feature = "shell"), expect(unused_variables))] sandbox_by_default: bool,
) -> Result<Settings, SettingsProblem> {
    let trusted = || found.iter().filter(|(file, _)| file.trusted);
    let mut hooks_disabled_by = None;
    for (file, document) in trusted().rev() {
        let disables = |value: &Value| (value == "disable").then_some(());
        settings.bypass_disabled |= document.typed(NO_BYPASS, disables, r#""disable""#)?.is_some();
        if let Some(disabled) =
            document.typed("/disableAllHooks", Value::as_bool, "true or false")?
        {
            hooks_disabled_by = disabled.then_some(file.source);
        }
    }

    for (file, document) in found {
        settings.files.push(file.clone());
        settings.check_keys(document)?;
        let origin = origin(file, project);
        settings.add_rules(document, "/permissions/deny", Verdict::Deny, &origin)?;
        settings.add_rules(document, "/permissions/ask", Verdict::Ask, &origin)?;
        if !file.trusted {
            settings.warn_of_what_needs_trust(document);
            continue;
        }
        settings.add_rules(document, "/permissions/allow", Verdict::Allow, &origin)?;
        settings.add_directories(document, project)?;
        settings.read_mode(document, file.source, chosen_mode)?;
        // Only the administrator can switch off the administrator's hooks.
        if hooks_disabled_by
            .is_none_or(|by| file.source == Source::Managed && by != Source::Managed)
        {
            settings.add_hooks(document)?;
        }
    }
    settings.mode = settings.mode.or(chosen_mode);
    if hooks_disabled_by.is_none() {
        settings.read_status_line(found);
    }
    settings.read_config(found, project)?;
    #[cfg(feature = "fs")]
    settings.read_file_encoding(found)?;
    #[cfg(feature = "triggers")]
    settings.read_triggers(found, project)?;

    #[cfg(feature = "lsp")]
    {
        settings.lsp = super::lsp::configure(trusted().map(|(_, document)| document))?;
    }
    #[cfg(feature = "shell")]
    {
        let documents: Vec<_> = trusted().map(|(_, document)| document).collect();
        settings.sandbox =
            super::sandbox::configure(&documents, sandbox_by_default, &mut settings.warnings)?;
    }
    Ok(settings)
}

fn origin(file: &SettingsFile, project: &Path) -> Origin {
    let origin = Origin::new(file.source).with_file(&file.path);
    match (file.source, file.path.parent()) {
        (Source::User, Some(folder)) => origin.with_root(folder),
        _ => origin.with_root(project),
    }
}

impl Settings {
    fn check_keys(&mut self, document: &Document) -> Result<(), SettingsProblem> {
        self.warnings.extend(document.misspelt_keys("", SECTIONS)?);
        self.warnings.extend(document.misspelt_keys("/permissions", PERMISSION_KEYS)?);
        for key in PERMISSION_KEYS.iter().filter(|key| document.get(&format!("/{key}")).is_some()) {
            let warning = format!("the key `{key}` is ignored here; it belongs in `permissions`");
            self.warnings.push(document.problem(&format!("/{key}"), warning));
        }
        Ok(())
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

    fn warn_of_what_needs_trust(&mut self, document: &Document) {
        let is_set = |pointer: &&str| match document.get(pointer) {
            Some(Value::Array(items)) => !items.is_empty(),
            Some(Value::Object(fields)) => !fields.is_empty(),
            other => other.is_some(),
        };
        let skipped: Vec<_> = NEED_TRUST.iter().copied().filter(is_set).collect();
        let Some(first) = skipped.first() else { return };
        let names: Vec<_> = skipped.iter().filter_map(|key| key.rsplit('/').next()).collect();
        let warning = format!("ignored until the project is trusted: `{}`", names.join("`, `"));
        self.warnings.push(document.problem(first, warning));
    }

    fn add_directories(
        &mut self,
        document: &Document,
        project: &Path,
    ) -> Result<(), SettingsProblem> {
        for (pointer, given) in document.strings(DIRECTORIES)? {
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

    fn read_mode(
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

    fn add_hooks(&mut self, document: &Document) -> Result<(), SettingsProblem> {
        let Some(value) = document.get("/hooks") else { return Ok(()) };
        let check_rule = |rule: &str| {
            let origin = Origin::new(Source::Host);
            let added = RuleSet::default().add(Verdict::Ask, rule, &origin);
            added
                .map(drop)
                .map_err(|error| error.to_string().replace(&format!(" from {origin}"), ""))
        };
        let locate =
            |found: ConfigProblem| document.problem(&format!("/hooks{}", found.pointer), found);
        let (hooks, warnings) = Hooks::from_json(value, check_rule).map_err(locate)?;
        self.hooks.extend(&hooks);
        self.warnings.extend(warnings.into_iter().map(locate));
        Ok(())
    }
}
