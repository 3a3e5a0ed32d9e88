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
/// A command closes its output just before it exits, and may complain in between.
const LAST_WORDS_PATIENCE: Duration = Duration::from_millis(300);
/// How much of its stderr is passed on to the log, which a worker must not be able to fill.
const MOST_LOGGED: usize = 1 << 20;

/// Dropping it ends the command.
pub(super) struct Running {
    program: String,
    seen: watch::Receiver<Seen>,
    unwanted: Arc<SetOnce<()>>,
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
) -> Result<(Reader, Writer, Running), Error> {
    let (program, arguments) = words.split_first().ok_or_else(empty)?;
    let command = Command::new(program).args(arguments).envs(variables.current()).pipe_stdin();
    let mut child =
        command.spawn().map_err(|error| Error::Connect { message: error.to_string() })?;
    let (Some(stdout), Some(stdin)) = (child.take_stdout(), child.take_stdin()) else {
        return Err(Error::Connect { message: "the command has no pipes".to_owned() });
    };
    let (report, seen) = watch::channel(Seen::default());
    let unwanted = Arc::new(SetOnce::new());
    tokio::spawn(supervise(child, report, Arc::clone(&unwanted)));
    let program = printable(&program.to_string_lossy());
    Ok((Box::pin(stdout), Box::pin(stdin), Running { program, seen, unwanted }))
}

/// Reads the command's stderr until its whole group is gone.
async fn supervise(mut child: Child, report: watch::Sender<Seen>, unwanted: Arc<SetOnce<()>>) {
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
        unwanted.wait().await;
        tokio::time::sleep(EXIT_PATIENCE).await;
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
        let _ = self.unwanted.set(());
        let mut seen = self.seen.clone();
        while seen.changed().await.is_ok() {}
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.unwanted.set(());
    }
}
