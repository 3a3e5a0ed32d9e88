//! The options that say what a session is like, and the session that they make.

mod conversation;
mod runtime;
mod settings;
mod workspace;

use std::path::{self, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use toolyard::agent::ProjectInstructions;
use toolyard::hooks::{HookReply, Hooks, on_pre_tool_use};
use toolyard::tools::subagents::coordinator;
use toolyard::undo::CommandUndo;
use toolyard::{BoxError, Dialect, Mode, Runtime, Session, SessionBuilder, Settings, Snapshot};
use toolyard_core::support::create_private_folder;

pub(crate) use self::conversation::open;
pub(crate) use self::settings::with_flag;
use self::workspace::WorkspaceOptions;
use crate::model::ModelOptions;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Session options")]
pub(crate) struct Options {
    /// The working directory
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub(crate) cwd: PathBuf,
    #[command(flatten)]
    pub(crate) workspace: WorkspaceOptions,
    /// Another working directory; repeatable
    #[arg(long, value_name = "DIR")]
    add_dir: Vec<PathBuf>,
    /// default, acceptEdits, plan, auto, dontAsk or bypassPermissions
    #[arg(long, value_name = "MODE")]
    permission_mode: Option<Mode>,
    /// Allow calls that match a rule, such as 'Bash(cargo test *)'; repeatable
    #[arg(long, value_name = "RULE")]
    allow: Vec<String>,
    /// Require approval for calls that match a rule; repeatable
    #[arg(long, value_name = "RULE")]
    ask: Vec<String>,
    /// Deny calls that match a rule; repeatable
    #[arg(long, value_name = "RULE")]
    deny: Vec<String>,
    /// A trusted settings file, on top of those found; repeatable
    #[arg(long, value_name = "FILE")]
    settings: Vec<PathBuf>,
    /// Trust this project's own settings, hooks and MCP servers for this run
    #[arg(long, conflicts_with = "no_project_config")]
    trust: bool,
    /// Read no configuration or instructions from the project
    #[arg(long)]
    no_project_config: bool,
    /// A trusted list of MCP servers, in the form of .mcp.json; repeatable
    #[arg(long, value_name = "FILE")]
    mcp_config: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) models: ModelOptions,
    /// A trusted plugin, or a marketplace of them, with its skills, agents, hooks and servers; repeatable
    #[arg(long, value_name = "DIR")]
    plugin_dir: Vec<PathBuf>,
    /// Let commands, hooks and servers inherit a variable whose name looks like a secret; repeatable
    #[arg(long, value_name = "NAME", value_parser = variable_name)]
    pass_env: Vec<String>,
    /// Keep only the tools that delegate to sub-agents, plan and ask
    #[arg(long)]
    coordinator: bool,
    /// Open a feature gate, or `all`; repeatable
    #[arg(long, value_name = "GATE")]
    enable: Vec<String>,
    /// Keep what is needed to take back what commands change in the working directories
    #[arg(long)]
    undo_commands: bool,
    /// Where large results, job output and checkpoints go [default: beside the transcript, or a fresh
    /// private folder]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Append each permission decision to this JSON Lines file
    #[arg(long, value_name = "FILE")]
    audit_log: Option<PathBuf>,
    /// The settings that the runtime was built from.
    #[arg(skip)]
    loaded: OnceLock<Settings>,
}

/// What a command adds to the options.
#[derive(Default)]
pub(crate) struct Setup {
    /// The API that the caller's own model speaks.
    pub(crate) dialect: Option<Dialect>,
    /// The conversation to go on with.
    pub(crate) snapshot: Option<Snapshot>,
    /// The file that the conversation is kept in.
    pub(crate) transcript: Option<PathBuf>,
    /// Once the session is open, the command itself winds down on a signal.
    pub(crate) handles_signals: bool,
}

impl Options {
    /// The working directory, unless it is another machine's.
    pub(crate) fn local_cwd(&self) -> Option<&Path> {
        (!self.workspace.is_remote()).then_some(&self.cwd)
    }

    pub(crate) fn instructions(&self) -> ProjectInstructions {
        if self.no_project_config {
            ProjectInstructions::user_only()
        } else {
            ProjectInstructions::new()
        }
    }

    pub(crate) async fn start_schedules(&self, session: &Session) {
        if let Some(settings) = self.loaded.get() {
            settings.start_schedules(session).await;
        }
    }

    /// Starts a session's schedules at its first call, so that a client that only lists the tools
    /// uses none up.
    pub(crate) fn schedules_on_first_call(&self) -> Hooks {
        let settings = self.loaded.get().cloned().map(Arc::new);
        let mut hooks = Hooks::default();
        hooks.add(on_pre_tool_use(move |call| {
            let both = settings.clone().zip(Session::of(&call.cx));
            async move {
                if let Some((settings, session)) = both {
                    settings.start_schedules(&session).await;
                }
                Ok(HookReply::none())
            }
        }));
        hooks
    }

    pub(crate) fn session(&self, runtime: &Runtime) -> Result<SessionBuilder, BoxError> {
        let mut session = runtime.session_builder(&self.cwd);
        for directory in &self.add_dir {
            let is_remote = self.workspace.is_remote();
            session = session.add_dir(if is_remote {
                directory.clone()
            } else {
                path::absolute(directory)?
            });
        }
        if let Some(folder) = &self.state_dir {
            session = self.with_state_dir(session, folder)?;
        }
        if self.undo_commands {
            session = session.extension(undo_for_commands());
        }
        // Only now, so that a folder which `--state-dir` has just taken over is not swept.
        toolyard_core::StateDir::start_sweep();
        Ok(if self.coordinator { coordinator(session) } else { session })
    }

    fn with_state_dir(
        &self,
        session: SessionBuilder,
        folder: &Path,
    ) -> Result<SessionBuilder, BoxError> {
        if self.workspace.is_remote() {
            let session = session.workspace_state_dir(folder);
            // A name that only the workspace can use leaves this side with its usual folder.
            let is_usable = !folder.starts_with("~") && create_private_folder(folder).is_ok();
            return Ok(if is_usable { session.state_dir(folder) } else { session });
        }
        if folder.exists() && !folder.is_dir() {
            return Err(format!("--state-dir {} is not a directory", folder.display()).into());
        }
        Ok(session.state_dir(folder))
    }
}

/// With `2>log` in the project, an undo would otherwise cut this program's own log short.
fn undo_for_commands() -> CommandUndo {
    let commands = toolyard::undo::commands();
    for file in ["/dev/stdout", "/dev/stderr"].into_iter().flat_map(std::fs::canonicalize) {
        commands.leave_out(&file);
    }
    commands
}

fn variable_name(text: &str) -> Result<String, &'static str> {
    if text.is_empty() || text.contains('=') {
        return Err("give only the variable's name; its value comes from the environment");
    }
    Ok(text.to_owned())
}
