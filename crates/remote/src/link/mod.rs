//! Lines of JSON over a byte stream, between two sides that have greeted each other.
//!
//! An empty line is a heartbeat. A message is written by the task that sends it and read by the task
//! that waits for it, so it passes through no other task unless the stream is full.

mod greeting;
mod limits;
mod lines;
mod lost;
mod receiver;
mod sender;
mod stdio;
#[cfg(test)]
mod tests;

use std::pin::Pin;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};

pub(crate) use self::greeting::{Side, Unanswered, greet};
pub(crate) use self::limits::SendError;
pub(crate) use self::lines::Lines;
pub(crate) use self::lost::{Lost, Tail, printable};
pub(crate) use self::receiver::Receiver;
pub(crate) use self::sender::Sender;
pub(crate) use self::stdio::stdio;
use crate::Error;

/// Raise it whenever a side of one release could misunderstand a side of the next.
pub(crate) const PROTOCOL: u32 = 1;

/// A host greets as soon as it has connected, so a worker need not wait long.
const HOST_PATIENCE: Duration = Duration::from_secs(30);

pub(crate) type Reader = Pin<Box<dyn AsyncRead + Send>>;
pub(crate) type Writer = Pin<Box<dyn AsyncWrite + Send>>;

/// What a link runs through, if that is more than a stream: the connecting command.
#[toolyard_core::async_trait]
pub(crate) trait Carrier: Send + Sync {
    /// How it ended and what it printed last, as text to put after a clause.
    async fn last_words(&self) -> String;

    /// Ends it, once its input is closed. It takes a bounded time.
    async fn end(&self);
}

/// The worker's side: greets, and checks the host's greeting.
pub(crate) async fn accept(
    reader: impl AsyncRead + Send + Unpin + 'static,
    writer: impl AsyncWrite + Send + Unpin + 'static,
) -> Result<(Sender, Receiver), Error> {
    let mut lines = Lines::new(Box::pin(reader));
    let mut writer: Writer = Box::pin(writer);
    let greeting = greet(Side::Worker, &mut lines, &mut writer);
    let greeted = tokio::time::timeout(HOST_PATIENCE, greeting).await;
    match greeted.unwrap_or(Err(Unanswered::Silent(HOST_PATIENCE))) {
        Ok(()) => {}
        // A host that leaves before it has spoken has simply left, which `recv` reports.
        Err(Unanswered::Ended) if lines.noise().is_empty() => {}
        Err(Unanswered::Refused(error)) => return Err(error),
        Err(cause) => {
            let noise = lines.noise().quoted("It sent");
            return Err(Error::Connect { message: format!("no host answered: {cause}{noise}") });
        }
    }
    Ok(open(Side::Worker, lines, writer, None))
}

/// Starts `side` of a link whose greetings are over.
pub(crate) fn open(
    side: Side,
    lines: Lines,
    writer: Writer,
    carrier: Option<std::sync::Arc<dyn Carrier>>,
) -> (Sender, Receiver) {
    let sender = Sender::start(writer, side.other().limits(), carrier.clone());
    let receiver = Receiver::new(lines, side.limits(), sender.clone(), carrier);
    (sender, receiver)
}
