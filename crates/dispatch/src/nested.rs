//! A running tool's way back into the pipeline: to call another tool, or to ask for more.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::stream;
use tokio::sync::oneshot;
use toolyard_core::{CallResult, Forgotten, ToolCall, ToolError, async_trait};
use tracing::Instrument;

use crate::call::checked::{CheckedCall, Reentry};
use crate::call::state::{Call, Nesting};
use crate::pipeline::permission;
use crate::scheduler::{self, Queued};
use crate::state::slots::{Door, InTheDoor, Slots};
use crate::state::touched::TouchedPaths;
use crate::state::turn::{Caller, TurnGuard, TurnOptions, TurnState};

const MAX_DEPTH: u32 = 8;

pub(crate) struct Nested;

#[async_trait]
impl Reentry for Nested {
    /// The call is polled beside its caller, and not by this future. It holds up the caller's later
    /// calls, so it must get on even while the caller is awaiting only one of those.
    async fn run_nested(&self, caller: &Arc<Call>, mut request: ToolCall) -> CallResult {
        let number = caller.nested_calls.fetch_add(1, Relaxed) + 1;
        request.id = format!("{}.{number}", caller.request.id);
        if let Err(error) = check_may_nest(caller) {
            return caller.session().unfinished(&request, error);
        }
        let at_the_door = nesting_of(caller).door.queue_up();
        let running = run_in_own_turn(caller.clone(), request.clone(), at_the_door);
        let (mut answer, answered) = oneshot::channel();
        let until_answered_or_dropped = async move {
            tokio::select! {
                biased;
                () = answer.closed() => {}
                result = running => {
                    // This fails only if the caller has just stopped waiting.
                    let _ = answer.send(result);
                }
            }
        };
        caller.side_work.add(Box::pin(until_answered_or_dropped.in_current_span()));
        match answered.await {
            Ok(Some(result)) => result,
            _ => caller.session().unfinished(&request, ToolError::cancelled()),
        }
    }

    async fn permit_more(&self, more: &CheckedCall) -> Result<(), ToolError> {
        permission::permit_more(more).await?;
        TouchedPaths::record(&more.call().session().state, &more.prepared.accesses);
        Ok(())
    }
}

/// Each nested call is a turn of its own. Those of one caller share a door and slots, so they are
/// scheduled like the calls of one turn.
async fn run_in_own_turn(
    caller: Arc<Call>,
    request: ToolCall,
    at_the_door: impl Future<Output = InTheDoor>,
) -> Option<CallResult> {
    let in_the_door = at_the_door.await;
    let id = request.id.clone();
    let turn = TurnGuard::new(nested_turn(&caller));
    let calls = pin!(stream::iter([(Queued::new(turn.state(), request), Some(in_the_door))]));
    let mut outcome = scheduler::run(turn.state(), calls, Vec::new(), &Nested).await;
    turn.finished();

    // The result goes to the caller, so the model may never see it.
    caller.session().state.extensions.forget(&Forgotten::Calls(vec![id]));
    caller.add_notices(outcome.notices);
    caller.turn.absorb(outcome.warnings, outcome.stop);
    outcome.results.pop()
}

/// 1 for the nested calls of a call that the model made.
fn depth_beneath(caller: &Call) -> u32 {
    match &caller.turn.caller {
        Some(its_caller) => its_caller.depth + 1,
        None => 1,
    }
}

fn check_may_nest(caller: &Call) -> Result<(), ToolError> {
    if !caller.running.load(Relaxed) {
        return Err(ToolError::invalid("A tool can call another only while its own call runs."));
    }
    if depth_beneath(caller) > MAX_DEPTH {
        let message = format!("Tools may call one another {MAX_DEPTH} deep at most.");
        return Err(ToolError::invalid(message));
    }
    Ok(())
}

fn nesting_of(caller: &Call) -> &Nesting {
    caller.nesting.get_or_init(|| {
        // The nested calls get as many places as their caller holds.
        let all_places = caller.session().runtime.limits.concurrency;
        let places = if caller.runs_alone.load(Relaxed) { all_places } else { 1 };
        Nesting { door: Door::default(), slots: Slots::new(places) }
    })
}

fn nested_turn(caller: &Call) -> TurnState {
    let cancellation = Some(caller.cancellation.clone());
    // The caller has started, so its own calls are not skipped for a new message.
    let options = TurnOptions { cancellation, overtaken: None, ..caller.turn.options.clone() };
    let mut turn = TurnState::new(caller.session().clone(), options);
    turn.caller = Some(Caller {
        slots: nesting_of(caller).slots.clone(),
        clock: caller.clock().clone(),
        runs_alone: caller.runs_alone.load(Relaxed),
        is_led_by_workspace: caller.is_led_by_workspace.load(Relaxed),
        depth: depth_beneath(caller),
        lineage: caller.lineage(),
    });
    turn
}
