//! A stdio server's process.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use tokio::process::{ChildStdin, ChildStdout};
use tokio::task::JoinHandle;
use toolyard_core::Cancellation;
use toolyard_process::{Child, Command, Event};

use super::Shared;
use super::config::Program;

const KEPT_STDERR: usize = 1000;
/// How long a server has to exit by itself once its stdin is closed.
const EXIT_TIME: Duration = Duration::from_millis(500);

pub(super) struct Process {
    watcher: JoinHandle<String>,
    stop: Cancellation,
    pub(super) exited: Cancellation,
}

impl Process {
    pub(super) fn start(
        program: &Program,
        shared: &Shared,
    ) -> io::Result<(Self, (ChildStdout, ChildStdin))> {
        let mut command = Command::new(&program.command)
            .args(&program.args)
            .envs(shared.env_policy.current())
            .envs(program.env.iter().cloned())
            .pipe_stdin();
        if shared.cwd.is_some() || program.cwd.is_some() {
            let base = shared.cwd.clone().unwrap_or_default();
            command =
                command.current_dir(program.cwd.iter().fold(base, |base, own| base.join(own)));
        }
        let mut child = command.spawn()?;
        let pipes = child.take_stdout().zip(child.take_stdin());
        let pipes = pipes.ok_or_else(|| io::Error::other("it has no pipes"))?;
        let stop = Cancellation::new();
        let exited = Cancellation::new();
        let watcher = tokio::spawn(watch(child, stop.clone(), exited.clone()));
        Ok((Self { watcher, stop, exited }, pipes))
    }

    /// Ends it and all that it started. Says how it exited, and what it last wrote on stderr.
    pub(super) async fn end(&mut self) -> String {
        let _ = tokio::time::timeout(EXIT_TIME, self.exited.cancelled()).await;
        self.stop.cancel();
        (&mut self.watcher).await.unwrap_or_default()
    }
}

/// Drains stderr, which would otherwise fill up and block the server.
async fn watch(mut child: Child, stop: Cancellation, exited: Cancellation) -> String {
    let mut stderr = Vec::new();
    let mut status = None;
    let mut stopped = false;
    loop {
        tokio::select! {
            () = stop.cancelled(), if !stopped => {
                stopped = true;
                child.terminate();
            }
            event = child.next() => match event {
                Some(Event::Stderr { bytes, .. }) => {
                    tracing::debug!("an MCP server says: {}", String::from_utf8_lossy(&bytes));
                    stderr.extend(bytes);
                    stderr.drain(..stderr.len().saturating_sub(KEPT_STDERR));
                }
                Some(Event::Exited { status: how, .. }) => {
                    status = Some(how).filter(|_| !stopped);
                    exited.cancel();
                    // What it left running may hold its stdout open.
                    child.terminate();
                }
                Some(_) => {}
                None => break,
            },
        }
    }
    exited.cancel();
    last_words(status, &stderr)
}

fn last_words(status: Option<ExitStatus>, stderr: &[u8]) -> String {
    let stderr = String::from_utf8_lossy(stderr).replace(char::is_control, " ");
    let status = status.map(|status| format!(" ({status})")).unwrap_or_default();
    match stderr.trim() {
        "" => status,
        stderr => format!("{status}; its stderr ends: {stderr}"),
    }
}
