//! Keeps a call's clock still while its server waits for a person.

use std::convert::Infallible;

use tokio::sync::watch;
use toolyard_core::Context;

/// Pauses the clock whenever `is_waiting` holds of `state`, for as long as it is polled.
pub(super) async fn pause_while<T>(
    cx: &Context,
    state: &watch::Sender<T>,
    is_waiting: impl Fn(&T) -> bool,
) -> Infallible {
    let mut states = state.subscribe();
    loop {
        // These cannot fail, because the sender is borrowed.
        let _ = states.wait_for(&is_waiting).await;
        let _paused = cx.pause_clock();
        let _ = states.wait_for(|state| !is_waiting(state)).await;
    }
}
