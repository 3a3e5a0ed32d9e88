//! Running a hook that is a command.

use std::ffi::OsString;
use std::process::ExitStatus;
use std::time::Duration;

use tokio::time::timeout;
use toolyard_core::Cancellation;
use toolyard_process::{Child, Command, Event as ChildEvent, find_program};

use crate::event::Event;
use crate::{HookCall, HookReply, protocol, response, transcript};

const PROJECT_DIR_VARIABLES: [&str; 2] = ["CLAUDE_PROJECT_DIR", "TOOLYARD_PROJECT_DIR"];
/// Enough for a redactor to hand back a whole result.
const MAX_OUTPUT_MIB: usize = 32;
const GRACE: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct CommandHook {
    pub(crate) event: &'static str,
    pub(crate) command: String,
    pub(crate) launch: Launch,
    /// The call does not wait for it.
    pub(crate) background: bool,
    pub(crate) variables: Vec<(String, String)>,
}

#[derive(Debug, PartialEq, Eq)]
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
    /// What the hook said, and what went wrong with it. It may have both.
    pub(crate) async fn run(
        &self,
        event: Event<'_>,
        limit: Duration,
    ) -> (HookReply, Option<String>) {
        let session = event.call().cx.session();
        let input = protocol::input(event, &transcript::path(&event.call().cx).await);
        let process = self.process(event.call()).stdin(input.to_string());
        let (name, ended) = (self.event, session.ended.clone());
        let running = async move {
            match wait(process, limit, ended).await {
                Ok(exit) => protocol::reply(name, exit.status.code(), &exit.stdout, &exit.stderr),
                Err(fault) => (HookReply::none(), Some(fault)),
            }
        };
        if !self.background {
            let (mut reply, fault) = running.await;
            if let Event::Success(success) = event {
                reply.output = reply.output.and_then(|new| response::replacement(success, new));
            }
            return (reply, fault);
        }
        let (inbox, secrets) = (session.inbox.clone(), session.secrets.clone());
        let (ended, command) = (session.ended.clone(), self.command.clone());
        tokio::spawn(async move {
            let Some((reply, fault)) = ended.run(running).await else { return };
            for mut note in reply.context {
                secrets.mask(&mut note);
                inbox.push(note);
            }
            for mut message in fault.into_iter().chain(reply.messages) {
                secrets.mask(&mut message);
                tracing::warn!("The background {name} hook `{command}`: {message}");
            }
        });
        (HookReply::none(), None)
    }

    fn process(&self, call: &HookCall) -> Command {
        let env = call.cx.child_env();
        let expand = |word: &String| {
            let word = self.variables.iter().fold(word.clone(), |word, (name, value)| {
                word.replace(&format!("${{{name}}}"), value)
            });
            PROJECT_DIR_VARIABLES.iter().fold(word, |word, name| {
                word.replace(&format!("${{{name}}}"), &call.project_dir.to_string_lossy())
            })
        };
        let process = match &self.launch {
            Launch::Program(args) => {
                Command::new(expand(&self.command)).args(args.iter().map(expand))
            }
            Launch::Shell => {
                Command::new(first_found(&env, "bash", "sh")).args(["-c", &self.command])
            }
            Launch::PowerShell => Command::new(first_found(&env, "pwsh", "powershell")).args([
                "-NoProfile",
                "-NonInteractive",
                "-Command",
                &self.command,
            ]),
        };
        let project = PROJECT_DIR_VARIABLES.map(|name| (name, &call.project_dir));
        process
            .envs(env)
            .envs(project)
            .envs(self.variables.clone())
            .current_dir(call.cx.cwd())
            .grace(GRACE)
    }
}

fn first_found(env: &[(OsString, OsString)], preferred: &str, otherwise: &str) -> OsString {
    let path = env.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
    let found = path.and_then(|(_, path)| find_program(preferred, path));
    found.map_or_else(|| otherwise.into(), Into::into)
}

async fn wait(process: Command, limit: Duration, ended: Cancellation) -> Result<Exit, String> {
    let mut child = process.spawn().map_err(|error| format!("did not start: {error}"))?;
    let exit = timeout(limit, collect(&mut child)).await;
    let exit = exit.unwrap_or_else(|_| Err(format!("timed out after {limit:?}")));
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
