use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use toolyard_core::{CallResult, Message, ToolCall};

/// A call that succeeds this slowly is waiting for something, and may rightly be repeated.
const WAITING: Duration = Duration::from_secs(5);

/// Counts the turns in a row that brought nothing new: no new call, and no new result.
#[derive(Debug, Default)]
pub(crate) struct Repetition {
    /// Each call with its result, and how often room had been made when it was last seen.
    seen: HashMap<u64, u32>,
    times_room_was_made: u32,
    /// The calls that have been repeated to get a result back, since the last that was really new.
    forgiven: HashSet<u64>,
    stale_turns: u32,
}

impl Repetition {
    /// Notes a turn, and returns how many in a row have now brought nothing new.
    pub(crate) fn record(&mut self, reply: &Message, results: &[CallResult]) -> u32 {
        let mut has_news = false;
        for (call, result) in reply.calls().zip(results) {
            has_news |= self.is_news(fingerprint(call, result));
            has_news |= !result.is_error() && result.duration >= WAITING;
        }
        self.stale_turns = if has_news { 0 } else { self.stale_turns + 1 };
        self.stale_turns
    }

    pub(crate) fn note_room_made(&mut self) {
        self.times_room_was_made += 1;
    }

    /// The model may rightly repeat a call whose result has left its context. That is forgiven only
    /// once, or a model whose every repeat fills the window would never be stopped.
    fn is_news(&mut self, fingerprint: u64) -> bool {
        match self.seen.insert(fingerprint, self.times_room_was_made) {
            Some(then) => then < self.times_room_was_made && self.forgiven.insert(fingerprint),
            None => {
                self.forgiven.clear();
                true
            }
        }
    }
}

/// A hash of a call and its result. It leaves out whatever comes from a call's id, which differs
/// each time even when nothing else does.
fn fingerprint(call: &ToolCall, result: &CallResult) -> u64 {
    let mut hasher = DefaultHasher::new();
    call.name.hash(&mut hasher);
    call.input.hash(&mut hasher);
    if result.cancelled_by.is_some() {
        return hasher.finish();
    }
    let mut text = result.text();
    for file in &result.files {
        text = text.replace(&*file.to_string_lossy(), "");
    }
    text.hash(&mut hasher);
    for block in &result.content {
        block.as_media().hash(&mut hasher);
    }
    hasher.finish()
}
