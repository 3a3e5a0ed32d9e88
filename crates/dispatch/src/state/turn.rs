//! What the calls of one turn share.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use tokio::time::Instant;
use toolyard_core::support::lock;
use toolyard_core::{
    CallResult, Cancellation, Conversation, Forgotten, ToolCall, ToolError, TurnValues,
};

use super::clock::Clock;
use super::session::SessionInner;
use super::signals::Signals;
use super::slots::Slots;
use crate::events::{Event, EventKind, EventSink};
use crate::stop::{Cascade, Stop};

/// What the host gave a turn.
#[derive(Debug, Clone, Default)]
pub(crate) struct TurnOptions {
    pub(crate) cancellation: Option<Cancellation>,
    /// Signalled when the user has written again, so that no further call should start.
    pub(crate) overtaken: Option<Cancellation>,
    pub(crate) deadline: Option<Instant>,
    pub(crate) events: Option<EventSink>,
    pub(crate) values: TurnValues,
    pub(crate) conversation: Option<Conversation>,
}

/// A nested call runs in a turn of its own. This is what that turn knows of the calling tool.
#[derive(Debug)]
pub(crate) struct Caller {
    /// The caller already holds its place in the session, so its nested calls queue here instead.
    pub(crate) slots: Slots,
    pub(crate) clock: Arc<Clock>,
    pub(crate) runs_alone: bool,
    pub(crate) is_led_by_workspace: bool,
    /// 1 if the model called the caller.
    pub(crate) depth: u32,
    pub(crate) lineage: toolyard_disk::Lineage,
}

/// Which of a turn's later calls must wait, because an earlier one is waiting for approval.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub(crate) enum Hold {
    #[default]
    Nothing,
    /// Those that are not concurrency-safe.
    Unsafe,
    Everything,
}

#[derive(Debug)]
pub(crate) struct TurnState {
    pub(crate) session: Arc<SessionInner>,
    pub(crate) options: TurnOptions,
    pub(crate) signals: Arc<Signals>,
    pub(crate) cascade: Cascade,
    pub(crate) caller: Option<Caller>,
    /// It continues a suspension, so its host answers later rather than through a prompter.
    pub(crate) resumed: bool,
    pub(crate) hold: Mutex<Hold>,
    /// In a remote workspace, the calls whose turn has not come, for `pipeline::ahead`.
    pub(crate) upcoming: Mutex<VecDeque<ToolCall>>,
    abandoned: AtomicBool,
    /// The calls, without their input, that the event sink has seen queued and not finished.
    announced: Mutex<VecDeque<ToolCall>>,
    warnings: Mutex<Vec<String>>,
}

impl TurnState {
    pub(crate) fn new(session: Arc<SessionInner>, options: TurnOptions) -> Self {
        Self {
            signals: Arc::new(Signals::new(session.state.clone())),
            session,
            options,
            cascade: Cascade::Off,
            caller: None,
            resumed: false,
            hold: Mutex::default(),
            upcoming: Mutex::default(),
            abandoned: AtomicBool::new(false),
            announced: Mutex::default(),
            warnings: Mutex::default(),
        }
    }

    /// Only the host's own turns can be handed back to it half done.
    pub(crate) fn can_suspend(&self) -> bool {
        self.caller.is_none() && self.session.parent.is_none()
    }

    /// Whether the host has dropped the turn, so that nobody will read its outcome.
    pub(crate) fn is_abandoned(&self) -> bool {
        self.abandoned.load(Relaxed)
    }

    pub(crate) fn report_queued(&self, call: &ToolCall) {
        self.emit(call, || {
            lock(&self.announced).push_back(ToolCall::new(&call.id, &call.name, ()));
            EventKind::Queued
        });
    }

    pub(crate) fn report_finished(&self, call: &ToolCall, result: &CallResult) {
        self.emit(call, || {
            let mut announced = lock(&self.announced);
            let is_this_call = |other: &ToolCall| other.id == call.id && other.name == call.name;
            if let Some(index) = announced.iter().position(is_this_call) {
                announced.remove(index);
            }
            EventKind::Finished(Box::new(result.clone()))
        });
    }

    /// Tidies up when the turn's results will never reach the model: the host hears that each call
    /// has ended, and tools stop assuming that the model has seen them.
    pub(crate) fn discard_results(&self) {
        let unfinished = std::mem::take(&mut *lock(&self.announced));
        for call in unfinished {
            self.report_finished(&call, &self.session.unfinished(&call, ToolError::cancelled()));
        }
        self.session.state.extensions.forget(&Forgotten::Calls(self.signals.call_ids()));
    }

    /// Sends an event. `kind` runs only if somebody is listening.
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
            self.signals.halt(stop);
        }
    }

    pub(crate) fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.warnings))
    }
}

/// Lists a turn among its session's running ones, and cancels it if it is dropped unfinished.
#[derive(Debug)]
pub(crate) struct TurnGuard {
    state: Arc<TurnState>,
    finished: bool,
}

impl TurnGuard {
    pub(crate) fn new(state: TurnState) -> Self {
        lock(&state.session.running_turns).push(state.signals.clone());
        Self { state: Arc::new(state), finished: false }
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
        let signals = &self.state.signals;
        lock(&self.state.session.running_turns).retain(|other| !Arc::ptr_eq(other, signals));
        if !self.finished {
            self.state.abandoned.store(true, Relaxed);
            signals.cancel(Stop::Cancelled);
        }
    }
}
