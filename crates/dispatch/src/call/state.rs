//! A call's own state, from when it is queued until it has its result.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use toolyard_core::host::Excerpt;
use toolyard_core::support::lock;
use toolyard_core::{Cancellation, ToolCall, ToolError};
use toolyard_disk::Lineage;

use super::exit::skipped;
use super::far::FromHost;
use crate::events::EventKind;
use crate::state::clock::Clock;
use crate::state::session::SessionInner;
use crate::state::side_work::SideWork;
use crate::state::slots::{Door, Slots};
use crate::state::turn::TurnState;
use crate::suspension::LateAnswer;
use crate::workspace::{AfterRun, Traces};

#[derive(Debug)]
pub(crate) struct Call {
    pub(crate) turn: Arc<TurnState>,
    /// The call as it was sent.
    pub(crate) request: ToolCall,
    pub(crate) cancellation: Cancellation,
    /// An earlier call of the turn has the same id.
    pub(crate) is_duplicate: bool,
    /// The answer that it was given while its turn was suspended.
    pub(crate) late_answer: Option<Box<LateAnswer>>,
    pub(crate) files: Mutex<Vec<ResultFile>>,
    /// Text for the model that follows the turn's results.
    pub(crate) notices: Mutex<Vec<String>>,
    /// Text for the model about changes to files, which follows the tool's own in the result.
    pub(crate) remarks: Mutex<Vec<String>>,
    began: OnceLock<u64>,
    /// The tool's own `call` is under way.
    pub(crate) running: AtomicBool,
    pub(crate) runs_alone: AtomicBool,
    /// How many calls the tool has made.
    pub(crate) nested_calls: AtomicU32,
    pub(crate) side_work: SideWork,
    /// Made when the tool first calls another.
    pub(crate) nesting: OnceLock<Nesting>,
    clock: OnceLock<Arc<Clock>>,
    /// Set before it runs in a remote workspace, if there are hooks.
    pub(crate) after_run: OnceLock<AfterRun>,
    /// Set once it has run in a remote workspace.
    pub(crate) far_traces: Mutex<Option<Box<Traces>>>,
    /// A remote workspace chooses the calls that it makes.
    pub(crate) is_led_by_workspace: AtomicBool,
    /// Set in a worker.
    pub(crate) from_host: Option<Box<FromHost>>,
}

/// A file in which the tool has put part of its result.
#[derive(Debug, Clone)]
pub(crate) struct ResultFile {
    pub(crate) path: PathBuf,
    /// The text that stands for the file in the result, if the tool has said.
    pub(crate) excerpt: Option<Excerpt>,
}

/// What the nested calls of one call share.
#[derive(Debug)]
pub(crate) struct Nesting {
    pub(crate) door: Door,
    pub(crate) slots: Slots,
}

impl Call {
    /// Adds a call to a turn. From now on it can be cancelled by its id.
    pub(crate) fn new(turn: &Arc<TurnState>, request: ToolCall) -> Self {
        turn.report_queued(&request);
        if turn.session.far.is_some() && turn.caller.is_none() {
            lock(&turn.upcoming).push_back(request.clone());
        }
        let cancellation = turn.signals.add_call(&request.id);
        Self {
            turn: turn.clone(),
            request,
            is_duplicate: cancellation.is_none(),
            cancellation: cancellation.unwrap_or_default(),
            late_answer: None,
            files: Mutex::default(),
            notices: Mutex::default(),
            remarks: Mutex::default(),
            began: OnceLock::new(),
            running: AtomicBool::new(false),
            runs_alone: AtomicBool::new(false),
            nested_calls: AtomicU32::new(0),
            side_work: SideWork::default(),
            nesting: OnceLock::new(),
            clock: OnceLock::new(),
            after_run: OnceLock::new(),
            far_traces: Mutex::default(),
            is_led_by_workspace: AtomicBool::new(false),
            from_host: None,
        }
    }

    pub(crate) fn session(&self) -> &Arc<SessionInner> {
        &self.turn.session
    }

    pub(crate) fn clock(&self) -> &Arc<Clock> {
        self.clock.get_or_init(|| {
            let callers_clock = self.turn.caller.as_ref().map(|caller| caller.clock.clone());
            Clock::within(callers_clock)
        })
    }

    /// Waits until the call has used up `limit`, and returns how long it was allowed in all. The
    /// clock and the timer are made at the first poll, which a call that never waits is spared.
    pub(crate) async fn out_of_time(&self, limit: Duration) -> Duration {
        Box::pin(self.clock().elapse(limit)).await
    }

    /// The mark among the checkpoints at which the call began. Asking fixes it.
    pub(crate) fn began(&self) -> u64 {
        *self.began.get_or_init(|| self.session().mark())
    }

    pub(crate) fn lineage(&self) -> Lineage {
        if let Some(lineage) = self.from_host.as_ref().and_then(|it| it.lineage.get()) {
            return lineage.clone();
        }
        let leading_here = match &self.turn.caller {
            Some(caller) => &caller.lineage,
            None => &self.session().started_by,
        };
        leading_here.leading_to(&self.request.id, self.began())
    }

    pub(crate) fn emit(&self, kind: impl FnOnce() -> EventKind) {
        self.turn.emit(&self.request, kind);
    }

    /// Tells the person something.
    pub(crate) fn warn(&self, warning: String) {
        self.turn.warn(&self.request, warning);
    }

    /// Tells the model something, after the turn's results.
    pub(crate) fn add_notices(&self, notices: impl IntoIterator<Item = String>) {
        lock(&self.notices).extend(notices);
    }

    pub(crate) fn masked(&self, text: impl Into<String>) -> String {
        self.session().masked(text.into())
    }

    /// Fails if the call must not start any more.
    pub(crate) fn check_wanted(&self) -> Result<(), ToolError> {
        // The session's end reaches the call's own signal.
        if self.cancellation.is_cancelled() || self.turn.signals.is_halted() {
            return Err(self.turn.signals.cut_short("did not run"));
        }
        if !self.running.load(Relaxed)
            && self.turn.options.overtaken.as_ref().is_some_and(Cancellation::is_cancelled)
        {
            return Err(skipped());
        }
        Ok(())
    }

    /// Waits until no other prompt of the conversation is showing. Until the returned value is
    /// dropped, no other can show and the call's clock stands still.
    pub(crate) async fn begin_prompt(&self) -> impl Send + use<> {
        let pause = self.clock().pause();
        let prompting = self.session().prompting.clone().lock_owned().await;
        (pause, prompting)
    }
}
