//! Starting a shell, in the sandbox or outside it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolyard_core::support::spawn_blocking;
use toolyard_core::{Context, ToolError};
use toolyard_process::{Child, Command};

use super::Environment;
use crate::sandbox::{Account, Confined, Enclosure, PromptClock, Witness};

/// A program with its arguments and input.
pub(crate) struct Launch {
    pub(crate) program: PathBuf,
    pub(crate) args: Vec<OsString>,
    pub(crate) stdin: Option<Vec<u8>>,
}

/// Where and how a command runs.
#[derive(Debug, Clone)]
pub(crate) struct Site {
    /// The session's working directory when this was planned. The shell may have been elsewhere.
    pub(crate) session_cwd: PathBuf,
    pub(crate) directory: PathBuf,
    pub(crate) environment: Environment,
    pub(crate) enclosure: Option<Enclosure>,
}

/// A started command with stdout and stderr merged. Dropping it ends all that it started.
#[derive(Debug)]
pub(crate) struct Running {
    pub(crate) child: Child,
    confined: Option<Arc<Confined>>,
    pub(super) ends_with_its_shell: bool,
    /// Its sandbox may hold placeholders in the project, which the next call must not meet.
    pub(super) may_hold_placeholders: bool,
}

impl Site {
    pub(crate) fn home(&self) -> Option<&Path> {
        self.environment.home()
    }

    /// Whether the child will be the sandbox's own program, which must be spared Ctrl-C.
    pub(crate) fn is_wrapped(&self) -> bool {
        self.enclosure.as_ref().is_some_and(Enclosure::ends_with_its_shell)
    }

    pub(crate) async fn start(&self, launch: Launch, cx: &Context) -> Result<Running, ToolError> {
        let stdin = launch.stdin.clone();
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
        launch: Launch,
        spawn: impl FnOnce(Command) -> std::io::Result<(Child, T)> + Send + 'static,
        cx: &Context,
    ) -> Result<(Running, T), ToolError> {
        let Some(enclosure) = self.enclosure.clone() else {
            let command =
                Command::new(launch.program).args(launch.args).envs(self.environment.iter());
            let (child, extra) =
                spawn(command.current_dir(&self.directory)).map_err(not_started)?;
            let running = Running {
                child,
                confined: None,
                ends_with_its_shell: false,
                may_hold_placeholders: false,
            };
            return Ok((running, extra));
        };
        let site = self.clone();
        cx.blocking(move |cx| {
            let (command, confined) = enclosure.confine(&site, &launch, cx)?;
            let (child, extra) = spawn(command).map_err(not_started)?;
            let ends_with_its_shell = enclosure.ends_with_its_shell();
            let may_hold_placeholders = ends_with_its_shell && !enclosure.forbids_writing();
            let confined = Some(Arc::new(confined));
            Ok((Running { child, confined, ends_with_its_shell, may_hold_placeholders }, extra))
        })
        .await
    }
}

pub(crate) fn not_started(error: std::io::Error) -> ToolError {
    ToolError::failed(format!("The command was not run: {error}. Tell the user if this persists."))
        .with_source(error)
}

impl Running {
    pub(crate) fn witness(&self) -> Option<Witness> {
        self.confined.as_ref().map(|confined| confined.witness.clone())
    }

    /// The sandbox's part in how `command` has gone since the last call.
    pub(crate) async fn account(&self, command: &str, output: &str, failed: bool) -> Account {
        match self.witness() {
            Some(witness) => witness.account(command, output, failed).await,
            None => Account::default(),
        }
    }

    /// The clock that its time limit goes by.
    pub(crate) fn clock(&self) -> PromptClock {
        self.confined.as_ref().map(|confined| confined.clock.clone()).unwrap_or_default()
    }

    /// Whether its shell has left processes that would end with its sandbox.
    pub(crate) async fn has_survivors(&self) -> bool {
        let Some(confined) = self.confined.clone().filter(|_| self.may_hold_placeholders) else {
            return false;
        };
        spawn_blocking(move || confined.guard.has_survivors()).await.unwrap_or(false)
    }

    /// Ends all that it started, and waits until that is gone.
    pub(crate) async fn stop(mut self) {
        self.child.stop().await;
        self.take_sandbox_down().await;
    }

    pub(super) async fn take_sandbox_down(&mut self) {
        if let Some(confined) = self.confined.take() {
            // It can fail only if the runtime is ending, which drops the guard too.
            let _ = spawn_blocking(move || drop(confined)).await;
        }
    }
}
