//! A stream that is open, on which no worker has answered yet.

use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::time::timeout;

use super::command::Running;
use crate::Error;
use crate::link::{self, Carrier, Lines, Reader, Receiver, Sender, Side, Unanswered, Writer};

/// How often it is checked whether the command wants the terminal.
const STEP: Duration = Duration::from_millis(50);
/// How long a person at the terminal gets. Whether they have answered yet cannot be seen.
const PERSONS_PATIENCE: Duration = Duration::from_secs(300);

pub(super) struct Attempt {
    lines: Lines,
    writer: Writer,
    waiter: Waiter,
}

struct Waiter {
    command: Option<Running>,
    patience: Duration,
}

impl Attempt {
    pub(super) fn new(
        reader: Reader,
        writer: Writer,
        command: Option<Running>,
        patience: Duration,
    ) -> Self {
        Self { lines: Lines::new(reader), writer, waiter: Waiter { command, patience } }
    }

    pub(super) async fn greet(&mut self) -> Result<(), Unanswered> {
        self.waiter.answer(link::greet(Side::Host, &mut self.lines, &mut self.writer)).await
    }

    /// Writes `line`, and returns what follows the next `mark`.
    pub(super) async fn ask(&mut self, line: &str, mark: &str) -> Result<String, Unanswered> {
        let write = async {
            self.writer.write_all(line.as_bytes()).await?;
            self.writer.flush().await
        };
        // If the other side does not listen, what it says tells more than the failure to write.
        self.waiter.answer(async { tokio::join!(write, self.lines.after_mark(mark)).1 }).await
    }

    pub(super) async fn write(&mut self, bytes: &[u8]) -> Result<(), Unanswered> {
        self.waiter.answer(async { Ok(self.writer.write_all(bytes).await?) }).await
    }

    pub(super) fn into_link(self) -> (Sender, Receiver) {
        let carrier = self.waiter.command.map(|command| Arc::new(command) as Arc<dyn Carrier>);
        link::open(Side::Host, self.lines, self.writer, carrier)
    }

    /// An error that says `what` went wrong and why, with all that the far side has printed.
    pub(super) async fn explain(&mut self, what: &str, cause: Unanswered) -> Error {
        if let Unanswered::Refused(error) = cause {
            return error;
        }
        let mut message = format!("{what}: {cause}");
        if let Some(command) = &mut self.waiter.command {
            message.push_str(&command.last_words().await);
            command.give_up();
        }
        message.push_str(&self.lines.noise().quoted("Its output was"));
        Error::Connect { message }
    }
}

impl Waiter {
    /// Time is counted in steps, so that a pause of this process is not held against the far side.
    async fn answer<T>(
        &mut self,
        answer: impl Future<Output = Result<T, Unanswered>>,
    ) -> Result<T, Unanswered> {
        let mut answer = std::pin::pin!(answer);
        let mut patience = self.patience;
        let mut waited = Duration::ZERO;
        let answered = loop {
            if let Ok(answered) = timeout(STEP, &mut answer).await {
                break answered;
            }
            if self.command.as_mut().is_some_and(Running::is_asking) {
                patience = patience.max(PERSONS_PATIENCE);
            }
            waited += STEP;
            if waited >= patience {
                break Err(Unanswered::Silent(patience));
            }
        };
        // The far side is speaking, so logging in is over.
        if let Some(command) = &mut self.command {
            command.take_terminal_back();
        }
        answered
    }
}
