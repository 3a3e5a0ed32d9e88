//! Waiting for a command to end, and saying how it did.

use std::process::ExitStatus;
use std::time::Duration;

use toolyard_core::{Cancellation, FailureKind};
use toolyard_process::Event;

use super::capture::Capture;
use super::input::MAX_TIMEOUT_MS;
use super::launch::Running;
use crate::sandbox::PromptClock;

/// The signals whose numbers are the same on every Unix.
const SIGNAL_NAMES: &[(i32, &str)] = &[
    (1, "SIGHUP"),
    (2, "SIGINT"),
    (3, "SIGQUIT"),
    (4, "SIGILL"),
    (6, "SIGABRT"),
    (8, "SIGFPE"),
    (9, "SIGKILL"),
    (11, "SIGSEGV"),
    (13, "SIGPIPE"),
    (14, "SIGALRM"),
    (15, "SIGTERM"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    /// The shell exited. Death by a signal has the code that a shell would give it.
    Exited {
        code: i32,
        signal: Option<i32>,
    },
    TimedOut(Duration),
    Stopped,
    /// Something else in this process collected the shell's status.
    Unknown,
}

/// Feeds `capture` until the shell exits. If `timeout` or `stop` comes first, ends the whole group.
pub(crate) async fn watch(
    running: &mut Running,
    capture: &mut Capture,
    timeout: Option<Duration>,
    stop: &Cancellation,
) -> Ending {
    let limit = timeout.unwrap_or(Duration::MAX);
    let mut interruption = std::pin::pin!(Ending::by_interruption(running.clock(), limit, stop));
    let child = &mut running.child;
    let mut interrupted = None;
    loop {
        tokio::select! {
            ending = &mut interruption, if interrupted.is_none() => {
                interrupted = Some(ending);
                child.terminate();
            }
            event = child.next() => match event {
                Some(Event::Stdout { bytes, .. }) => drop(capture.push(&bytes).await),
                Some(Event::Exited { status, .. }) if interrupted.is_none() => return status.into(),
                Some(_) => {}
                None => return interrupted.unwrap_or(Ending::Unknown),
            },
        }
    }
}

impl From<ExitStatus> for Ending {
    fn from(status: ExitStatus) -> Self {
        #[cfg(unix)]
        if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
            return Self::Exited { code: 128 + signal, signal: Some(signal) };
        }
        status.code().map_or(Self::Unknown, |code| Self::Exited { code, signal: None })
    }
}

impl Ending {
    /// Waits until the time is up, or for `stop`.
    pub(crate) async fn by_interruption(
        clock: PromptClock,
        limit: Duration,
        stop: &Cancellation,
    ) -> Self {
        match stop.run(clock.elapse(limit)).await {
            Some(()) => Self::TimedOut(limit),
            None => Self::Stopped,
        }
    }

    pub(crate) fn code(self) -> Option<i32> {
        if let Self::Exited { code, .. } = self { Some(code) } else { None }
    }

    /// How the call failed, if it did. `answer` is what the exit code means, if it is an answer.
    pub(crate) fn failure(self, answer: Option<&str>) -> Option<FailureKind> {
        match self {
            Self::Exited { code, .. } if code == 0 || answer.is_some() => None,
            Self::Exited { .. } | Self::Unknown => Some(FailureKind::Failed),
            Self::TimedOut(_) => Some(FailureKind::TimedOut),
            Self::Stopped => Some(FailureKind::Cancelled),
        }
    }

    pub(crate) fn describe(self, answer: Option<&str>, offer_jobs: bool) -> String {
        let name = |signal| SIGNAL_NAMES.iter().find(|(number, _)| *number == signal);
        match self {
            Self::Exited { code, signal } => {
                let detail = match (answer, signal, name(signal.unwrap_or(code.wrapping_sub(128))))
                {
                    (Some(answer), ..) => format!(" ({answer})"),
                    (None, Some(_), Some((_, name))) => format!(" (killed by {name})"),
                    (None, Some(signal), None) => format!(" (killed by signal {signal})"),
                    (None, None, Some((_, name))) => format!(" (usually {name})"),
                    (None, None, None) => String::new(),
                };
                format!("Exit code {code}{detail}")
            }
            Self::TimedOut(limit) => format!(
                "The command timed out after {} ms and was ended. If it needs longer, raise \
                 `timeout` (at most {MAX_TIMEOUT_MS}){}.",
                limit.as_millis(),
                if offer_jobs { " or use `run_in_background`" } else { "" },
            ),
            Self::Stopped => "The command was cancelled before it finished.".into(),
            Self::Unknown => {
                "The command ended, but its exit code was lost. Check what it did.".into()
            }
        }
    }
}
