//! In a worker: the settings of one session, and the runtime that they make.

use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use toolyard_permissions::Source;
use toolyard_remote::Setup;

use super::brief::{Brief, HostFile};
use super::services::{Diagnose, KeepRules, ProblemForm, Report, SetUp};
use crate::settings::document::Document;
use crate::settings::places::{self, SHARED_FILE};
use crate::settings::side::Side;
use crate::settings::store::FileStore;
use crate::settings::{Settings, SettingsFile, SettingsProblem, merge};
use crate::{BoxError, RuleStore, Runtime, RuntimeBuilder, ToolError};

const PROGRAMS: [&str; 3] = ["bash", "pwsh", "git"];

/// The runtime for one session, with what `add` gives it. It blocks.
#[allow(unused_mut, reason = "what is changed depends on the features")]
pub(crate) fn runtime_for(
    setup: &Setup<'_>,
    add: &dyn Fn(RuntimeBuilder, &Settings) -> RuntimeBuilder,
) -> Result<Runtime, BoxError> {
    let brief = Option::<Brief>::deserialize(setup.from_host)?.unwrap_or_default();
    let (settings, machines) = load(setup.cwd, &brief)?;
    let mut report = report_of(&settings, &machines);

    let mut builder = add(Runtime::builder(), &settings);
    #[cfg(feature = "shell")]
    {
        // A shell of the worker's own may have been built without it.
        report.has_sandbox = !crate::settings::has_own_shell(builder.registry());
    }
    let for_tools = settings.clone();
    builder = builder
        .add_defaults(move |builder| crate::tools::add_workspace_tools(builder, &for_tools))
        .trust_project(brief.trusts_project)
        .rules(machines.rules);
    #[cfg(feature = "subagents")]
    {
        let family = settings.equip(toolyard_subagents::Subagents::new());
        builder = builder.add_defaults(|builder| family.add_to_worker(builder));
    }
    builder = settings.apply_to_tools(builder);
    #[cfg(feature = "triggers")]
    if brief.delivers_files {
        let gate = crate::registry::Gate::flag("notify");
        builder = builder.gated_tool(toolyard_triggers::SendUserFile::for_worker(), gate);
    }
    #[cfg(feature = "undo")]
    if setup.undoes_commands {
        builder = crate::RuntimeBuilderExt::undo_commands(builder);
    }

    let settings = Arc::new(settings);
    #[cfg(feature = "mcp")]
    let (builder, client) = super::servers::start(builder, &settings, &brief, &mut report);
    #[cfg(feature = "mcp")]
    if setup.is_reconnect {
        super::servers::wait_briefly(&client);
    }
    let described = settings.clone();
    let builder = builder.service(move |Diagnose, cx| {
        let settings = described.clone();
        #[cfg(feature = "mcp")]
        let client = client.clone();
        async move {
            let rows = cx.blocking(move |_| Ok(rows_of(&settings))).await?;
            #[cfg(feature = "mcp")]
            let rows = [rows, super::servers::rows_of(&client).await].concat();
            Ok(rows)
        }
    });
    Ok(add_services(builder, &settings, report).build()?)
}

fn add_services(builder: RuntimeBuilder, settings: &Settings, report: Report) -> RuntimeBuilder {
    // Without a home: the user's rules are kept on the host.
    let store = FileStore { project: settings.places.project.clone(), ..FileStore::default() };
    builder.service(move |SetUp, _| std::future::ready(Ok(report.clone()))).service(
        move |question: KeepRules, _| {
            let store = store.clone();
            async move {
                let kept = store.add_allow_rules(&question.rules, question.remember).await;
                kept.map_err(|error| ToolError::failed(error.to_string()))
            }
        },
    )
}

/// The session's settings, and the deny and ask rules of this machine's own files.
fn load(cwd: &Path, brief: &Brief) -> Result<(Settings, Settings), SettingsProblem> {
    let home = places::real_home(std::env::home_dir().as_deref());
    let mut settings = Settings::start(cwd, home, brief.trust())?;
    let project = settings.working_directory.clone();
    settings.side = Side::Worker;
    settings.searches_subfolders = brief.searches_subfolders;
    for folder in &brief.definition_folders {
        settings
            .definition_folders
            .push(toolyard_dispatch::Mirror::locate(folder, settings.home()));
    }
    settings.environment.passed.clone_from(&brief.passed);
    settings.for_workspaces.hosts_plugins.clone_from(&brief.plugins);
    #[cfg(feature = "mcp")]
    {
        let own = places::managed_servers(&places::managed_files());
        settings.mcp.managed_file = brief.managed_servers.clone().or(own);
    }

    let mut found: Vec<_> = brief.files.iter().map(HostFile::found).collect();
    found.extend(Document::read_all(settings.project_files())?);
    let mut machines = Settings { side: Side::Worker, ..Settings::default() };
    for (file, document) in Document::read_all(machines_files(settings.home())?)? {
        // In a home they are the project's files. On the host's own machine they are the host's.
        let is_read = |(other, _): &(SettingsFile, Document)| {
            other.path == file.path && other.is_a_projects()
        };
        if !found.iter().any(is_read) && !brief.files.iter().any(|it| it.is(&file, &document)) {
            machines.read_permissions(&file, &document, &project, None)?;
            machines.files.push(file.clone());
            found.push((file, document));
        }
    }
    // The sort is stable, so the host's come before this machine's of the same kind.
    found.sort_by_key(|(file, _)| match file.source {
        Source::Managed => 0,
        Source::GivenFile => 1,
        Source::Local | Source::Project => 2,
        _ => 3,
    });

    let mut settings = merge::merge(settings, &found, &project, None, brief.sandbox_by_default)?;
    settings.read_plugins(&[], &found)?;
    #[cfg(feature = "lsp")]
    for (name, entry) in &brief.language_servers {
        settings.add_language_server(name, entry, &[]);
    }
    if brief.keeps_sandbox_caches {
        settings.keep_sandbox_caches();
    }
    Ok((settings, machines))
}

/// The worker's own settings files. The host has not vouched for them, so they only restrict.
fn machines_files(home: Option<&Path>) -> Result<Vec<SettingsFile>, SettingsProblem> {
    let mut files = Vec::new();
    for path in places::with_drop_ins(&places::managed_files())? {
        files.push(SettingsFile { path, source: Source::Managed, trusted: false });
    }
    for path in home.into_iter().flat_map(|home| places::files_in(home, SHARED_FILE)) {
        files.push(SettingsFile { path, source: Source::User, trusted: false });
    }
    Ok(files)
}

fn report_of(settings: &Settings, machines: &Settings) -> Report {
    let mut report = Report {
        has_language_servers: !settings.language_servers.is_empty(),
        plugin_hooks: settings.for_workspaces.plugin_hooks.clone(),
        ..Report::default()
    };
    report.directories.extend(settings.directories.iter().flat_map(|it| it.canonicalize()));
    for problem in &settings.warnings {
        // Those files are written for other programs, and most of each would be named.
        let is_the_machines = |file: &SettingsFile| file.path == problem.file;
        let is_ignored_key = problem.message.starts_with("ignored ");
        if !(is_ignored_key && machines.files.iter().any(is_the_machines)) {
            report.problems.push(ProblemForm::from(problem));
        }
    }
    report
}

/// What only the worker knows. It blocks.
fn rows_of(settings: &Settings) -> Vec<(String, String)> {
    let mut rows = Vec::new();
    for file in settings.files.iter().filter(|file| !file.trusted && !file.is_a_projects()) {
        rows.push(("ok", format!("{} (only restricts)", file.path.display())));
    }
    let is_the_workers = |kind: &str| ["folder", "env", "plugin", "lsp"].contains(&kind);
    rows.extend(settings.report().into_iter().filter(|(kind, _)| is_the_workers(kind)));
    #[cfg(feature = "subagents")]
    for loaded in settings.add_definitions(toolyard_subagents::Subagents::new()).loaded() {
        rows.push((loaded.kind, format!("{}: {}", loaded.names.join(", "), loaded.file.display())));
    }
    #[cfg(feature = "shell")]
    rows.push(match settings.sandbox().backend() {
        Some(backend) => ("on", format!("commands run under {backend}")),
        None => (
            "off",
            "commands are not confined; that takes `sandbox.enabled` and a back end".to_owned(),
        ),
    });
    for name in PROGRAMS {
        let path = std::env::var_os("PATH").unwrap_or_default();
        rows.push(match toolyard_process::find_program(name, path) {
            Some(path) => ("ok", format!("{name}: {}", path.display())),
            None => ("missing", format!("{name}: not on PATH")),
        });
    }
    rows.into_iter().map(|(kind, text)| (kind.to_owned(), text)).collect()
}
