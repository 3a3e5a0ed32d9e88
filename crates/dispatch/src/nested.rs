//! A running tool's way back into the pipeline: to call another tool, or to ask for more.

use std::sync::atomic::Ordering::Relaxed;

use futures_util::stream;
use toolyard_core::{CallResult, Forgotten, ToolCall, ToolError, async_trait};

use crate::call::checked::{CheckedCall, Reentry};
use crate::call::state::{Call, Nesting};
use crate::outcome::failed;
use crate::pipeline::permission;
use crate::scheduler::{self, Queued};
use crate::state::slots::{Door, Slots};
use crate::state::turn::{Caller, TurnGuard, TurnOptions, TurnState};

const MAX_DEPTH: u32 = 8;

pub(crate) struct Nested;

#[async_trait]
impl Reentry for Nested {
    /// Each nested call is a turn of its own. Those of one caller share a door and slots, so they
    /// are scheduled like the calls of one turn.
    async fn run_nested(&self, caller: &Call, mut request: ToolCall) -> CallResult {
        let number = caller.nested_calls.fetch_add(1, Relaxed) + 1;
        request.id = format!("{}.{number}", caller.request.id);
        if let Err(error) = check_may_nest(caller) {
            return failed(&request, error);
        }
        let nesting = caller.nesting.get_or_init(|| new_nesting(caller));

        // This must be the first wait. During any earlier one, a later call could get ahead.
        let in_the_door = nesting.door.clone().step_in().await;
        let turn = TurnGuard::new(nested_turn(caller, nesting));
        let call = Queued::new(turn.state(), request.clone());
        let calls = stream::iter([(call, in_the_door)]);
        let mut outcome = scheduler::run(turn.state().clone(), calls, Vec::new(), &Self).await;
        turn.finished();

        // The result goes to the caller, so the model may never see it.
        caller.session().state.extensions.forget(&Forgotten::Calls(vec![request.id.clone()]));
        caller.add_notices(outcome.notices);
        caller.turn.absorb(outcome.warnings, outcome.stop);
        outcome.results.pop().unwrap_or_else(|| failed(&request, ToolError::cancelled()))
    }

    async fn permit_more(&self, more: &CheckedCall) -> Result<(), ToolError> {
        permission::permit_more(more).await
    }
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

/// The nested calls get as many places as their caller holds.
fn new_nesting(caller: &Call) -> Nesting {
    let all_places = caller.session().runtime.limits.concurrency;
    let places = if caller.runs_alone.load(Relaxed) { all_places } else { 1 };
    Nesting { door: Door::default(), slots: Slots::new(places) }
}

fn nested_turn(caller: &Call, nesting: &Nesting) -> TurnState {
    let cancellation = Some(caller.cancellation.clone());
    let options = TurnOptions { cancellation, ..caller.turn.options.clone() };
    let mut turn = TurnState::new(caller.session().clone(), options);
    turn.caller = Some(Caller {
        slots: nesting.slots.clone(),
        clock: caller.clock().clone(),
        runs_alone: caller.runs_alone.load(Relaxed),
        depth: depth_beneath(caller),
    });
    turn
}
