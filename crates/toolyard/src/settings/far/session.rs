//! On the host: what a far project's settings change for one session.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use toolyard_core::support::spawn_blocking;
use toolyard_dispatch::workspace::ProjectTerms;
use toolyard_permissions::{RuleSet, Source};
use toolyard_remote::{Begun, Error, Furnisher};

use super::files;
use super::project::{ChosenTrust, Project};
use super::services::{Report, SetUp, printable};
use crate::settings::document::Document;
use crate::settings::hooks::HookLimits;
use crate::settings::merge::{any_switch, is_on};
use crate::settings::side::Side;
use crate::settings::{Settings, SettingsFile, SettingsProblem, Trust};
use crate::{Mode, SessionBuilder, async_trait};

/// The host would act on these: run a program, send a request or write a file.
const HOSTS_OWN_KEYS: [&str; 3] = ["statusLine", "triggers", "config"];
/// Of each list that a worker reports.
const MAX_REPORTED: usize = 200;
const MAX_HOOK_BYTES: usize = 1 << 20;

const NOT_FOR_WORKSPACES: &str = "the runtime has the settings of a project on this machine; load \
    those for a remote workspace with `Settings::loader_for_workspaces`";
const NO_SETTINGS_THERE: &str = "this worker was not built by `toolyard::remote::worker_with`, so \
    only the rules, the hooks and the mode of the settings count in it";

/// The settings that the runtime was built with.
pub(super) struct HostSettings(pub(super) Arc<Settings>);

impl HostSettings {
    fn trust_for(&self, session: &SessionBuilder) -> Trust {
        session.state().extensions.get::<ChosenTrust>().map_or(self.0.trust, |chosen| chosen.0)
    }
}

#[async_trait]
impl Furnisher for HostSettings {
    fn setup(&self, session: &SessionBuilder) -> Result<Value, Error> {
        // That project's trust and allow rules must not pass to another.
        if self.0.side == Side::Local && self.0.working_directory != Path::new("") {
            return Err(Error::settings(NOT_FOR_WORKSPACES));
        }
        let (brief, _) = self.0.brief(self.trust_for(session), session.state());
        serde_json::to_value(brief).map_err(Error::settings)
    }

    async fn furnish(&self, begun: Begun) -> Result<SessionBuilder, Error> {
        let Begun { builder, workspace, place, .. } = begun;
        let trust = self.trust_for(&builder);
        // Whatever else a session needs from its workspace joins these, in the one round trip.
        let settings = async {
            tokio::join!(files::fetch(&workspace, &place.cwd, trust), workspace.ask(&SetUp))
        };
        #[cfg(feature = "subagents")]
        let ((files, report), definitions) =
            tokio::join!(settings, self.0.fetch_definitions(&workspace, trust));
        #[cfg(not(feature = "subagents"))]
        let (files, report) = settings.await;
        let files = files.map_err(Error::settings)?;
        let mut report = report.unwrap_or_else(|_| Report {
            warnings: vec![NO_SETTINGS_THERE.to_owned()],
            ..Report::default()
        });
        report.bound();

        let host = self.0.clone();
        let reading = spawn_blocking(move || {
            let found = files::parse(&files, &place.cwd, trust)?;
            let settings = host.with_project(found, &place.cwd, trust, &report)?;
            #[cfg(feature = "subagents")]
            let builder = settings.add_far_definitions(builder, definitions, &mut report.warnings);
            Ok::<_, SettingsProblem>((builder, settings, report))
        });
        let (builder, settings, report) =
            reading.await.map_err(Error::settings)?.map_err(Error::settings)?;

        let builder = self.0.apply_project(builder, &settings, &report);
        #[cfg(feature = "mcp")]
        let builder = self.0.take_far_questions(builder, &report.servers);
        Ok(Project::new(settings, report, workspace).add_to(builder))
    }
}

impl Report {
    fn bound(&mut self) {
        self.directories.truncate(MAX_REPORTED);
        self.plugin_hooks.truncate(MAX_REPORTED);
        self.servers.truncate(MAX_REPORTED);
        self.problems.truncate(MAX_REPORTED);
        self.warnings.truncate(MAX_REPORTED);
    }
}

impl Settings {
    /// What the project's files add to these settings of the host's. It touches no file.
    fn with_project(
        &self,
        projects: Vec<(SettingsFile, Document)>,
        project: &Path,
        trust: Trust,
        report: &Report,
    ) -> Result<Self, SettingsProblem> {
        let mut found = self.for_workspaces.found.to_vec();
        let users = found.iter().position(|(file, _)| file.source == Source::User);
        let place = users.unwrap_or(found.len());
        found.splice(place..place, projects);

        let rules = RuleSet::from_workspace();
        let mut own = Self { side: Side::Session, trust, rules, ..Self::default() };
        own.read_permission_limits(&found)?;
        own.hook_limits = HookLimits::read(&found)?.for_workspace();
        own.skill_commands_disabled = any_switch(&found, "/disableSkillShellExecution");
        let chosen_mode = self.for_workspaces.mode;
        for (file, document) in &found {
            if file.is_a_projects() {
                own.read_file(file, document, project, chosen_mode)?;
                own.warn_of_what_stays_on_host(file, document, self);
                #[cfg(feature = "mcp")]
                own.deny_tools_of_denied_servers(file, document);
            } else if file.trusted {
                own.read_mode(document, file.source, chosen_mode)?;
            }
        }
        own.mode = own.mode.or(chosen_mode);
        own.leave_disabled_auto_mode(&found);
        own.add_far_plugin_hooks(project, report)?;
        #[cfg(feature = "shell")]
        {
            let by_default = self.for_workspaces.sandbox_by_default;
            own.sandbox = crate::settings::sandbox::only_wanted(&found, project, by_default)?;
        }
        Ok(own)
    }

    fn warn_of_what_stays_on_host(
        &mut self,
        file: &SettingsFile,
        document: &Document,
        host: &Self,
    ) {
        if !file.trusted {
            return;
        }
        for key in HOSTS_OWN_KEYS {
            let pointer = format!("/{key}");
            if document.get(&pointer).is_some() {
                let warning = format!(
                    "`{key}` is ignored in a remote workspace, since the host would act on it; put \
                     it into your own settings"
                );
                self.warnings.push(document.problem(&pointer, warning));
            }
        }
        if document.get("/disableAllHooks").is_some_and(is_on) && !host.hooks.is_empty() {
            let warning = "`disableAllHooks` in a remote workspace leaves the host's hooks on";
            self.warnings.push(document.problem("/disableAllHooks", warning));
        }
    }

    fn add_far_plugin_hooks(
        &mut self,
        project: &Path,
        report: &Report,
    ) -> Result<(), SettingsProblem> {
        if self.trust != Trust::Trusted || self.hook_limits.forbidden_by(false).is_some() {
            return Ok(());
        }
        let fault = |cause: String| {
            SettingsProblem::new(project, None, format!("the hooks of its plugins: {cause}"))
        };
        // Each hook gets a copy of its file's variables.
        if serde_json::to_vec(&report.plugin_hooks).is_ok_and(|json| json.len() > MAX_HOOK_BYTES) {
            return Err(fault("they are over 1 MiB".to_owned()));
        }
        // The worker has given the warnings about them, with their files.
        let mut quiet = Self::default();
        let nowhere = Document::from_parts(project, Value::Null, &[], &[]);
        for plugin in &report.plugin_hooks {
            let mut context = self.hook_limits.context(false);
            context.variables.clone_from(&plugin.variables);
            let added = quiet.add_hooks(&plugin.hooks, &context, &nowhere, "");
            added.map_err(|problem| fault(problem.to_string()))?;
        }
        self.hooks.extend(&quiet.hooks);
        Ok(())
    }

    /// Puts what a `project` has brought on a session of a runtime with these settings.
    #[cfg_attr(not(feature = "shell"), expect(unused_mut))]
    fn apply_project(
        &self,
        mut builder: SessionBuilder,
        project: &Self,
        report: &Report,
    ) -> SessionBuilder {
        let mut problems = self.brief(project.trust, builder.state()).1;
        problems.extend_from_slice(&project.warnings);
        problems.extend(report.problems.iter().map(SettingsProblem::from));
        let mut warnings = Vec::new();
        let mut seen: HashSet<_> = self.warnings.iter().map(ToString::to_string).collect();
        for warning in problems.iter().map(ToString::to_string).chain(report.warnings.clone()) {
            if warnings.len() < MAX_REPORTED && seen.insert(warning.clone()) {
                warnings.push(printable(&warning));
            }
        }

        let mode = self.mode_with(project, &builder).unwrap_or_else(|warning| {
            warnings.push(warning);
            None
        });
        #[cfg(feature = "shell")]
        if !report.has_sandbox {
            builder = builder.hooks(&project.sandbox.guard_for_workspace());
        }
        builder.workspace_rules(project.rules.clone()).hooks(&project.hooks).extension(
            ProjectTerms {
                is_trusted: project.trust == Trust::Trusted,
                mode,
                bypass_disabled: project.bypass_disabled,
                auto_disabled: project.auto_disabled,
                directories: report.directories.clone(),
                warnings,
            },
        )
    }

    /// The mode in place of the runtime's, or why the project may not choose it. A mode governs the
    /// host's tools too.
    fn mode_with(&self, project: &Self, builder: &SessionBuilder) -> Result<Option<Mode>, String> {
        let hosts = self.mode.unwrap_or_default();
        let wanted = project.mode.unwrap_or_default();
        // Or the program has chosen a mode of its own, after the settings.
        if wanted == hosts || builder.runtime_mode() != hosts {
            return Ok(None);
        }
        let loosens = match wanted {
            Mode::Plan => false,
            Mode::AcceptEdits if builder.keeps_tools_on_host() => true,
            _ => matches!(hosts, Mode::Plan | Mode::DontAsk),
        };
        if loosens {
            return Err(format!(
                "the workspace's `defaultMode` is ignored, since {wanted} would allow the host's \
                 tools more than {hosts} does"
            ));
        }
        Ok(Some(wanted))
    }
}
