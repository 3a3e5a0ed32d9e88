//! What a host can watch while calls run.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll};

use tokio::sync::mpsc;
use toolyard_core::{CallResult, Progress, Verdict};

/// How much progress may wait for a reader before more is dropped.
const MAX_WAITING_PROGRESS: usize = 256;

/// Something that happened to a call.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Event {
    /// The call's id. A nested call's is its caller's, a dot and a number.
    pub call_id: String,
    /// The tool's name, as the model gave it.
    pub tool: String,
    /// The sub-agent that made the call.
    pub agent: Option<String>,
    /// What happened.
    pub kind: EventKind,
}

/// What happened to a call. Each call is `Queued` first and `Finished` last.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum EventKind {
    /// The turn has the call.
    Queued,
    /// Permission was decided. An `Ask` that is answered is followed by a second decision.
    #[non_exhaustive]
    Decided {
        /// The decision.
        verdict: Verdict,
        /// Why.
        reason: String,
    },
    /// The tool is running.
    #[non_exhaustive]
    Started {
        /// The call as plain text.
        rendered: String,
    },
    /// News from the tool. A slow reader misses some of these, and nothing else.
    Progress(Progress),
    /// A message for the person, such as a hook's failure.
    #[non_exhaustive]
    Warning {
        /// The text.
        message: String,
    },
    /// The call has its result, which includes its duration.
    Finished(Box<CallResult>),
}

/// Makes a channel for [`Event`]s: the sink goes to a session or a turn, and the host reads the rest.
pub fn event_channel() -> (EventSink, Events) {
    let (sender, receiver) = mpsc::unbounded_channel();
    let waiting_progress = Arc::new(AtomicUsize::new(0));
    let sink = EventSink { sender, waiting_progress: waiting_progress.clone(), also: None };
    (sink, Events { receiver, waiting_progress })
}

/// The sending end of an [`event_channel`]. It never makes a call wait.
#[derive(Debug, Clone)]
pub struct EventSink {
    sender: mpsc::UnboundedSender<Event>,
    waiting_progress: Arc<AtomicUsize>,
    also: Option<Arc<EventSink>>,
}

impl EventSink {
    /// A sink that gives `other` a copy of each event.
    pub(crate) fn and(self, other: Option<Self>) -> Self {
        Self { also: other.map(Arc::new), ..self }
    }

    pub(crate) fn send(&self, event: Event) {
        if let Some(also) = &self.also {
            also.send(event.clone());
        }
        if matches!(event.kind, EventKind::Progress(_)) {
            let take_room = |waiting| (waiting < MAX_WAITING_PROGRESS).then_some(waiting + 1);
            if self.waiting_progress.fetch_update(Relaxed, Relaxed, take_room).is_err() {
                return;
            }
        }
        // A host that has stopped reading does not stop the turn.
        let _ = self.sender.send(event);
    }
}

/// The reading end of an [`event_channel`]. It is also a `Stream`.
#[derive(Debug)]
pub struct Events {
    receiver: mpsc::UnboundedReceiver<Event>,
    waiting_progress: Arc<AtomicUsize>,
}

impl Events {
    /// The next event; `None` once every sink has been dropped.
    pub async fn recv(&mut self) -> Option<Event> {
        let event = self.receiver.recv().await;
        self.taken(event)
    }

    /// The next event, if one is waiting.
    pub fn try_recv(&mut self) -> Option<Event> {
        let event = self.receiver.try_recv().ok();
        self.taken(event)
    }

    fn taken(&self, event: Option<Event>) -> Option<Event> {
        if let Some(Event { kind: EventKind::Progress(_), .. }) = event {
            self.waiting_progress.fetch_sub(1, Relaxed);
        }
        event
    }
}

impl futures_core::Stream for Events {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Event>> {
        self.receiver.poll_recv(cx).map(|event| self.taken(event))
    }
}
