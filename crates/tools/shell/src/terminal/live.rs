//! One terminal, and the job that keeps its screen up to date.

use std::fs::File;
use std::io::Read;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::watch;
use tokio::time::timeout;
use toolyard_core::support::lock;
use toolyard_core::{Context, Job, JobEnd, JobSpec, ToolError};
use toolyard_process::{Command, Pty};

use super::screen::{Screen, Size};
use crate::find_program;
use crate::run::{Ending, Launch, Running, Site};
use crate::sandbox::Witness;

const TYPING_LIMIT: Duration = Duration::from_secs(5);
/// How long output is read after the program has exited, if something else holds the terminal.
const LAST_OUTPUT_LIMIT: Duration = Duration::from_millis(500);
/// More than a terminal can hold, so it stops only a writer that keeps going.
const MAX_UNREAD_BYTES: u64 = 128 * 1024;
const REPLY_LIMIT: Duration = Duration::from_millis(50);
const FIRST_OUTPUT_LIMIT: Duration = Duration::from_secs(1);
const STILL: Duration = Duration::from_millis(250);
const SETTLING_LIMIT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(super) struct Live {
    pub(super) site: Arc<Site>,
    pub(super) job: Job,
    pub(super) device: Arc<Device>,
}

/// Both handles are dropped when the job ends, which hangs the terminal up.
pub(super) struct Device {
    pub(super) screen: Mutex<Screen>,
    /// Signalled whenever something has been drawn.
    pub(super) drawn: watch::Sender<()>,
    keyboard: tokio::sync::Mutex<Option<ChildStdin>>,
    pty: Mutex<Option<Pty>>,
    pub(super) witness: Option<Witness>,
}

impl Live {
    pub(super) async fn start(
        spec: JobSpec,
        mut site: Site,
        mut launch: Launch,
        size: Size,
        cx: &Context,
    ) -> Result<Self, ToolError> {
        site.environment.set("TERM", "xterm-256color");
        // The commands typed here stay out of the user's history.
        site.environment.set("HISTFILE", "/dev/null");
        site.environment.set("LESSHISTFILE", "-");
        site.environment.remove(&["LINES", "COLUMNS"]);
        let site = Arc::new(site);
        let job_site = site.clone();
        let job_cx = cx.clone();
        let start = async move {
            let is_wrapped = job_site.is_wrapped();
            if is_wrapped {
                // Ctrl-C would end the wrapper, so the terminal is claimed from inside it.
                let setsid = find_program("setsid").unwrap_or_else(|| "setsid".into());
                let program = std::mem::replace(&mut launch.program, setsid);
                launch.args.splice(..0, ["-c".into(), program.into()]);
            }
            let spawn = move |command: Command| {
                let command = if is_wrapped { command.leave_terminal_unclaimed() } else { command };
                command.spawn_in_terminal(size.rows.get(), size.cols.get())
            };
            let (mut running, pty) = job_site.start_with(launch, spawn, &job_cx).await?;
            let device = Arc::new(Device {
                screen: Screen::new(size).into(),
                drawn: watch::Sender::default(),
                keyboard: running.child.take_stdin().into(),
                pty: Some(pty).into(),
                witness: running.witness(),
            });
            Ok(((running, device.clone()), device))
        };
        let work = |(running, device): (Running, Arc<Device>), job| device.serve(running, job);
        let (job, device) = crate::jobs::start(spec, cx, start, work).await?;
        Ok(Self { site, job, device })
    }

    pub(super) async fn type_in(&self, text: &str) -> Result<(), ToolError> {
        let mut keyboard = self.device.keyboard.lock().await;
        let mut rest = text.as_bytes();
        if let Some(keyboard) = keyboard.as_mut() {
            let typing = self.job.cancellation().run(keyboard.write_all_buf(&mut rest));
            let _ = timeout(TYPING_LIMIT, typing).await;
        }
        match text.len() - rest.len() {
            taken if taken == text.len() => Ok(()),
            taken => Err(ToolError::failed(format!(
                "The program took only {taken} of {} bytes: it is not reading, or has exited. Look \
                 with TerminalCapture.",
                text.len()
            ))),
        }
    }

    pub(super) fn resize(&self, size: Size) -> Result<(), ToolError> {
        lock(&self.device.screen).resize(size);
        let pty = lock(&self.device.pty);
        Ok(pty.iter().try_for_each(|pty| pty.resize(size.rows.get(), size.cols.get()))?)
    }

    /// Waits a short while for the program to draw something after `drawn`, and to stop drawing.
    pub(super) async fn settle(&self, mut drawn: watch::Receiver<()>) {
        let still = async {
            let mut patience = FIRST_OUTPUT_LIMIT;
            while timeout(patience, drawn.changed()).await.is_ok() {
                patience = STILL;
            }
        };
        tokio::select! {
            _ = timeout(SETTLING_LIMIT, still) => {}
            _ = self.job.wait() => {}
        }
    }

    pub(super) async fn close(&self) {
        self.job.cancellation().cancel();
        self.job.wait().await;
    }
}

impl Device {
    async fn serve(self: Arc<Self>, mut running: Running, job: Job) -> JobEnd {
        let mut output = running.child.take_stdout();
        let ending = {
            let mut drawing = std::pin::pin!(async {
                let mut buffer = vec![0; 4096];
                // Linux ends a terminal's output with an error.
                while let Some(output) = &mut output
                    && let Ok(count @ 1..) = output.read(&mut buffer).await
                {
                    self.draw(&buffer[..count]).await;
                }
            });
            let exited = async {
                tokio::select! {
                    () = &mut drawing => running.child.wait().await,
                    status = running.child.wait() => {
                        let _ = timeout(LAST_OUTPUT_LIMIT, drawing).await;
                        status
                    }
                }
            };
            let status = job.cancellation().run(exited).await;
            status.map_or(Ending::Stopped, |status| status.map_or(Ending::Unknown, Ending::from))
        };
        if let Some(output) = &output {
            self.draw(&unread(output)).await;
        }
        drop((output, lock(&self.pty).take()));
        self.keyboard.lock().await.take();
        running.stop().await;
        match ending {
            Ending::Stopped => JobEnd::new(false, "It was closed"),
            other => JobEnd::new(other.code() == Some(0), other.describe(None, false)),
        }
    }

    async fn draw(&self, output: &[u8]) {
        let reply = lock(&self.screen).draw(output);
        self.drawn.send_replace(());
        if !reply.is_empty() {
            let answer = async {
                self.keyboard.lock().await.as_mut()?.write_all(reply.as_bytes()).await.ok()
            };
            let _ = timeout(REPLY_LIMIT, answer).await;
        }
        // A flood must not keep the thread.
        tokio::task::yield_now().await;
    }
}

/// What the terminal still holds: a busy host can use up `LAST_OUTPUT_LIMIT` without reading it all.
/// The descriptor does not block, so the reading ends with an error once nothing is left.
fn unread(output: &ChildStdout) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Ok(descriptor) = output.as_fd().try_clone_to_owned() {
        let _ = File::from(descriptor).take(MAX_UNREAD_BYTES).read_to_end(&mut bytes);
    }
    bytes
}
