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
        let Ok(entry) = session.pool.find(&next.name) else { continue };
        let is_far = far.has_tool(entry.tool());
        // A tool of the host's may change the workspace by another way than the link.
        if !is_far && !entry.tool().hints().read_only {
            return;
        }
        if is_far
            && !far.is_prepared_ahead(&next.id)
            && !entry.tool().changes_input()
            && let Ok(input) = entry.check_input(&next.input)
        {
            far.prepare_ahead(&next.id, entry.tool(), input);
        }
    }
}
