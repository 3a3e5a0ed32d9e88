//! In a remote workspace, has a turn's next calls prepared before their turn comes.
//!
//! Calls are decided in order, so each would otherwise wait for a round trip of its own.

use toolyard_core::support::lock;

use crate::call::state::Call;

/// Call it when `call` is known, or likely, to run beside others.
pub(super) fn prepare_neighbours(call: &Call) {
    let session = call.session();
    let Some(far) = &session.far else { return };
    let mut upcoming = lock(&call.turn.upcoming);
    if let Some(own) = upcoming.iter().position(|other| other.id == call.request.id) {
        upcoming.drain(..=own);
    }
    for next in upcoming.iter().take(session.runtime.limits.concurrency as usize) {
        if !far.is_prepared_ahead(&next.id)
            && let Ok(entry) = session.pool.find(&next.name)
            && far.has_tool(entry.tool())
            && !entry.tool().changes_input()
            && let Ok(input) = entry.check_input(&next.input)
        {
            far.prepare_ahead(&next.id, entry.tool(), input);
        }
    }
}
