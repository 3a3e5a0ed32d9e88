//! The settings that the options select, and what there is to say about them.

use std::env;

use toolyard::mcp::{ConfigError, McpConfig, OAuth};
use toolyard::{Settings, SettingsProblem, Trust};

use super::Options;
use crate::mcp;

impl Options {
    pub(crate) fn load_settings(&self) -> Result<Settings, SettingsProblem> {
        let trust = match (self.trust, self.no_project_config) {
            (true, _) => Trust::Trusted,
            (_, true) => Trust::Ignored,
            _ => Trust::RestrictOnly,
        };
        let mut loader = match self.local_cwd() {
            Some(project) => Settings::loader(project),
            None => Settings::loader_for_workspaces(),
        };
        loader = loader.trust(trust).keep_sandbox_caches().skills_in_subfolders();
        for folder in &self.add_dir {
            loader = loader.definitions_in(folder);
        }
        // For tests. In a release build it would be a way around an administrator's policy.
        if cfg!(debug_assertions)
            && let Some(file) = env::var_os("TOOLYARD_MANAGED_SETTINGS")
        {
            loader = loader.managed_file(Some(file.as_ref()));
        }
        if let Some(mode) = self.permission_mode {
            loader = loader.mode(mode);
        }
        for file in &self.settings {
            loader = loader.file(file);
        }
        for folder in &self.plugin_dir {
            loader = loader.plugin(folder);
        }
        for name in &self.pass_env {
            loader = loader.pass_env(name);
        }
        // With no browser, the clients use the stored tokens and never wait for a person.
        Ok(loader.load()?.with_mcp_setup(|client| client.oauth(OAuth::new())))
    }

    /// The warnings about the settings, and about the options that they overrule.
    pub(crate) fn warnings(&self, settings: &Settings) -> Vec<String> {
        let mut warnings: Vec<_> = settings.warnings().iter().map(with_flag).collect();
        if settings.allows_only_by_managed_rules() && !self.allow.is_empty() {
            let warning = "--allow is ignored, because of `allowManagedPermissionRulesOnly`";
            warnings.push(warning.to_owned());
        }
        warnings
    }

    /// The rules and folders of the command line, as rows like those of [`Settings::report`].
    pub(crate) fn report(&self) -> Vec<(&'static str, String)> {
        let mut rows = Vec::new();
        for (kind, rules) in [("deny", &self.deny), ("ask", &self.ask), ("allow", &self.allow)] {
            rows.extend(rules.iter().map(|rule| (kind, format!("{rule} (--{kind})"))));
        }
        rows.extend(self.add_dir.iter().map(|folder| ("folder", folder.display().to_string())));
        rows
    }

    pub(crate) fn mcp_servers(&self, settings: &Settings) -> Result<McpConfig, ConfigError> {
        mcp::servers(settings, &self.mcp_config)
    }
}

/// The library words its advice for any host. This adds the option that follows it here.
pub(crate) fn with_flag(warning: impl ToString) -> String {
    let warning = warning.to_string();
    for (advice, flag) in [
        ("until the project is trusted", "--trust"),
        ("as a plugin folder", "--plugin-dir"),
        ("as a settings file", "--settings"),
        ("passes it by name", "--pass-env"),
    ] {
        if warning.contains(advice) {
            return format!("{warning} (see {flag})");
        }
    }
    warning
}
