//! Reading messages, and noticing silence.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::task::JoinHandle;
use tokio::time::{Instant, Interval, MissedTickBehavior};

use super::limits::Limits;
use super::{Carrier, Lines, Lost, Sender, printable};

const SECOND: Duration = Duration::from_secs(1);
/// After so many seconds without a byte, the link is dead.
const MOST_SILENCE: u32 = 12;
/// A longer message is parsed on another thread.
const LONG: usize = 512 << 10;
/// How much is shown of a message that cannot be understood, and of the parser's complaint.
const SHOWN: usize = 200;

type Parsed = Result<(Box<dyn Any + Send>, usize), Lost>;

/// The reading end of a link. Dropping it closes the link.
pub(crate) struct Receiver {
    /// `None` once the link is lost.
    lines: Option<Lines>,
    limits: Limits,
    sender: Sender,
    carrier: Option<Arc<dyn Carrier>>,
    seconds: Interval,
    /// Counted in ticks and not read from a clock, so that time in which this side was paused or
    /// not listening is not held against the other.
    silence: u32,
    /// Kept here so that a cancelled `recv` loses no message.
    parsing: Option<JoinHandle<Parsed>>,
}

impl Receiver {
    pub(super) fn new(
        lines: Lines,
        limits: Limits,
        sender: Sender,
        carrier: Option<Arc<dyn Carrier>>,
    ) -> Self {
        let mut seconds = tokio::time::interval_at(Instant::now() + SECOND, SECOND);
        seconds.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self { lines: Some(lines), limits, sender, carrier, seconds, silence: 0, parsing: None }
    }

    /// The next message and its length in bytes. Any error closes the link for good. Cancel safe.
    pub(crate) async fn recv<T>(&mut self) -> Result<(T, usize), Lost>
    where
        T: DeserializeOwned + Send + 'static,
    {
        let lost = match self.next().await {
            Ok(message) => return Ok(message),
            Err(lost) => self.close(lost),
        };
        match &self.carrier {
            Some(carrier) => Err(lost.followed_by(&carrier.last_words().await)),
            None => Err(lost),
        }
    }

    async fn next<T: DeserializeOwned + Send + 'static>(&mut self) -> Result<(T, usize), Lost> {
        loop {
            if let Some(lost) = self.sender.why_lost() {
                return Err(lost);
            }
            if let Some(parsing) = &mut self.parsing {
                let parsed = parsing.await;
                self.parsing = None;
                let failed = || Lost::because("a long message could not be parsed");
                let (message, length) = parsed.map_err(|_| failed())??;
                return Ok((*message.downcast().map_err(|_| failed())?, length));
            }
            let Some(lines) = &mut self.lines else {
                return Err(Lost::ended("the link was closed"));
            };
            let complete = lines.complete();
            let limits = self.limits;
            if complete.unwrap_or(lines.waiting()) > limits.length {
                let most = limits.length >> 20;
                return Err(Lost::because(format!("a message of more than {most} MiB came")));
            }
            match complete {
                None => self.read().await?,
                Some(0) => {
                    lines.take();
                }
                Some(length @ ..LONG) => return Ok((parse(lines.take(), limits)?, length)),
                Some(length) => {
                    let line = lines.take_owned();
                    self.parsing = Some(tokio::task::spawn_blocking(move || -> Parsed {
                        Ok((Box::new(parse::<T>(&line, limits)?), length))
                    }));
                }
            }
        }
    }

    /// Waits for any byte, so that a long message on a slow link is no silence.
    async fn read(&mut self) -> Result<(), Lost> {
        let Some(lines) = &mut self.lines else { return Ok(()) };
        while self.silence < MOST_SILENCE {
            tokio::select! {
                biased;
                filled = lines.fill() => {
                    self.silence = 0;
                    return Ok(filled?);
                }
                lost = self.sender.lost() => return Err(lost),
                _ = self.seconds.tick() => self.silence += 1,
            }
        }
        Err(Lost::because(format!("nothing came over the link for {MOST_SILENCE} seconds")))
    }

    /// Returns the first reason that was given.
    fn close(&mut self, lost: Lost) -> Lost {
        if let Some(lines) = self.lines.take() {
            self.sender.discard_until_done(lines.into_reader());
        }
        self.sender.lose(lost)
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.close(Lost::ended("the link was closed"));
    }
}

fn parse<T: DeserializeOwned>(line: &[u8], limits: Limits) -> Result<T, Lost> {
    if limits.has_too_many_values(line) {
        let most = limits.values;
        return Err(Lost::because(format!("a message of more than {most} JSON values came")));
    }
    serde_json::from_slice(line).map_err(|error| {
        let error = start_of(error.to_string().as_bytes());
        let line = start_of(line);
        Lost::because(format!("a message could not be understood ({error}): {line}"))
    })
}

fn start_of(text: &[u8]) -> String {
    printable(&String::from_utf8_lossy(&text[..text.len().min(SHOWN)]))
}
