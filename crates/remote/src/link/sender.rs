//! Writing messages and heartbeats, and ending the link.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use serde::Serialize;
use tokio::io::AsyncWriteExt;
use tokio::runtime::Handle;
use tokio::sync::{Notify, SetOnce};
use tokio::time::{Instant, MissedTickBehavior, timeout};

use super::limits::Limits;
use super::{Carrier, Lost, Reader, SendError, Writer};

const HEARTBEAT: Duration = Duration::from_secs(2);
/// Short messages are joined up to this length while they wait, and then cost one write.
const BATCH: usize = 64 << 10;
/// How long what is queued gets when the link is finished.
const FINISH_PATIENCE: Duration = Duration::from_secs(10);
/// How long each last step gets on a link that is lost.
const MOMENT: Duration = Duration::from_millis(500);

/// The writing end of a link.
#[derive(Clone)]
pub(crate) struct Sender(Arc<Shared>);

struct Shared {
    limits: Limits,
    runtime: Handle,
    outgoing: Mutex<Outgoing>,
    /// Tells the pump that `outgoing` has work for it.
    work: Notify,
    /// Set when nothing more may be sent.
    ending: SetOnce<()>,
    /// Set when nothing more will be received either.
    lost: SetOnce<Lost>,
    /// Set when the stream and the connecting command have ended.
    done: SetOnce<()>,
}

struct Outgoing {
    writer: Option<Writer>,
    queue: VecDeque<Vec<u8>>,
    /// How much of the first in the queue has been written.
    written: usize,
    /// How many bytes are still to be written.
    queued: usize,
    /// Only the pump may poll the writer now, or its waker would be replaced.
    is_pumping: bool,
    failure: Option<io::Error>,
}

impl Sender {
    pub(super) fn start(writer: Writer, limits: Limits, carrier: Option<Arc<dyn Carrier>>) -> Self {
        let outgoing = Outgoing {
            writer: Some(writer),
            queue: VecDeque::new(),
            written: 0,
            queued: 0,
            is_pumping: false,
            failure: None,
        };
        let sender = Self(Arc::new(Shared {
            limits,
            runtime: Handle::current(),
            outgoing: Mutex::new(outgoing),
            work: Notify::new(),
            ending: SetOnce::new(),
            lost: SetOnce::new(),
            done: SetOnce::new(),
        }));
        tokio::spawn(Pump(sender.clone()).run(carrier));
        sender
    }

    /// Writes `message` or queues it. It never waits, and messages keep their order.
    pub(crate) fn send(&self, message: &impl Serialize) -> Result<(), SendError> {
        if self.is_closed() {
            return Err(SendError::Closed);
        }
        self.send_line(self.0.limits.encode(message)?)
    }

    fn send_line(&self, line: Vec<u8>) -> Result<(), SendError> {
        let mut outgoing = self.outgoing();
        if outgoing.writer.is_none() {
            return Err(SendError::Closed);
        }
        if outgoing.queued + line.len() > self.0.limits.queued {
            drop(outgoing);
            self.close("the other side does not read what it is sent");
            return Err(SendError::Closed);
        }
        outgoing.push(line);
        if !outgoing.is_pumping {
            // Some writers need their runtime, and the caller may be on any thread.
            let _runtime = Handle::try_current().is_err().then(|| self.0.runtime.enter());
            match outgoing.poll_write(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(Ok(())) => return Ok(()),
                Poll::Ready(Err(error)) => outgoing.failure = Some(error),
                Poll::Pending => {}
            }
            outgoing.is_pumping = true;
            self.0.work.notify_one();
        }
        Ok(())
    }

    /// Ends the link. `recv` then fails with `why`.
    pub(crate) fn close(&self, why: &str) {
        self.lose(Lost::because(why));
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.0.ending.initialized()
    }

    /// Writes what is queued, ends the stream, and waits for a connecting command to exit. It takes
    /// a bounded time, during which `recv` still works.
    pub(crate) async fn finish(&self) {
        let _ = self.0.ending.set(());
        self.0.done.wait().await;
    }

    /// Ends the link, and returns the first reason that was given.
    pub(super) fn lose(&self, lost: Lost) -> Lost {
        let _ = self.0.lost.set(lost.clone());
        let _ = self.0.ending.set(());
        self.why_lost().unwrap_or(lost)
    }

    pub(super) fn why_lost(&self) -> Option<Lost> {
        self.0.lost.get().cloned()
    }

    pub(super) async fn lost(&self) -> Lost {
        self.0.lost.wait().await.clone()
    }

    /// Keeps reading while the link ends, so that the other side is neither blocked by a full pipe
    /// nor killed by a broken one while it tidies up.
    pub(super) fn discard_until_done(&self, mut reader: Reader) {
        let shared = Arc::clone(&self.0);
        self.0.runtime.spawn(async move {
            let mut nowhere = tokio::io::sink();
            tokio::select! {
                _ = shared.done.wait() => {}
                _ = tokio::io::copy(&mut reader, &mut nowhere) => {}
            }
        });
    }

    fn outgoing(&self) -> MutexGuard<'_, Outgoing> {
        self.0.outgoing.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Outgoing {
    fn push(&mut self, line: Vec<u8>) {
        self.queued += line.len();
        match self.queue.back_mut() {
            Some(last) if last.len() + line.len() <= BATCH => last.extend_from_slice(&line),
            _ => self.queue.push_back(line),
        }
    }

    /// Writes and flushes all that is queued.
    fn poll_write(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if let Some(error) = self.failure.take() {
            return Poll::Ready(Err(error));
        }
        let Some(writer) = &mut self.writer else { return Poll::Ready(Ok(())) };
        while let Some(first) = self.queue.front() {
            let count = ready!(writer.as_mut().poll_write(cx, &first[self.written..]))?;
            if count == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
            self.written += count;
            self.queued -= count;
            if self.written == first.len() {
                self.queue.pop_front();
                self.written = 0;
            }
        }
        ready!(writer.as_mut().poll_flush(cx))?;
        self.is_pumping = false;
        Poll::Ready(Ok(()))
    }

    fn take_writer(&mut self) -> Option<Writer> {
        self.queue.clear();
        self.queued = 0;
        self.writer.take()
    }
}

/// The task that writes what had to wait, sends heartbeats, and ends the link.
struct Pump(Sender);

impl Pump {
    async fn run(self, carrier: Option<Arc<dyn Carrier>>) {
        let sender = &self.0;
        let failure = tokio::select! {
            failure = self.keep_writing() => Some(failure),
            _ = sender.0.ending.wait() => None,
        };
        if let Some(failure) = failure {
            let _ = sender.0.ending.set(());
            // The other side's last messages may still be unread.
            let _ = timeout(MOMENT, sender.lost()).await;
            sender.lose(failure.into());
        } else {
            self.write_the_rest().await;
        }
        let writer = sender.outgoing().take_writer();
        if let Some(mut writer) = writer {
            let _ = timeout(MOMENT, writer.shutdown()).await;
        }
        if let Some(carrier) = carrier {
            carrier.end().await;
        }
    }

    async fn keep_writing(&self) -> io::Error {
        let mut beats = tokio::time::interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                () = self.0.0.work.notified() => {
                    if let Err(error) = self.write_queue().await {
                        return error;
                    }
                }
                _ = beats.tick() => {
                    let _ = self.0.send_line(vec![b'\n']);
                }
            }
        }
    }

    async fn write_the_rest(&self) {
        let given_up = async {
            self.0.lost().await;
            tokio::time::sleep(MOMENT).await;
        };
        tokio::select! {
            _ = timeout(FINISH_PATIENCE, self.write_queue()) => {}
            () = given_up => {}
        }
    }

    async fn write_queue(&self) -> io::Result<()> {
        poll_fn(|cx| self.0.outgoing().poll_write(cx)).await
    }
}

/// This also runs if the runtime shuts down first, so that nobody waits for a pump that is gone.
impl Drop for Pump {
    fn drop(&mut self) {
        let writer = self.0.outgoing().take_writer();
        drop(writer);
        self.0.lose(Lost::ended("the link was closed"));
        let _ = self.0.0.done.set(());
    }
}
