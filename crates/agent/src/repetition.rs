use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use toolyard_core::{CallResult, Message, ToolCall};

/// A call that succeeds this slowly is waiting for something, and may rightly be repeated.
const WAITING: Duration = Duration::from_secs(5);

/// Counts the turns in a row that brought nothing new: no new call, and no new result.
#[derive(Debug, Default)]
pub(crate) struct Repetition {
    seen: HashSet<u64>,
    stale_turns: u32,
}

impl Repetition {
    pub(crate) fn record(&mut self, reply: &Message, results: &[CallResult]) -> u32 {
        let mut news = false;
        for (call, result) in reply.calls().zip(results) {
            let mut hasher = DefaultHasher::new();
            // A long result names its file, and a cancelled call its failed sibling, by id.
            let text = reply.calls().fold(result.text(), |text, ToolCall { id, .. }| {
                text.replace(&format!("{id}.txt"), "").replace(&format!("call {id} "), "")
            });
            (&call.name, &call.input, text).hash(&mut hasher);
            result.content.iter().for_each(|block| block.as_media().hash(&mut hasher));
            news |= self.seen.insert(hasher.finish());
            news |= !result.is_error() && result.duration >= WAITING;
        }
        self.stale_turns = if news { 0 } else { self.stale_turns + 1 };
        self.stale_turns
    }
}
