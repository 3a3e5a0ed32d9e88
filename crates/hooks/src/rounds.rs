//! Keeps hooks from sending the model back to work for ever.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use toolyard_core::Extension;

const MOST_IN_A_ROW: u32 = 8;

/// How often a session's model has been sent back since the user last wrote.
#[derive(Default)]
pub(crate) struct Rounds {
    by_waiting_hooks: AtomicU32,
    /// A note that comes late wakes an idle agent, which then stops again.
    by_background_hooks: AtomicU32,
}

impl Extension for Rounds {}

impl Rounds {
    pub(crate) fn any(&self) -> bool {
        self.by_waiting_hooks.load(Relaxed) > 0 || self.by_background_hooks.load(Relaxed) > 0
    }

    /// Counts one more, and says whether it is still allowed.
    pub(crate) fn send_back(&self) -> bool {
        self.by_waiting_hooks.fetch_add(1, Relaxed) < MOST_IN_A_ROW
    }

    /// The same for a hook that was not waited for.
    pub(crate) fn wake(&self) -> bool {
        self.by_background_hooks.fetch_add(1, Relaxed) < MOST_IN_A_ROW
    }

    pub(crate) fn note_stop(&self) {
        self.by_waiting_hooks.store(0, Relaxed);
    }

    pub(crate) fn note_prompt(&self) {
        self.note_stop();
        self.by_background_hooks.store(0, Relaxed);
    }
}

/// What the person is told when the limit is reached.
pub(crate) fn overruled(reason: &str) -> String {
    format!(
        "Hooks have sent the model back to work {MOST_IN_A_ROW} times in a row, so it stops now. \
         They still say: {reason}"
    )
}
