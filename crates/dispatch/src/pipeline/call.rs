//! One call on its way through the pipeline, and the runtime's side of its `Context`.

use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use futures_util::FutureExt;
use serde_json::Value;
use toolyard_core::host::CallHost;
use toolyard_core::support::lock;
use toolyard_core::{
    AnyTool, Block, CallResult, Cancellation, Conversation, Directories, FailureKind, Forgotten,
    Opinion, Policy, Prepared, Progress, SessionState, ToolCall, ToolError, TurnValues,
    async_trait,
};
use toolyard_permissions::ToolName;

use super::clock::Clock;
use super::review::Review;
use super::{Exit, permit};
use crate::EventKind;
use crate::turn::scheduler::Queued;
use crate::turn::slots::Slots;
use crate::turn::state::{Caller, TurnGuard, TurnOptions, TurnState};

const MAX_NESTING: u32 = 8;

#[derive(Debug)]
pub(crate) struct Call {
    pub(crate) turn: Arc<TurnState>,
    pub(crate) request: ToolCall,
    pub(crate) cancellation: Cancellation,
    pub(crate) is_duplicate: bool,
    /// Files that hold part of its result.
    pub(crate) files: Mutex<Vec<PathBuf>>,
    pub(crate) notices: Mutex<Vec<String>>,
    pub(crate) running: AtomicBool,
    pub(crate) runs_alone: AtomicBool,
    clock: OnceLock<Arc<Clock>>,
    nested_slots: OnceLock<Slots>,
    nested_calls: AtomicU32,
}

impl Call {
    pub(crate) fn new(
        turn: Arc<TurnState>,
        request: ToolCall,
        cancellation: Option<Cancellation>,
    ) -> Arc<Self> {
        Arc::new(Self {
            turn,
            request,
            is_duplicate: cancellation.is_none(),
            cancellation: cancellation.unwrap_or_default(),
            files: Mutex::default(),
            notices: Mutex::default(),
            running: AtomicBool::new(false),
            runs_alone: AtomicBool::new(false),
            clock: OnceLock::new(),
            nested_slots: OnceLock::new(),
            nested_calls: AtomicU32::new(0),
        })
    }

    pub(crate) fn clock(&self) -> &Arc<Clock> {
        let caller = || self.turn.caller.as_ref().map(|caller| caller.clock.clone());
        self.clock.get_or_init(|| Clock::within(caller()))
    }

    pub(crate) fn emit(&self, kind: impl FnOnce() -> EventKind) {
        self.turn.emit(&self.request, kind);
    }

    pub(crate) fn warn(&self, warning: String) {
        self.turn.warn(&self.request, warning);
    }

    pub(crate) fn masked(&self, text: impl Into<String>) -> String {
        self.turn.session.masked(text.into())
    }

    /// Fails if the call must not start any more.
    pub(crate) fn check_wanted(&self) -> Result<(), ToolError> {
        if self.cancellation.is_cancelled() || self.turn.stop().is_some() {
            return Err(self.turn.cut_short("did not run"));
        }
        Ok(())
    }

    /// Runs the stages that lead up to the tool, unless the call is cancelled or they panic.
    pub(super) async fn before_running<T>(
        &self,
        stages: impl Future<Output = Result<T, Exit>>,
    ) -> Result<T, Exit> {
        let passed = match self.cancellation.run(AssertUnwindSafe(stages).catch_unwind()).await {
            Some(Ok(passed)) => passed?,
            Some(Err(panic)) => return Err(crashed("before the tool ran", &*panic).into()),
            None => return Err(self.turn.cut_short("did not run").into()),
        };
        self.check_wanted()?;
        Ok(passed)
    }

    /// Waits until no other prompt of the conversation is showing, with the clock stopped.
    pub(crate) async fn begin_prompt(&self) -> impl Send + use<> {
        let pause = self.clock().pause();
        (pause, self.turn.session.prompting.clone().lock_owned().await)
    }

    fn as_caller(&self) -> Result<Caller, ToolError> {
        let depth = self.turn.caller.as_ref().map_or(0, |caller| caller.depth) + 1;
        if !self.running.load(Relaxed) {
            return Err(ToolError::invalid(
                "A tool can call another only while its own call runs.",
            ));
        }
        if depth > MAX_NESTING {
            let message = format!("Tools may call one another {MAX_NESTING} deep at most.");
            return Err(ToolError::invalid(message));
        }
        let runs_alone = self.runs_alone.load(Relaxed);
        let places = if runs_alone { self.turn.session.runtime.limits.concurrency } else { 1 };
        let slots = self.nested_slots.get_or_init(|| Slots::new(places)).clone();
        Ok(Caller { slots, clock: self.clock().clone(), runs_alone, depth })
    }

    async fn nest(&self, mut request: ToolCall) -> CallResult {
        let number = self.nested_calls.fetch_add(1, Relaxed) + 1;
        request.id = format!("{}.{number}", self.request.id);
        let caller = match self.as_caller() {
            Ok(caller) => caller,
            Err(error) => return failed(&request, error),
        };
        let cancellation = Some(self.cancellation.clone());
        let options = TurnOptions { cancellation, ..self.turn.options.clone() };
        let mut state = TurnState::new(self.turn.session.clone(), options);
        state.caller = Some(caller);
        let turn = TurnGuard::new(state);
        let queue = vec![Queued::new(turn.state(), request.clone())];
        let mut outcome = crate::turn::run_batch(turn, queue).await;

        // The caller got this result, so the model may never see it.
        self.turn.session.state.extensions.forget(&Forgotten::Calls(vec![request.id.clone()]));
        lock(&self.notices).append(&mut outcome.notices);
        self.turn.absorb(outcome.warnings, outcome.stop);
        outcome.results.pop().unwrap_or_else(|| failed(&request, ToolError::cancelled()))
    }
}

/// The result of a call that failed.
pub(crate) fn failed(request: &ToolCall, error: ToolError) -> CallResult {
    let mut result = CallResult::for_call(request);
    result.content = vec![Block::text(error.message())];
    result.failure = Some(error.into_failure());
    result
}

/// A panic as an error. Its message may hold anything, so only the host sees it.
pub(crate) fn crashed(when: &str, panic: &(dyn std::any::Any + Send)) -> ToolError {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
    let message = format!("This call crashed {when}. Try another way, and tell the user.");
    ToolError::new(FailureKind::Failed, message).with_source(text)
}

/// A call with one particular input, as its tool sees the runtime.
#[derive(Debug)]
pub(crate) struct View {
    pub(crate) call: Arc<Call>,
    pub(crate) tool: AnyTool,
    pub(crate) name: ToolName,
    pub(crate) directories: Arc<Directories>,
    /// Set as soon as the tool, which needs a context for that, has normalised it.
    pub(crate) normalized: OnceLock<Value>,
    /// Set once the tool has said what it will touch.
    pub(crate) prepared: OnceLock<Arc<Prepared>>,
    pub(crate) rendered: Option<String>,
    pub(crate) this: std::sync::Weak<Self>,
}

#[async_trait]
impl CallHost for View {
    fn call(&self) -> &ToolCall {
        &self.call.request
    }

    fn session(&self) -> &Arc<SessionState> {
        &self.call.turn.session.state
    }

    fn directories(&self) -> &Directories {
        &self.directories
    }

    fn cancellation(&self) -> &Cancellation {
        &self.call.cancellation
    }

    fn turn_values(&self) -> &TurnValues {
        &self.call.turn.options.values
    }

    fn conversation(&self) -> Option<&Conversation> {
        self.call.turn.options.conversation.as_ref()
    }

    fn policy(&self) -> Arc<dyn Policy> {
        let accesses = self.prepared.get().map_or(&[][..], |prepared| &prepared.accesses);
        self.call.turn.session.permissions().policy(self.name.clone(), accesses)
    }

    fn progress(&self, mut progress: Progress) {
        if self.call.running.load(Relaxed) {
            self.call.emit(|| {
                self.session().secrets.mask(&mut progress.text);
                EventKind::Progress(progress)
            });
        }
    }

    fn stored(&self, file: &Path) {
        lock(&self.call.files).push(file.to_owned());
    }

    async fn call_tool(&self, request: ToolCall) -> CallResult {
        self.call.nest(request).await
    }

    async fn ask_permission(&self, more: &Prepared) -> Result<(), ToolError> {
        let view = self.this.upgrade().ok_or_else(ToolError::cancelled)?;
        let review = Review { view, prepared: Arc::new(more.clone()), opinion: Opinion::none() };
        let asked = self.call.cancellation.run(permit::permit_more(&review)).await;
        asked.unwrap_or_else(|| Err(ToolError::cancelled()))
    }

    async fn begin_prompt(&self) -> Box<dyn Send> {
        Box::new(self.call.begin_prompt().await)
    }
}
