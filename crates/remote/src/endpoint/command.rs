//! The connecting command, while it runs.

use std::ffi::OsString;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{SetOnce, watch};
use tokio::time::timeout;
use toolyard_core::EnvPolicy;
use toolyard_process::{Child, Command, Event};

use crate::Error;
use crate::link::{Carrier, Reader, Tail, Writer, printable};

/// How long the command gets to exit once its input is closed. The worker ends its own children in
/// that time, and gives them a grace period.
const EXIT_PATIENCE: Duration = Duration::from_secs(5);
/// How long it then gets after `SIGTERM`.
const GRACE: Duration = Duration::from_secs(4);
/// A command closes its output just before it exits, and may complain in between.
const LAST_WORDS_PATIENCE: Duration = Duration::from_millis(300);
/// How much of its stderr is passed on to the log, which a worker must not be able to fill.
const MOST_LOGGED: usize = 1 << 20;

/// Dropping it ends the command.
pub(super) struct Running {
    program: String,
    seen: watch::Receiver<Seen>,
    /// How long it gets to exit by itself, once it is not wanted.
    unwanted: Arc<SetOnce<Duration>>,
    /// Until the worker has answered.
    #[cfg(unix)]
    loan: Option<toolyard_process::TerminalLoan>,
}

#[derive(Default)]
struct Seen {
    stderr: Tail,
    status: Option<ExitStatus>,
}

pub(super) fn empty() -> Error {
    let message = "the workspace's command is empty; give one such as `ssh box toolyard worker`";
    Error::Endpoint { message: message.to_owned() }
}

pub(super) fn start(
    words: &[OsString],
    variables: &EnvPolicy,
    may_ask: bool,
) -> Result<(Reader, Writer, Running), Error> {
    let (program, arguments) = words.split_first().ok_or_else(empty)?;
    let command = Command::new(program).args(arguments).envs(variables.current());
    // It may be the worker itself, which has to end what it has started.
    let command = command.pipe_stdin().end_gently().grace(GRACE);
    #[cfg(unix)]
    let command = if may_ask { command.share_terminal() } else { command };
    #[cfg(not(unix))]
    let _ = may_ask;
    let mut child =
        command.spawn().map_err(|error| Error::Connect { message: error.to_string() })?;
    let (Some(stdout), Some(stdin)) = (child.take_stdout(), child.take_stdin()) else {
        return Err(Error::Connect { message: "the command has no pipes".to_owned() });
    };
    let (report, seen) = watch::channel(Seen::default());
    let unwanted = Arc::new(SetOnce::new());
    let running = Running {
        program: printable(&program.to_string_lossy()),
        seen,
        unwanted: Arc::clone(&unwanted),
        #[cfg(unix)]
        loan: if may_ask { child.terminal_loan() } else { None },
    };
    tokio::spawn(supervise(child, report, unwanted));
    Ok((Box::pin(stdout), Box::pin(stdin), running))
}

impl Running {
    /// Lends the command the terminal if it wants that. Says whether it has it.
    pub(super) fn is_asking(&mut self) -> bool {
        #[cfg(unix)]
        if let Some(loan) = &mut self.loan {
            return loan.lend_if_wanted();
        }
        false
    }

    /// Ends a command that turned out to be no worker, and so has nothing to finish.
    pub(super) fn give_up(&self) {
        let _ = self.unwanted.set(Duration::ZERO);
    }

    pub(super) fn take_terminal_back(&mut self) {
        #[cfg(unix)]
        drop(self.loan.take());
    }
}

/// Reads the command's stderr until its whole group is gone.
async fn supervise(
    mut child: Child,
    report: watch::Sender<Seen>,
    unwanted: Arc<SetOnce<Duration>>,
) {
    let mut logged = 0;
    let listen = async {
        while let Some(event) = child.next().await {
            match event {
                Event::Stderr { bytes, .. } => {
                    if logged < MOST_LOGGED {
                        logged += bytes.len();
                        let text = printable(String::from_utf8_lossy(&bytes).trim_end());
                        tracing::info!("the workspace's command printed: {text}");
                    }
                    report.send_modify(|seen| seen.stderr.push(&bytes));
                }
                Event::Exited { status, .. } => {
                    report.send_modify(|seen| seen.status = Some(status));
                }
                _ => {}
            }
        }
    };
    let given_up = async {
        tokio::time::sleep(*unwanted.wait().await).await;
    };
    tokio::select! {
        () = listen => {}
        () = given_up => {}
    }
    child.stop().await;
}

#[toolyard_core::async_trait]
impl Carrier for Running {
    async fn last_words(&self) -> String {
        let mut seen = self.seen.clone();
        let _ = timeout(LAST_WORDS_PATIENCE, seen.wait_for(|seen| seen.status.is_some())).await;
        let seen = seen.borrow();
        let program = &self.program;
        match seen.status {
            Some(status) => {
                format!("; `{program}` ended ({status}){}", seen.stderr.quoted("It printed"))
            }
            None => seen.stderr.quoted(&format!("`{program}` printed")),
        }
    }

    async fn end(&self) {
        let _ = self.unwanted.set(EXIT_PATIENCE);
        let mut seen = self.seen.clone();
        while seen.changed().await.is_ok() {}
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.unwanted.set(EXIT_PATIENCE);
    }
}
