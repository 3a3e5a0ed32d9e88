use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use tokio::time::Instant;
use toolyard_core::support::lock;
use toolyard_core::{
    CallResult, Cancellation, Conversation, FailureKind, Forgotten, ToolCall, ToolError, TurnValues,
};

use super::slots::Slots;
use crate::pipeline::call::failed;
use crate::pipeline::clock::Clock;
use crate::session::SessionInner;
use crate::{Cascade, Event, EventKind, EventSink, Stop};

/// What the host gave a turn.
#[derive(Debug, Clone, Default)]
pub(crate) struct TurnOptions {
    pub(crate) cancellation: Option<Cancellation>,
    pub(crate) deadline: Option<Instant>,
    pub(crate) events: Option<EventSink>,
    pub(crate) values: TurnValues,
    pub(crate) conversation: Option<Conversation>,
}

/// The call in whose slot a nested turn runs.
#[derive(Debug)]
pub(crate) struct Caller {
    pub(crate) slots: Slots,
    pub(crate) clock: Arc<Clock>,
    pub(crate) runs_alone: bool,
    pub(crate) depth: u32,
}

/// Which calls a deferred one keeps from starting.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub(crate) enum Hold {
    #[default]
    Nothing,
    Unsafe,
    Everything,
}

/// What the calls of one turn share.
#[derive(Debug)]
pub(crate) struct TurnState {
    pub(crate) session: Arc<SessionInner>,
    pub(crate) options: TurnOptions,
    pub(crate) cascade: Cascade,
    pub(crate) caller: Option<Caller>,
    /// It continues a suspension, so its host answers later rather than through a prompter.
    pub(crate) resumed: bool,
    cancellation: Cancellation,
    stop: OnceLock<Stop>,
    failed_sibling: OnceLock<String>,
    broke_off: AtomicBool,
    abandoned: AtomicBool,
    calls: Mutex<HashMap<String, Cancellation>>,
    /// The calls, without their input, that the event sink has seen queued and not finished.
    announced: Mutex<VecDeque<ToolCall>>,
    hold: Mutex<Hold>,
    warnings: Mutex<Vec<String>>,
}

impl TurnState {
    pub(crate) fn new(session: Arc<SessionInner>, options: TurnOptions) -> Self {
        Self {
            cancellation: session.state.ended.child(),
            session,
            options,
            cascade: Cascade::Off,
            caller: None,
            resumed: false,
            stop: OnceLock::new(),
            failed_sibling: OnceLock::new(),
            broke_off: AtomicBool::new(false),
            abandoned: AtomicBool::new(false),
            calls: Mutex::default(),
            announced: Mutex::default(),
            hold: Mutex::default(),
            warnings: Mutex::default(),
        }
    }

    pub(crate) fn slots(&self) -> &Slots {
        self.caller.as_ref().map_or(&self.session.slots, |caller| &caller.slots)
    }

    /// Only the host's own turns can be handed back to it half done.
    pub(crate) fn can_suspend(&self) -> bool {
        self.caller.is_none() && self.session.parent.is_none()
    }

    /// The signal for a new call, or `None` if its id is taken.
    pub(crate) fn register(&self, call: &ToolCall) -> Option<Cancellation> {
        self.emit(call, || {
            lock(&self.announced).push_back(ToolCall::new(&call.id, &call.name, ()));
            EventKind::Queued
        });
        self.reserve(&call.id)
    }

    pub(crate) fn reserve(&self, id: &str) -> Option<Cancellation> {
        let mut calls = lock(&self.calls);
        if calls.contains_key(id) {
            return None;
        }
        let cancellation = self.cancellation.child();
        if self.failed_sibling.get().is_some() {
            cancellation.cancel();
        }
        calls.insert(id.to_owned(), cancellation.clone());
        Some(cancellation)
    }

    pub(crate) fn cancel_call(&self, id: &str) -> bool {
        lock(&self.calls).get(id).map(Cancellation::cancel).is_some()
    }

    /// Starts no more calls, and lets the running ones finish. The first reason stands.
    pub(crate) fn halt(&self, stop: Stop) {
        let _ = self.stop.set(stop);
    }

    pub(crate) fn cancel(&self, stop: Stop) {
        self.halt(stop);
        self.cancellation.cancel();
    }

    /// Cancels the turn because the reply that held its calls is no good.
    pub(crate) fn break_off(&self) {
        let by_host = self.options.cancellation.as_ref().is_some_and(Cancellation::is_cancelled);
        self.broke_off.store(!by_host && self.stop().is_none(), Relaxed);
        self.cancel(Stop::Cancelled);
    }

    /// Spares the failed call itself, whose post-hooks have yet to run.
    pub(crate) fn cancel_siblings_of(&self, failed: &ToolCall) {
        let calls = lock(&self.calls);
        let _ = self.failed_sibling.set(format!("{} call {}", failed.name, failed.id));
        calls.iter().filter(|(id, _)| **id != failed.id).for_each(|(_, call)| call.cancel());
    }

    /// Whether the host has dropped the turn, so that nobody will read its outcome.
    pub(crate) fn is_abandoned(&self) -> bool {
        self.abandoned.load(Relaxed)
    }

    pub(crate) fn report_finished(&self, call: &ToolCall, result: &CallResult) {
        self.emit(call, || {
            let mut announced = lock(&self.announced);
            let place = announced.iter().position(|it| it.id == call.id && it.name == call.name);
            place.and_then(|place| announced.remove(place));
            EventKind::Finished(Box::new(result.clone()))
        });
    }

    /// Tidies up after results that the model will never see.
    pub(crate) fn write_off(&self) {
        let dropped = std::mem::take(&mut *lock(&self.announced));
        for call in dropped {
            self.report_finished(&call, &failed(&call, ToolError::cancelled()));
        }
        let ids = lock(&self.calls).keys().cloned().collect();
        self.session.state.extensions.forget(&Forgotten::Calls(ids));
    }

    pub(crate) fn stop(&self) -> Option<Stop> {
        let ended = || self.session.state.ended.is_cancelled().then_some(Stop::Cancelled);
        self.stop.get().cloned().or_else(ended)
    }

    /// The error for a call that was cut short: `what` happened to it, and why.
    pub(crate) fn cut_short(&self, what: &str) -> ToolError {
        let (kind, why) = match (self.stop(), self.failed_sibling.get()) {
            (Some(Stop::Deadline), _) => {
                (FailureKind::TimedOut, "the turn ran out of time. Do less at once.".to_owned())
            }
            (Some(Stop::Budget(limit)), _) => {
                (FailureKind::Cancelled, format!("{limit}. Make no more calls."))
            }
            (Some(Stop::Interrupted { reason }), _) => {
                (FailureKind::Cancelled, format!("the turn was stopped: {reason}"))
            }
            (None, Some(sibling)) => (
                FailureKind::Cancelled,
                format!("{sibling} failed. Deal with that, then call again if you still need to."),
            ),
            _ if self.broke_off.load(Relaxed) => (
                FailureKind::Cancelled,
                "your reply broke off. Check how things stand before you call again.".to_owned(),
            ),
            _ => (
                FailureKind::Cancelled,
                "the user cancelled it. Do not repeat it unless they ask.".to_owned(),
            ),
        };
        ToolError::new(kind, format!("This call {what}, because {why}"))
    }

    pub(crate) fn hold(&self) -> Hold {
        *lock(&self.hold)
    }

    pub(crate) fn hold_back(&self, more: Hold) {
        let mut hold = lock(&self.hold);
        *hold = more.max(*hold);
    }

    pub(crate) fn emit(&self, call: &ToolCall, kind: impl FnOnce() -> EventKind) {
        if let Some(sink) = &self.options.events {
            let agent = self.session.state.agent.as_ref().map(|agent| agent.name.clone());
            sink.send(Event {
                call_id: call.id.clone(),
                tool: call.name.clone(),
                agent,
                kind: kind(),
            });
        }
    }

    pub(crate) fn warn(&self, call: &ToolCall, warning: String) {
        let warning = self.session.masked(warning);
        tracing::warn!(call = call.id, "{warning}");
        self.emit(call, || EventKind::Warning { message: warning.clone() });
        lock(&self.warnings).push(warning);
    }

    /// Takes over what a nested turn has to tell the host.
    pub(crate) fn absorb(&self, warnings: Vec<String>, stop: Stop) {
        lock(&self.warnings).extend(warnings);
        if matches!(stop, Stop::Interrupted { .. } | Stop::Budget(_)) {
            self.halt(stop);
        }
    }

    pub(crate) fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.warnings))
    }
}

/// Keeps a turn within its session's reach, and cancels it if it is dropped unfinished.
#[derive(Debug)]
pub(crate) struct TurnGuard {
    state: Arc<TurnState>,
    finished: bool,
}

impl TurnGuard {
    pub(crate) fn new(state: TurnState) -> Self {
        let state = Arc::new(state);
        lock(&state.session.turns).push(Arc::downgrade(&state));
        Self { state, finished: false }
    }

    pub(crate) fn state(&self) -> &Arc<TurnState> {
        &self.state
    }

    pub(crate) fn finished(mut self) {
        self.finished = true;
    }
}

impl Drop for TurnGuard {
    fn drop(&mut self) {
        let own = Arc::as_ptr(&self.state);
        lock(&self.state.session.turns).retain(|turn| turn.as_ptr() != own);
        if !self.finished {
            self.state.abandoned.store(true, Relaxed);
            self.state.cancel(Stop::Cancelled);
        }
    }
}
