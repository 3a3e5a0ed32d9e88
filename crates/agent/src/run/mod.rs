//! The loop itself. Each of its steps returns `Continue` to ask the model again, or `Break` with
//! the reason why the run ends.

mod hooks;
mod input;
mod request;
mod step;

use std::any::Any;
use std::ops::ControlFlow::{Break, Continue};
use std::pin::Pin;

use toolyard_core::{Answer, Cancellation, Message, Refusal, ToolCall, TurnValues, Usage};
use toolyard_dispatch::{EventSink, Suspension};

use crate::repetition::Repetition;
use crate::stops::Stops;
use crate::{Agent, End, Report};

pub(crate) enum Start {
    Message(Message),
    Wake,
    Resume(Suspension, Vec<(String, Answer)>),
}

/// The work of answering one message. Await it to get a [`Report`].
///
/// To stop it early and keep what it has done, use [`cancellation`](Self::cancellation) rather than
/// dropping it.
#[must_use = "a run does nothing until it is awaited"]
pub struct Run<'a> {
    agent: &'a mut Agent,
    start: Start,
    opening: Option<ToolCall>,
    stops: Stops,
    events: Option<EventSink>,
    values: TurnValues,
    repetition: Repetition,
    retries: u32,
    /// The window filled up during the latest reply.
    was_cut_off: bool,
    text: String,
    usage: Usage,
    turns: u32,
    refusal: Option<Refusal>,
    /// What the server said of the latest request, if that was too long.
    refusal_for_length: Option<String>,
}

impl<'a> Run<'a> {
    pub(crate) fn new(agent: &'a mut Agent, start: Start) -> Self {
        let stops = Stops::new(agent, Cancellation::new());
        Self {
            agent,
            start,
            opening: None,
            stops,
            events: None,
            values: TurnValues::default(),
            repetition: Repetition::default(),
            retries: 0,
            was_cut_off: false,
            text: String::new(),
            usage: Usage::default(),
            turns: 0,
            refusal: None,
            refusal_for_length: None,
        }
    }

    /// Ends the run when this is signalled.
    pub fn cancellation(mut self, cancellation: Cancellation) -> Self {
        // A child, so that an interruption does not signal whatever else the host uses this for.
        let own = cancellation.child();
        if self.stops.cancellation.is_cancelled() {
            own.cancel();
        }
        self.stops = Stops::new(self.agent, own);
        self
    }

    /// Sends the tools' events here, in place of the session's sink.
    pub fn events(mut self, sink: EventSink) -> Self {
        self.events = Some(sink);
        self
    }

    /// Attaches a value to each of the run's turns; see [`Turn::value`](toolyard_dispatch::Turn::value).
    pub fn value(mut self, value: impl Any + Send + Sync) -> Self {
        self.values.insert(value);
        self
    }

    /// Replaces all attached values.
    pub fn values(mut self, values: TurnValues) -> Self {
        self.values = values;
        self
    }

    /// Runs a call for the user before the first request. Its result follows their message as a
    /// notice. If it fails, the message is dropped and the run ends.
    #[doc(hidden)] // For a skill that a person runs as `/name`.
    pub fn opening_with(mut self, call: ToolCall) -> Self {
        self.opening = Some(call);
        self
    }

    async fn drive(mut self) -> Report {
        let mut flow = self.begin().await;
        let end = loop {
            match flow {
                Continue(()) => flow = self.step().await,
                Break(End::Answered) => match self.after_answer().await {
                    Continue(()) => flow = Continue(()),
                    Break(end) => break end,
                },
                Break(end) => break end,
            }
        };
        self.agent.session.show_hooks(self.agent.history());
        if !matches!(end, End::Suspended(_)) {
            self.agent.session.end_only_grants();
        }
        if matches!(end, End::ContextFull) && self.refusal_for_length.is_some() {
            self.refusal.get_or_insert_default().explanation = self.refusal_for_length;
        }
        Report { end, text: self.text, usage: self.usage, turns: self.turns, refusal: self.refusal }
    }
}

impl<'a> IntoFuture for Run<'a> {
    type Output = Report;
    type IntoFuture = Pin<Box<dyn Future<Output = Report> + Send + 'a>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.drive())
    }
}

impl std::fmt::Debug for Run<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Run").field("agent", &self.agent).finish_non_exhaustive()
    }
}
