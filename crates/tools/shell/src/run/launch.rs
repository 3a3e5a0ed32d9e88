//! Starting a shell, in the sandbox or outside it, and looking after what it leaves running.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tokio::task::JoinSet;
use toolyard_core::support::lock;
use toolyard_core::{Cancellation, Context, Extension, ToolError, async_trait};
use toolyard_process::{Child, Command};
use toolyard_sandbox::{Guard, Invocation};

use super::{Environment, TEMP_FOLDER};
use crate::sandbox::Enclosure;

/// A program with its arguments and input.
pub(crate) struct Launch {
    pub(crate) program: PathBuf,
    pub(crate) args: Vec<OsString>,
    pub(crate) stdin: Option<Vec<u8>>,
}

/// Where and how a command runs.
#[derive(Debug, Clone)]
pub(crate) struct Site {
    pub(crate) directory: PathBuf,
    pub(crate) environment: Environment,
    pub(crate) enclosure: Option<Enclosure>,
}

/// A started command with stdout and stderr merged. Dropping it ends all that it started.
#[derive(Debug)]
pub(crate) struct Running {
    pub(crate) child: Child,
    guard: Option<Guard>,
    ends_with_its_shell: bool,
    /// Its sandbox may hold placeholders in the project, which the next call must not meet.
    may_hold_placeholders: bool,
}

impl Site {
    /// What `~` means to the shell, which need not be what it means to the session.
    pub(crate) fn home(&self) -> Option<&Path> {
        self.environment.get("HOME").map(Path::new).filter(|home| home.is_absolute())
    }

    /// Whether the child will be the sandbox's own program, which must be spared Ctrl-C.
    pub(crate) fn is_wrapped(&self) -> bool {
        self.enclosure.as_ref().is_some_and(Enclosure::ends_with_its_shell)
    }

    pub(crate) async fn start(
        &self,
        mut launch: Launch,
        cx: &Context,
    ) -> Result<Running, ToolError> {
        let stdin = launch.stdin.take();
        let spawn = |command: Command| {
            let mut command = command.merge_stderr();
            if let Some(stdin) = stdin {
                command = command.stdin(stdin);
            }
            Ok((command.spawn()?, ()))
        };
        Ok(self.start_with(launch, spawn, cx).await?.0)
    }

    /// Like [`start`](Self::start), but `spawn` chooses the streams.
    pub(crate) async fn start_with<T: Send + 'static>(
        &self,
        Launch { program, args, .. }: Launch,
        spawn: impl FnOnce(Command) -> std::io::Result<(Child, T)> + Send + 'static,
        cx: &Context,
    ) -> Result<(Running, T), ToolError> {
        let Some(enclosure) = self.enclosure.clone() else {
            let command = Command::new(program).args(args).envs(self.environment.iter());
            let (child, extra) =
                spawn(command.current_dir(&self.directory)).map_err(not_started)?;
            let running = Running {
                child,
                guard: None,
                ends_with_its_shell: false,
                may_hold_placeholders: false,
            };
            return Ok((running, extra));
        };
        let invocation =
            Invocation::new(program, &self.directory).args(args).envs(self.environment.iter());
        cx.blocking(move |cx| {
            let temp_dir =
                cx.session().state_dir.create_folder(TEMP_FOLDER).map_err(not_started)?;
            let (command, guard) = enclosure.confine(&invocation, &temp_dir)?;
            let command = Command::from(command);
            #[cfg(target_os = "linux")]
            let command = guard.descriptors().into_iter().fold(command, Command::hooks_only_pass);
            let (child, extra) = spawn(command).map_err(not_started)?;
            let ends_with_its_shell = enclosure.ends_with_its_shell();
            let may_hold_placeholders = ends_with_its_shell && !enclosure.forbids_writing();
            let guard = Some(guard);
            Ok((Running { child, guard, ends_with_its_shell, may_hold_placeholders }, extra))
        })
        .await
    }
}

pub(crate) fn not_started(error: std::io::Error) -> ToolError {
    ToolError::failed(format!("The command was not run: {error}. Tell the user if this persists."))
        .with_source(error)
}

impl Running {
    /// The connections that the sandbox has refused.
    pub(crate) fn refusals(&self) -> Vec<String> {
        self.guard.as_ref().map(Guard::take_refusals).unwrap_or_default()
    }

    /// Ends all that it started, and waits until that is gone.
    pub(crate) async fn stop(mut self) {
        self.child.stop().await;
        self.take_sandbox_down().await;
    }

    async fn take_sandbox_down(&mut self) {
        if let Some(guard) = self.guard.take() {
            // It can fail only if the runtime is ending, which drops the guard too.
            let _ = tokio::task::spawn_blocking(move || drop(guard)).await;
        }
    }
}

/// What a session's finished commands have left running, such as `server &`.
#[derive(Debug, Default)]
pub(crate) struct Leftovers {
    watchers: Mutex<JoinSet<()>>,
}

impl Leftovers {
    /// Lets the rest of a command's group run until `stop`, which the session's end must signal.
    pub(crate) async fn adopt(&self, mut running: Running, stop: Cancellation) {
        if running.may_hold_placeholders {
            running.take_sandbox_down().await;
        }
        if stop.is_cancelled() {
            return running.stop().await;
        }
        let mut watchers = lock(&self.watchers);
        while watchers.try_join_next().is_some() {}
        watchers.spawn(async move {
            if running.ends_with_its_shell {
                running.take_sandbox_down().await;
            }
            // Reading on keeps a process that still writes from blocking or dying of SIGPIPE.
            stop.run(async { while running.child.next().await.is_some() {} }).await;
            running.stop().await;
        });
    }
}

#[async_trait]
impl Extension for Leftovers {
    async fn shutdown(&self) {
        let mut watchers = std::mem::take(&mut *lock(&self.watchers));
        while watchers.join_next().await.is_some() {}
    }
}
