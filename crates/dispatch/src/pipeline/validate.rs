//! Checks a call's input, and finds it the place that it needs.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;
use toolyard_core::host::ParsedCall;
use toolyard_core::{FailureKind, ToolError};
use toolyard_registry::Entry;

use super::Exit;
use super::call::Call;
use super::review::Review;
use crate::Stop;
use crate::turn::slots::Slot;
use crate::turn::state::Hold;

/// A valid, prepared call that has its place.
pub(super) struct Checked {
    pub(super) entry: Entry,
    pub(super) parsed: Box<dyn ParsedCall>,
    pub(super) review: Review,
}

/// The slot that a call holds from its validation until it has its result.
#[derive(Debug, Default)]
pub(super) struct Place(Option<Slot>);

impl Place {
    /// Waits for the call's turn.
    pub(super) async fn enter(&mut self, call: &Call) -> Result<(), Exit> {
        if call.is_duplicate {
            return Err(Exit::Refused(ToolError::invalid(format!(
                "This call did not run, because an earlier one has the same id ({}). Send it again.",
                call.request.id
            ))));
        }
        call.check_wanted()?;
        if call.turn.hold() == Hold::Everything {
            return Err(Exit::HeldBack);
        }
        self.0 = Some(call.turn.slots().enter().await);
        if let Err(limit) = call.turn.session.state.budget.charge_call() {
            call.turn.halt(Stop::Budget(limit));
        }
        Ok(call.check_wanted()?)
    }

    fn is_alone(&self) -> bool {
        self.0.as_ref().is_some_and(Slot::is_alone)
    }

    async fn wait_until_alone(&mut self, call: &Call) -> Result<(), ToolError> {
        // Two calls that each kept one place while waiting for all would wait for ever.
        self.0 = None;
        self.0 = Some(call.turn.slots().enter_alone().await);
        call.check_wanted()
    }
}

/// The schema, then the tool's own check. Whether a call is concurrency-safe is known only once it
/// is prepared; if it is not, it is prepared again when the calls before it have finished.
pub(super) async fn validate(
    call: &Arc<Call>,
    place: &mut Place,
    entry: &Entry,
    input: &Value,
) -> Result<Checked, Exit> {
    let mut checked = prepare(call, entry, entry.check_input(input)?).await;
    if !is_safe(&checked) {
        if call.turn.hold() != Hold::Nothing {
            call.turn.hold_back(Hold::Everything);
            return Err(Exit::HeldBack);
        }
        if !place.is_alone() {
            place.wait_until_alone(call).await?;
            checked = prepare(call, entry, entry.check_input(input)?).await;
        }
    }
    let safe = is_safe(&checked);
    let checked = checked?;
    if !safe && call.turn.caller.as_ref().is_some_and(|caller| !caller.runs_alone) {
        return Err(Exit::Refused(ToolError::invalid(format!(
            "{} must run alone, so a tool that runs beside others cannot call it. Call it directly.",
            entry.tool().name()
        ))));
    }
    if let (true, Some(slot)) = (safe, &mut place.0) {
        slot.share();
    }
    call.runs_alone.store(!safe, Relaxed);
    Ok(checked)
}

fn is_safe(checked: &Result<Checked, ToolError>) -> bool {
    checked.as_ref().is_ok_and(|checked| checked.review.prepared.concurrency_safe)
}

async fn prepare(call: &Arc<Call>, entry: &Entry, input: Value) -> Result<Checked, ToolError> {
    let limit = call.turn.session.runtime.limits.timeout;
    let (review, parsed) = tokio::select! {
        biased;
        reviewed = Review::of(call, entry.tool(), input) => reviewed?,
        () = async { call.clock().elapse(limit).await } => {
            let message = "This call timed out while its input was being checked. Try another way.";
            return Err(ToolError::new(FailureKind::TimedOut, message));
        }
    };
    Ok(Checked { entry: entry.clone(), parsed, review })
}
