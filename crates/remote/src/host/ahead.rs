//! Calls that were sent to be prepared before their turn.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;
use toolyard_core::support::lock;

use super::ticket::Preparing;

/// After a longer wait, such as for a person, the files may no longer be as they were found.
const MAX_AGE: Duration = Duration::from_secs(3);

/// By the call's id.
#[derive(Default)]
pub(super) struct Ahead(Mutex<HashMap<String, Early>>);

struct Early {
    tool: String,
    input: Value,
    sent: Instant,
    /// The conversation's [count](super::conversation::Conversation::changes) at that time.
    changes: u64,
    preparing: Preparing,
}

impl Early {
    fn is_fresh(&self, changes: u64) -> bool {
        self.changes == changes && self.sent.elapsed() < MAX_AGE
    }
}

impl Ahead {
    pub(super) fn has(&self, call_id: &str, changes: u64) -> bool {
        lock(&self.0).get(call_id).is_some_and(|early| early.is_fresh(changes))
    }

    pub(super) fn add(
        &self,
        call_id: &str,
        tool: &str,
        input: Value,
        changes: u64,
        preparing: Preparing,
    ) {
        let mut all = lock(&self.0);
        all.retain(|_, early| early.is_fresh(changes));
        let early =
            Early { tool: tool.to_owned(), input, sent: Instant::now(), changes, preparing };
        all.insert(call_id.to_owned(), early);
    }

    /// The request for exactly this call, if nothing may have changed since it was sent.
    pub(super) fn take(
        &self,
        call_id: &str,
        tool: &str,
        input: &Value,
        changes: u64,
    ) -> Option<Preparing> {
        let early = lock(&self.0).remove(call_id)?;
        let is_same = early.tool == tool && early.input == *input;
        (is_same && early.is_fresh(changes)).then_some(early.preparing)
    }

    pub(super) fn clear(&self) {
        lock(&self.0).clear();
    }
}
