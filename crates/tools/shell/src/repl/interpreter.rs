//! One running interpreter.

use std::time::Duration;

use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::time::sleep;
use toolyard_core::support::random_id;
use toolyard_core::{Cancellation, Context, ToolError};
use toolyard_process::Event;

use super::Language;
use crate::run::{Capture, Ending, Launch, Running, Site};

const START_LIMIT: Duration = Duration::from_secs(20);
/// An interruption may be caught or missed, so there are several before the interpreter is ended.
const INTERRUPTIONS: u32 = 3;
const BETWEEN_INTERRUPTIONS: Duration = Duration::from_secs(2);
/// Requests move to descriptor 3, where code that reads stdin cannot take them.
const REDIRECT: &str = r#"exec "$@" 3<&0 </dev/null"#;

#[derive(Debug)]
pub(super) struct Interpreter {
    pub(super) site: Site,
    pub(super) running: Running,
    requests: tokio::process::ChildStdin,
    /// Output that may be the start of a marker, or that came after one.
    unread: Vec<u8>,
}

/// How a piece of code went.
#[derive(Debug)]
pub(super) struct Outcome {
    /// Why it was interrupted, if it was.
    pub(super) interruption: Option<Ending>,
    /// Whether it ran without an exception, or else how the interpreter ended.
    pub(super) result: Result<bool, Ending>,
}

impl Interpreter {
    pub(super) async fn start(
        language: Language,
        site: &Site,
        cx: &Context,
    ) -> Result<Self, ToolError> {
        let driver: &[&str] = match language {
            Language::Python => &["-u", "-c", include_str!("driver.py")],
            Language::Node => &["-e", include_str!("driver.js")],
        };
        let args = [&["-c", REDIRECT, "sh", language.program()], driver].concat();
        let args = args.into_iter().map(Into::into).collect();
        let launch = Launch { program: "/bin/sh".into(), args, stdin: None };
        let spawn = |command: toolyard_process::Command| {
            let mut child = command.pipe_stdin().merge_stderr().spawn()?;
            let requests = child.take_stdin().ok_or(std::io::ErrorKind::BrokenPipe)?;
            Ok((child, requests))
        };
        let (running, requests) = site.start_with(launch, spawn, cx).await?;
        let mut this = Self { site: site.clone(), running, requests, unread: Vec::new() };

        // So that the first code's time limit does not count the start.
        let mut capture = Capture::for_call(cx);
        let outcome = this.run("", START_LIMIT, &mut capture, cx.cancellation()).await;
        if outcome.result == Ok(true) && !cx.cancellation().is_cancelled() {
            return Ok(this);
        }
        this.running.stop().await;
        if cx.cancellation().is_cancelled() {
            return Err(ToolError::cancelled());
        }
        let program = language.program();
        let output = capture.finish().await.text;
        Err(ToolError::failed(format!("{program} did not start. Tell the user.\n{output}")))
    }

    pub(super) async fn run(
        &mut self,
        code: &str,
        limit: Duration,
        capture: &mut Capture,
        stop: &Cancellation,
    ) -> Outcome {
        let marker = format!("\0{}", random_id());
        let request = format!("{}\n", json!({"code": code, "marker": marker}));
        // Written while reading, since the interpreter may be waiting to print something.
        let mut unsent = request.as_bytes();
        let mut deadline =
            std::pin::pin!(Ending::by_interruption(self.running.clock(), limit, stop));
        let mut patience = std::pin::pin!(sleep(Duration::ZERO));
        let mut interruption = None;
        let mut interruptions = 0;
        let result = loop {
            tokio::select! {
                sent = self.requests.write(unsent), if !unsent.is_empty() => {
                    unsent = &unsent[sent.unwrap_or(unsent.len())..];
                }
                ending = &mut deadline, if interruption.is_none() => interruption = Some(ending),
                () = &mut patience, if interruption.is_some() => {
                    if interruptions == INTERRUPTIONS {
                        break Err(Ending::Stopped);
                    }
                    interruptions += 1;
                    self.interrupt();
                    // A blank line reaches a Node whose main thread is too busy to hear a signal.
                    if interruptions == 2 && unsent.is_empty() {
                        unsent = b"\n";
                    }
                    patience.set(sleep(BETWEEN_INTERRUPTIONS));
                }
                event = self.running.child.next() => match event {
                    Some(Event::Stdout { bytes, .. }) => {
                        self.unread.extend(bytes);
                        let (output, success) = split_at_marker(&mut self.unread, marker.as_bytes());
                        capture.push(&output).await;
                        if let Some(success) = success {
                            break Ok(success);
                        }
                    }
                    Some(Event::Exited { status, .. }) => break Err(status.into()),
                    Some(_) => {}
                    None => break Err(Ending::Unknown),
                },
            }
        };
        if result.is_err() {
            capture.push(&self.unread).await;
        }
        Outcome { interruption, result }
    }

    fn interrupt(&self) {
        #[cfg(target_os = "linux")]
        if self.site.is_wrapped() {
            return self.running.child.interrupt_descendants();
        }
        self.running.child.interrupt();
    }
}

/// Takes what is surely output from `unread`, and the outcome if its marker has come.
fn split_at_marker(unread: &mut Vec<u8>, marker: &[u8]) -> (Vec<u8>, Option<bool>) {
    let may_start = |at: &usize| unread[*at..].iter().zip(marker).all(|(one, other)| one == other);
    let start = (0..unread.len()).find(may_start).unwrap_or(unread.len());
    let output = unread.drain(..start).collect();
    let success = unread.get(marker.len()).map(|outcome| *outcome == b'+');
    if success.is_some() {
        unread.drain(..=marker.len());
    }
    (output, success)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_is_found_wherever_the_output_is_split() {
        let stream = b"a\0b\0ma\0mark-late";
        for size in 1..=stream.len() {
            let mut unread = Vec::new();
            let mut output = Vec::new();
            let mut outcomes = Vec::new();
            for piece in stream.chunks(size) {
                unread.extend(piece);
                let (more, outcome) = split_at_marker(&mut unread, b"\0mark");
                output.extend(more);
                outcomes.extend(outcome);
            }
            assert_eq!(
                ([output, unread].concat(), outcomes),
                (b"a\0b\0malate".into(), vec![false])
            );
        }
    }
}
