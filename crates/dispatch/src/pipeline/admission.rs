//! When a call may go on: its order among the turn's calls, and its room to run.
//!
//! A call waits in two queues, which are in [`crate::state::slots`]. The turn's *door* admits one
//! call at a time, and that call keeps it until it has its permission, so decisions are made in call
//! order. The session has a fixed number of *places* for running calls. A call's *slot* is the
//! places that it holds until it has its result: one if it is concurrency-safe, and otherwise all.

use std::sync::atomic::Ordering::Relaxed;

use toolyard_core::ToolError;
use toolyard_core::support::lock;

use crate::call::checked::CheckedCall;
use crate::call::exit::Exit;
use crate::call::state::Call;
use crate::state::slots::{InTheDoor, Slot, Slots};
use crate::state::turn::Hold;
use crate::stop::Stop;

pub(super) struct Admission<'a> {
    call: &'a Call,
    door: Option<InTheDoor>,
    slot: Option<Slot<'a>>,
}

impl<'a> Admission<'a> {
    pub(super) fn new(call: &'a Call, door: Option<InTheDoor>) -> Self {
        Self { call, door, slot: None }
    }

    /// Waits for at least one place, and charges the call to the budget.
    pub(super) async fn enter(&mut self) -> Result<(), Exit> {
        let call = self.call;
        if call.is_duplicate {
            return Err(Exit::Refused(ToolError::invalid(format!(
                "This call did not run, because an earlier one has the same id ({}). Send it again.",
                call.request.id
            ))));
        }
        call.check_wanted()?;
        if self.hold() == Hold::Everything {
            return Err(Exit::HeldBack);
        }
        self.slot = Some(self.slots().enter().await);
        if let Err(limit) = call.session().state.budget.charge_call() {
            call.turn.signals.halt(Stop::Budget(limit));
        }
        Ok(call.check_wanted()?)
    }

    /// Waits until no other call is running, and says whether it had to.
    pub(super) async fn wait_until_alone(&mut self) -> Result<bool, Exit> {
        if self.hold() != Hold::Nothing {
            self.raise_hold(Hold::Everything);
            return Err(Exit::HeldBack);
        }
        if self.slot.as_ref().is_some_and(Slot::is_alone) {
            return Ok(false);
        }
        // Two calls that each kept one place while waiting for all would wait for ever.
        self.slot = None;
        self.slot = Some(self.slots().enter_alone().await);
        self.call.check_wanted()?;
        Ok(true)
    }

    /// Keeps as much room as the prepared call needs.
    pub(super) fn settle(&mut self, checked: &CheckedCall) -> Result<(), ToolError> {
        let is_safe = checked.prepared.concurrency_safe;
        if is_safe {
            if let Some(slot) = &mut self.slot {
                slot.share();
            }
        } else if let Some(caller) = &self.call.turn.caller
            && !caller.runs_alone
        {
            return Err(ToolError::invalid(format!(
                "{} must run alone, so a tool that runs beside others cannot call it. Call it directly.",
                checked.tool().name()
            )));
        }
        self.call.runs_alone.store(!is_safe, Relaxed);
        Ok(())
    }

    /// When a call waits for approval, the later calls of its turn wait too. The one exception: if
    /// it is concurrency-safe, the concurrency-safe calls right after it still run.
    pub(super) fn hold_back_later_calls(&self) {
        if self.call.runs_alone.load(Relaxed) {
            self.raise_hold(Hold::Everything);
        } else {
            self.raise_hold(Hold::Unsafe);
        }
    }

    pub(super) fn let_next_call_in(&mut self) {
        self.door = None;
    }

    fn slots(&self) -> &'a Slots {
        match &self.call.turn.caller {
            Some(caller) => &caller.slots,
            None => &self.call.session().slots,
        }
    }

    fn hold(&self) -> Hold {
        *lock(&self.call.turn.hold)
    }

    fn raise_hold(&self, at_least: Hold) {
        let mut hold = lock(&self.call.turn.hold);
        *hold = at_least.max(*hold);
    }
}
