//! What `toolyard-remote` needs of a session's calls.

use std::sync::atomic::Ordering::Relaxed;

use toolyard_core::Context;
use toolyard_core::support::lock;
use toolyard_disk::Lineage;

use super::Session;
use crate::call::checked::call_of;
use crate::call::state::Call;
use crate::workspace::Traces;

impl Session {
    /// Whether the session's files are in a remote workspace. Its directories, and the paths in its
    /// calls and results, are then that machine's: do not open them on this one.
    pub fn is_remote(&self) -> bool {
        self.inner.far.is_some()
    }

    /// The calls that have led to a running one, and that one.
    #[doc(hidden)] // For `toolyard-remote`.
    pub fn lineage_of(cx: &Context) -> Lineage {
        call_of(cx).map(Call::lineage).unwrap_or_default()
    }

    /// Says that the workspace chooses the calls that this one makes. None of them then reaches a
    /// tool of the host's whose name the worker had taken, and has given up since.
    #[doc(hidden)] // For `toolyard-remote` and workflows.
    pub fn lead_by_workspace(cx: &Context) {
        if let Some(call) = call_of(cx) {
            call.is_led_by_workspace.store(true, Relaxed);
        }
    }

    /// Notes what a call has left in its workspace.
    #[doc(hidden)] // For `toolyard-remote`.
    pub fn note_traces(cx: &Context, traces: Traces) {
        if let Some(call) = call_of(cx) {
            *lock(&call.far_traces) = Some(Box::new(traces));
        }
    }
}
