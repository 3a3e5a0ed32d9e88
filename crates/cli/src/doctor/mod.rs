//! `toolyard doctor`: what works on this machine, and why the rest does not.

mod mask;
mod workspace;

use std::process::ExitCode;
use std::sync::Arc;

use toolyard::mcp::ServerState;
use toolyard::registry::Registry;
use toolyard::tools::subagents::Subagents;
use toolyard::{BoxError, Runtime, Secrets, Session, Settings, Trust};
use toolyard_sandbox::{Backend, Sandbox};

use crate::USAGE_ERROR;
use crate::mcp;
use crate::options::{Options, Setup, with_flag};
use crate::output::print;

/// Each with what is missing without it.
const SHELLS: &[(&str, &str)] = &[("bash", "the Bash tool"), ("pwsh", "the PowerShell tool")];
const PROGRAMS: &[(&str, &str)] = &[("git", "working in repositories")];

pub(crate) async fn run(options: &Options) -> Result<ExitCode, BoxError> {
    let settings = options.load_settings();
    let secrets = settings.as_ref().map(Settings::secrets).unwrap_or_default();
    let section = |title, rows| print_section(title, rows, &secrets);
    section(
        "Settings",
        match &settings {
            Ok(settings) => settings_rows(options, settings),
            Err(problem) => vec![("error", problem.to_string())],
        },
    )?;
    let mut is_usable = true;
    if let Ok(settings) = &settings {
        let rows = definition_rows(options, settings).await;
        is_usable = rows.is_ok();
        section("Skills, commands, agents and instructions", rows.unwrap_or_else(error_rows))?;
    }
    let is_remote = options.workspace.is_remote();
    if !is_remote {
        section("Sandbox", sandbox_rows(settings.as_ref().ok()))?;
        section("Shells", SHELLS.iter().map(program_row).collect())?;
    }
    let servers = match &settings {
        Ok(settings) => mcp_rows(options, settings).await,
        Err(_) => Err("they are not started while the settings have an error".into()),
    };
    is_usable &= servers.is_ok();
    section("MCP servers", servers.unwrap_or_else(error_rows))?;
    if !is_remote {
        section("Optional programs", PROGRAMS.iter().map(program_row).collect())?;
    } else if let Ok(settings) = &settings {
        let rows = workspace::rows(options, settings).await;
        is_usable &= rows.is_ok();
        section("Workspace", rows.unwrap_or_else(error_rows))?;
    }
    Ok(if is_usable { ExitCode::SUCCESS } else { USAGE_ERROR.into() })
}

/// A status, and what it is about.
type Row = (&'static str, String);

fn print_section(title: &str, rows: Vec<Row>, secrets: &Secrets) -> std::io::Result<()> {
    print(title)?;
    for (status, text) in rows {
        // The text may quote a stranger's file, and goes to a terminal.
        let text = mask::masked(text, secrets).replace(char::is_control, " ");
        print(format_args!("  {status:8} {text}"))?;
    }
    Ok(())
}

/// What a remote project has is in a section of its own.
fn place(options: &Options) -> &'static str {
    if options.workspace.is_remote() { " on the host" } else { "" }
}

fn error_rows(error: BoxError) -> Vec<Row> {
    vec![("error", error.to_string())]
}

fn settings_rows(options: &Options, settings: &Settings) -> Vec<Row> {
    let mut rows = vec![match settings.trust() {
        Trust::Trusted => ("project", "trusted".to_owned()),
        Trust::Ignored => ("project", "ignored".to_owned()),
        _ => ("project", "not trusted, so only its restrictions count; see --trust".to_owned()),
    }];
    rows.push(("mode", settings.mode().unwrap_or_default().to_string()));
    rows.extend(settings.report());
    rows.extend(options.report());
    if settings.files().is_empty() {
        rows.push(("none", format!("no settings file was found{}", place(options))));
    }
    rows.extend(options.warnings(settings).into_iter().map(|warning| ("warning", warning)));
    rows
}

/// Some faults show only when the definitions meet the tools, so this builds the runtime too.
async fn definition_rows(options: &Options, settings: &Settings) -> Result<Vec<Row>, BoxError> {
    let mut rows = Vec::new();
    for loaded in settings.add_definitions(Subagents::new()).loaded() {
        rows.push((loaded.kind, format!("{}: {}", loaded.names.join(", "), loaded.file.display())));
    }
    if rows.is_empty() {
        rows.push(("none", format!("no skill, command or agent file was found{}", place(options))));
    }
    let runtime = options.runtime_builder(settings, &Setup::default())?.build()?;
    rows.extend(runtime.warnings().iter().map(|warning| ("warning", warning.to_string())));
    let instructions = instruction_rows(options, &runtime).await;
    runtime.shutdown().await;
    rows.extend(instructions?);
    Ok(rows)
}

async fn instruction_rows(options: &Options, runtime: &Runtime) -> Result<Vec<Row>, BoxError> {
    let Some(cwd) = options.local_cwd() else { return Ok(Vec::new()) };
    instructions_of(options, runtime.session(cwd)?).await
}

async fn instructions_of(options: &Options, session: Session) -> Result<Vec<Row>, BoxError> {
    let files = options.instructions().files(&session).await;
    let row = |(name, left_out)| match left_out {
        Some(why) => ("warning", format!("{name} is left out of the instructions: {why}")),
        None => ("ok", format!("instructions: {name}")),
    };
    Ok(files.into_iter().map(row).collect())
}

fn sandbox_rows(settings: Option<&Settings>) -> Vec<Row> {
    let backends: &[Backend] = match std::env::consts::OS {
        "linux" => &[Backend::Bubblewrap, Backend::Landlock],
        "macos" => &[Backend::Seatbelt],
        _ => &[],
    };
    let in_use = settings.map(|settings| match settings.sandbox().backend() {
        Some(backend) => ("on", format!("commands run under {backend}")),
        None => {
            ("off", "commands are not confined; that takes `sandbox.enabled` and a back end".into())
        }
    });
    let trials = backends.iter().map(|backend| match Sandbox::new(*backend) {
        Ok(_) => ("ok", backend.to_string()),
        Err(why) => ("missing", format!("{backend}: {why}")),
    });
    in_use.into_iter().chain(trials).collect()
}

/// Starts each server, to see whether it answers.
async fn mcp_rows(options: &Options, settings: &Settings) -> Result<Vec<Row>, BoxError> {
    let servers = options.mcp_servers(settings)?;
    let mut rows: Vec<Row> =
        servers.warnings().iter().map(|text| ("warning", with_flag(text))).collect();
    rows.extend(servers.notes().iter().map(|note| ("off", note.clone())));
    for line in settings.unread_mcp_servers() {
        rows.push(("off", format!("{line}; put it into a file for --mcp-config")));
    }
    let client = mcp::connect(servers, settings, options.local_cwd());
    client.settled().await;
    rows.extend(client.status().iter().map(|server| match &server.state {
        state @ ServerState::Connected { .. } => {
            ("ok", format!("{} {state}; tools: {}", server.name, server.tool_count))
        }
        state => match &server.advice {
            Some(advice) => ("login", format!("{} {advice}", server.name)),
            None => ("failed", format!("{} {state}", server.name)),
        },
    }));
    for server in client.status() {
        let named = |warning: &String| ("warning", format!("{}: {warning}", server.name));
        rows.extend(server.warnings.iter().map(named));
    }
    for prompt in client.prompts() {
        rows.push(("prompt", format!("/{} {}", prompt.command, prompt.description)));
    }
    let mut registry = Registry::new();
    registry.add_source(Arc::new(client));
    rows.extend(registry.rejected().iter().map(|why| ("warning", format!("left out: {why}"))));
    registry.shutdown().await;
    if rows.is_empty() {
        rows.push(("none", format!("no server is configured{}; see --mcp-config", place(options))));
    }
    Ok(rows)
}

fn program_row((name, purpose): &(&str, &str)) -> Row {
    match toolyard_process::find_program(name, std::env::var_os("PATH").unwrap_or_default()) {
        Some(path) => ("ok", format!("{name}: {}", path.display())),
        None => ("missing", format!("{name}: not on PATH; needed for {purpose}")),
    }
}
