//! Running a child to its end and keeping what it wrote.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use crate::child::{Child, Event};

/// What [`Command::run`](crate::Command::run) saw.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// How the child exited, or `None` if the timeout passed first.
    pub status: Option<ExitStatus>,
    /// The start of its stdout, and of its stderr if that was merged.
    pub stdout: Vec<u8>,
    /// The start of its stderr.
    pub stderr: Vec<u8>,
    /// Whether a stream went past the limit and lost its end.
    pub truncated: bool,
}

impl Output {
    /// Whether the child exited with code 0 in time.
    pub fn success(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }

    /// Whether the timeout ended the child.
    pub fn timed_out(&self) -> bool {
        self.status.is_none()
    }

    fn keep(&mut self, event: &Event, limit: usize) {
        let (kept, bytes) = match event {
            Event::Stdout { bytes } => (&mut self.stdout, bytes),
            Event::Stderr { bytes } => (&mut self.stderr, bytes),
            Event::Exited { .. } => return,
        };
        let room = limit.saturating_sub(kept.len());
        kept.extend_from_slice(&bytes[..room.min(bytes.len())]);
        self.truncated |= bytes.len() > room;
    }
}

pub(crate) async fn collect(
    mut child: Child,
    timeout: Duration,
    limit: usize,
) -> io::Result<Output> {
    drop(child.take_stdin());
    let mut output = Output::default();
    let until_exit = async {
        loop {
            match child.next().await {
                Some(Event::Exited { status }) => return Ok(status),
                Some(event) => output.keep(&event, limit),
                None => return child.wait().await,
            }
        }
    };
    let status = tokio::time::timeout(timeout, until_exit).await.ok();

    child.terminate();
    while let Some(event) = child.next().await {
        output.keep(&event, limit);
    }
    Ok(Output { status: status.transpose()?, ..output })
}
