//! What hooks in the background have to tell the model.

use std::sync::Mutex;

use toolyard_core::support::lock;
use toolyard_core::{Extension, SessionState};

/// How the note of an `asyncRewake` hook begins.
pub(crate) const OBJECTION: &str = "A hook in the background objects";

/// Notes that must not wake an idle agent, as they would in its inbox. After a `Stop` hook's note
/// the agent would stop again, and get another.
#[derive(Default)]
struct Held(Mutex<Vec<String>>);

impl Extension for Held {}

/// Keeps a note until the agent is at work again.
pub(crate) fn hold(state: &SessionState, note: String) {
    lock(&state.extensions.get_or_default::<Held>().0).push(note);
}

pub(crate) fn take_held(state: &SessionState) -> Vec<String> {
    let Some(held) = state.extensions.get::<Held>() else { return Vec::new() };
    std::mem::take(&mut lock(&held.0))
}

/// A call is under way, so they can follow its result.
pub(crate) fn release_held(state: &SessionState) {
    for note in take_held(state) {
        state.inbox.push(note);
    }
}

/// Takes the objections that came while the model wrote its answer. Nobody may be there to wake it.
pub(crate) fn take_objections(state: &SessionState) -> Vec<String> {
    let mut objections = Vec::new();
    for notice in state.inbox.take() {
        if notice.starts_with(OBJECTION) {
            objections.push(notice);
        } else {
            state.inbox.push(notice);
        }
    }
    objections
}
