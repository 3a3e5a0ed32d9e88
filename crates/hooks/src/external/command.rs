//! Running a hook that is a command.

use std::ffi::OsString;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::timeout;
use toolyard_core::{Cancellation, EnvPolicy};
use toolyard_process::{Child, Command, Event as ChildEvent, find_program};

use super::env_file::{EnvFile, without_env_files};
use super::{placeholders, within};
use crate::far::host_folder;
use crate::late::OBJECTION;
use crate::protocol::output::{self, BLOCKING_EXIT_CODE, Heard};
use crate::{HookSession, Occasion};

const PROJECT_DIR_VARIABLES: [&str; 2] = ["CLAUDE_PROJECT_DIR", "TOOLYARD_PROJECT_DIR"];
/// Set for the host's commands while the session is in a remote workspace.
const REMOTE_VARIABLE: &str = "TOOLYARD_REMOTE";
/// Enough for a redactor to hand back a whole result.
pub(super) const MAX_OUTPUT_MIB: usize = 32;
const GRACE: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CommandHook {
    pub(crate) command: String,
    pub(crate) launch: Launch,
    /// Those of its plugin or skill, whose hooks all share them.
    pub(crate) variables: Arc<[(String, String)]>,
    /// It runs in the background, and exit code 2 sends the model what it has printed.
    pub(crate) rewakes: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Launch {
    Shell,
    PowerShell,
    /// No shell: the command is a program, and these are its arguments.
    Program(Vec<String>),
}

struct Exit {
    status: ExitStatus,
    stdout: String,
    stderr: String,
}

impl CommandHook {
    pub(super) async fn run(
        &self,
        event: Occasion,
        session: &HookSession,
        input: &Value,
        limit: Duration,
    ) -> (Heard, Option<EnvFile>) {
        let not_started = |error| (Heard::failure(format!("did not start: {error}")), None);
        let session = &match &session.state.elsewhere {
            None => session.clone(),
            Some(workspace) => match host_folder::session_in_it(session, workspace).await {
                Ok(on_host) => on_host,
                Err(error) => return not_started(error),
            },
        };
        let variables = all_variables(&self.variables, session);
        let mut process = self.process(session, &variables).stdin(input.to_string());
        let mut env_file = None;
        if event == Occasion::SessionStart {
            match EnvFile::create(session, variables, String::new()).await {
                Ok(file) => process = env_file.insert(file).offer_to(process),
                Err(error) => return not_started(error),
            }
        }
        match wait(process, limit, session.state.ended.clone()).await {
            Ok(exit) => (self.read(event, &exit), env_file),
            Err(fault) => (Heard::failure(fault), None),
        }
    }

    fn read(&self, event: Occasion, exit: &Exit) -> Heard {
        let code = exit.status.code();
        if !self.rewakes || code != Some(BLOCKING_EXIT_CODE) {
            return output::of_command(event, code, &exit.stdout, &exit.stderr);
        }
        let said = output::non_blank(exit.stderr.trim());
        let said = said.or_else(|| output::non_blank(exit.stdout.trim()));
        let said = said.unwrap_or_else(|| "It gave no reason.".to_owned());
        let mut heard = Heard::default();
        heard.reply.context.push(format!("{OBJECTION} ({}): {said}", event.name()));
        heard
    }

    fn process(&self, session: &HookSession, variables: &[(String, OsString)]) -> Command {
        let process = match &self.launch {
            Launch::Program(args) => {
                let fill = |word: &String| placeholders::in_argument(word, variables);
                Command::new(fill(&self.command)).args(args.iter().map(fill))
            }
            Launch::Shell => {
                bash(session).arg("-c").arg(placeholders::in_bash(&self.command, variables))
            }
            Launch::PowerShell => Command::new(first_found(session, "pwsh", "powershell"))
                .args(["-NoProfile", "-NonInteractive", "-Command"])
                .arg(placeholders::in_powershell(&self.command, variables)),
        };
        in_session(process, session, &without_env_files(&session.state), variables)
    }
}

/// A hook's `own` variables, and those that every hook has.
pub(crate) fn all_variables(
    own: &[(String, String)],
    session: &HookSession,
) -> Vec<(String, OsString)> {
    let mut variables: Vec<(String, OsString)> = Vec::new();
    for (name, value) in own {
        variables.push((name.clone(), value.into()));
    }
    if session.is_remote() {
        // Its plugin or skill may have been given the workspace's path.
        variables.retain(|(name, _)| !PROJECT_DIR_VARIABLES.contains(&name.as_str()));
        variables.push((REMOTE_VARIABLE.to_owned(), "1".into()));
    }
    for name in PROJECT_DIR_VARIABLES {
        if !variables.iter().any(|(given, _)| given == name) {
            variables.push((name.to_owned(), session.project_dir.clone().into()));
        }
    }
    variables
}

pub(super) fn bash(session: &HookSession) -> Command {
    Command::new(first_found(session, "bash", "sh"))
}

/// It runs in the session's directory even after a `cd`, so that the model cannot choose which
/// `./guard.sh` is meant.
pub(super) fn in_session(
    process: Command,
    session: &HookSession,
    env: &EnvPolicy,
    variables: &[(String, OsString)],
) -> Command {
    let process = process.envs(env.current());
    process.envs(variables.to_vec()).current_dir(&session.cwd).grace(GRACE)
}

/// Only the host's `PATH` is searched. Settings may have added a folder that the model can write.
fn first_found(session: &HookSession, preferred: &str, otherwise: &str) -> OsString {
    let env = session.state.env_policy.current();
    let path = env.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
    let find = |program| find_program(program, &path?.1);
    find(preferred).or_else(|| find(otherwise)).map_or_else(|| otherwise.into(), Into::into)
}

async fn wait(process: Command, limit: Duration, ended: Cancellation) -> Result<Exit, String> {
    let mut child = process.spawn().map_err(|error| format!("did not start: {error}"))?;
    let exit = within(limit, collect(&mut child)).await;
    if exit.is_ok() {
        // Scripts end with `notify-send … &`. That may finish, within the hook's time limit.
        tokio::spawn(async move {
            ended.run(timeout(limit, async { while child.next().await.is_some() {} })).await;
        });
    } else {
        child.stop().await;
    }
    exit
}

async fn collect(child: &mut Child) -> Result<Exit, String> {
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    while let Some(event) = child.next().await {
        match event {
            ChildEvent::Stdout { bytes, .. } => stdout.extend(bytes),
            ChildEvent::Stderr { bytes, .. } => stderr.extend(bytes),
            ChildEvent::Exited { status, .. } => {
                return Ok(Exit { status, stdout: text(&stdout), stderr: text(&stderr) });
            }
            _ => {}
        }
        if stdout.len() + stderr.len() > MAX_OUTPUT_MIB << 20 {
            return Err(format!("wrote more than {MAX_OUTPUT_MIB} MiB"));
        }
    }
    Err("ended without an exit status".to_owned())
}
