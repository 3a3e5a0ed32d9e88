//! Stopping a turn or one of its calls, and telling the model why.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use toolyard_core::support::lock;
use toolyard_core::{Cancellation, FailureKind, SessionState, ToolCall, ToolError};

use crate::stop::Stop;

/// The part of a turn that its session can reach, in order to cancel it.
#[derive(Debug)]
pub(crate) struct Signals {
    session: Arc<SessionState>,
    calls: Mutex<Calls>,
    stop: OnceLock<Stop>,
    /// The call whose failure cancelled the others.
    failed_call: OnceLock<FailedCall>,
    reply_broke_off: AtomicBool,
}

#[derive(Debug, Default)]
struct Calls {
    /// Each call's own signal, by id.
    signals: BTreeMap<String, Cancellation>,
    /// A call that is added from now on is cancelled from its start.
    cancels_new_ones: bool,
}

#[derive(Debug)]
struct FailedCall {
    id: String,
    tool: String,
}

impl Signals {
    pub(crate) fn new(session: Arc<SessionState>) -> Self {
        Self {
            session,
            calls: Mutex::default(),
            stop: OnceLock::new(),
            failed_call: OnceLock::new(),
            reply_broke_off: AtomicBool::new(false),
        }
    }

    /// The signal for a new call, or `None` if an earlier call has its id.
    pub(crate) fn add_call(&self, id: &str) -> Option<Cancellation> {
        let mut calls = lock(&self.calls);
        if calls.signals.contains_key(id) {
            return None;
        }
        let cancellation = self.session.ended.child();
        if calls.cancels_new_ones {
            cancellation.cancel();
        }
        calls.signals.insert(id.to_owned(), cancellation.clone());
        Some(cancellation)
    }

    pub(crate) fn call_ids(&self) -> Vec<String> {
        lock(&self.calls).signals.keys().cloned().collect()
    }

    /// Says whether the turn has such a call.
    pub(crate) fn cancel_call(&self, id: &str) -> bool {
        let calls = lock(&self.calls);
        let Some(call) = calls.signals.get(id) else { return false };
        call.cancel();
        true
    }

    /// Starts no more calls, and lets the running ones finish. Only the first reason is kept.
    pub(crate) fn halt(&self, stop: Stop) {
        self.stop.get_or_init(|| stop);
    }

    pub(crate) fn is_halted(&self) -> bool {
        self.stop.get().is_some()
    }

    /// Starts no more calls, and cancels the running ones.
    pub(crate) fn cancel(&self, stop: Stop) {
        self.halt(stop);
        let mut calls = lock(&self.calls);
        calls.cancels_new_ones = true;
        for call in calls.signals.values() {
            call.cancel();
        }
    }

    /// Cancels the turn because the model's reply, which held its calls, broke off.
    pub(crate) fn break_off(&self) {
        self.reply_broke_off.store(self.stop().is_none(), Relaxed);
        self.cancel(Stop::Cancelled);
    }

    /// Cancels every call but the failed one, whose post-hooks have yet to run.
    pub(crate) fn cancel_siblings_of(&self, failed: &ToolCall) {
        let mut calls = lock(&self.calls);
        calls.cancels_new_ones = true;
        self.failed_call
            .get_or_init(|| FailedCall { id: failed.id.clone(), tool: failed.name.clone() });
        for (id, call) in &calls.signals {
            if *id != failed.id {
                call.cancel();
            }
        }
    }

    /// The id of the call whose failure is the reason that the others were cancelled.
    pub(crate) fn cancelled_by(&self) -> Option<&str> {
        let failed = self.failed_call.get()?;
        self.stop().is_none().then_some(&failed.id)
    }

    /// Why the turn has stopped early, if it has.
    pub(crate) fn stop(&self) -> Option<Stop> {
        match self.stop.get() {
            Some(stop) => Some(stop.clone()),
            None => self.session.ended.is_cancelled().then_some(Stop::Cancelled),
        }
    }

    /// The error for a call that was cut short: `what` happened to it, and why.
    pub(crate) fn cut_short(&self, what: &str) -> ToolError {
        let stop = self.stop();
        let why = match (&stop, self.failed_call.get()) {
            (Some(Stop::Deadline), _) => "the turn ran out of time. Do less at once.".to_owned(),
            (Some(Stop::Budget(limit)), _) => format!("{limit}. Make no more calls."),
            (Some(Stop::Interrupted { reason }), _) => format!("the turn was stopped: {reason}"),
            (None, Some(FailedCall { id, tool })) => format!(
                "{tool} call {id} failed. Deal with that, then call again if you still need to."
            ),
            _ if self.reply_broke_off.load(Relaxed) => {
                "your reply broke off. Check how things stand before you call again.".to_owned()
            }
            _ => "the user cancelled it. Do not repeat it unless they ask.".to_owned(),
        };
        let kind = match stop {
            Some(Stop::Deadline) => FailureKind::TimedOut,
            _ => FailureKind::Cancelled,
        };
        ToolError::new(kind, format!("This call {what}, because {why}"))
    }
}
