//! The first line of each side: `toolyard-link SIDE PROTOCOL VERSION`.
//!
//! Its form can never change, or two releases could not tell each other that they differ. Later
//! ones may add words.

use std::io;
use std::time::Duration;

use tokio::io::AsyncWriteExt;

use super::limits::Limits;
use super::lost::is_hangup;
use super::{Lines, PROTOCOL, Writer, printable};
use crate::Error;

const MARK: &str = "toolyard-link ";
const VERSION: &str = env!("CARGO_PKG_VERSION");
const LONGEST_VERSION: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Host,
    Worker,
}

impl Side {
    pub(super) fn other(self) -> Self {
        match self {
            Self::Host => Self::Worker,
            Self::Worker => Self::Host,
        }
    }

    /// The limits on what is sent to this side.
    pub(super) fn limits(self) -> Limits {
        match self {
            Self::Host => Limits::TO_HOST,
            Self::Worker => Limits::TO_WORKER,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::Worker => "worker",
        }
    }
}

/// Why no fitting greeting came.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unanswered {
    #[error("the stream ended")]
    Ended,
    #[error("it was silent for {0:?}")]
    Silent(Duration),
    #[error("much came, but no greeting")]
    Noisy,
    #[error("our own greeting came back")]
    Echo,
    #[error("a terminal is in the way; leave out `-t`")]
    Terminal,
    #[error("{0}")]
    Broken(io::Error),
    /// The other side did answer, and this says all that there is to say.
    #[error("{0}")]
    Refused(Error),
}

impl From<io::Error> for Unanswered {
    fn from(error: io::Error) -> Self {
        if is_hangup(&error) { Self::Ended } else { Self::Broken(error) }
    }
}

struct Greeting {
    side: Side,
    protocol: u32,
    version: String,
}

/// Greets as `side`, and skips what comes before the other side's greeting.
pub(crate) async fn greet(
    side: Side,
    lines: &mut Lines,
    writer: &mut Writer,
) -> Result<(), Unanswered> {
    let ours = Greeting { side, protocol: PROTOCOL, version: VERSION.to_owned() };
    let line = format!("{MARK}{} {PROTOCOL} {VERSION}\n", side.name());
    let speak = async {
        writer.write_all(line.as_bytes()).await?;
        writer.flush().await
    };
    // If the other side does not listen, what it says tells more than the failure to write.
    let (_, theirs) = tokio::join!(speak, listen(side.other(), lines));
    let theirs = theirs?;
    if theirs.protocol == ours.protocol {
        return Ok(());
    }
    let (host, worker) = if side == Side::Host { (ours, theirs) } else { (theirs, ours) };
    Err(Unanswered::Refused(Error::Mismatch {
        host_version: host.version,
        host_protocol: host.protocol,
        worker_version: worker.version,
        worker_protocol: worker.protocol,
    }))
}

async fn listen(expected: Side, lines: &mut Lines) -> Result<Greeting, Unanswered> {
    loop {
        let words = lines.after_mark(MARK).await?;
        match parse(&words) {
            // A terminal would garble long messages, and send each one back.
            Some(_) if words.ends_with('\r') => return Err(Unanswered::Terminal),
            Some(greeting) if greeting.side == expected => return Ok(greeting),
            Some(_) => return Err(Unanswered::Echo),
            None => lines.note_noise(&format!("{MARK}{words}\n")),
        }
    }
}

fn parse(words: &str) -> Option<Greeting> {
    let mut words = words.split_whitespace();
    let side = match words.next()? {
        "host" => Side::Host,
        "worker" => Side::Worker,
        _ => return None,
    };
    let protocol = words.next()?.parse().ok()?;
    let version: String = words.next()?.chars().take(LONGEST_VERSION).collect();
    Some(Greeting { side, protocol, version: printable(&version) })
}
