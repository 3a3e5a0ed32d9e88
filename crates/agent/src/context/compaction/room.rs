//! How much room a request has.
//!
//! Every figure here is in estimated tokens. The window is converted to that unit, by how far the
//! estimate is from the server's count, so that it can be compared with the weight of any block.

use super::{lasting, media};
use crate::context::{NextRequest, Occasion};

/// Even a nearly full window must hold a short summary and the start of a result.
const MIN_FREE: u64 = 600;
/// The least that is assumed of a window that is not known.
const ASSUMED_WINDOW: u64 = 32_000;

#[derive(Debug, Clone, Copy)]
pub(super) struct Room {
    pub(super) window: u64,
    /// The whole request.
    pub(super) used: u64,
    /// The part that cannot be freed: the system prompt, the tools and the user's messages.
    pub(super) lasting: u64,
    percent: u64,
}

impl Room {
    /// The room that the request has, or `None` if it has enough.
    pub(super) fn if_short(next: &NextRequest<'_>, percent: u8) -> Option<Self> {
        let weight = next.weight();
        let used = weight.tokens;
        let tokens = next.with.gauge.tokens(used);
        let by_tokens = next.window().map(|window| scaled(used, window, tokens));
        // Text alone can be over the limit on bytes, as it is behind a strict proxy.
        let max_bytes = media::limits(next).bytes;
        let by_bytes = (weight.bytes > max_bytes).then(|| scaled(used, max_bytes, weight.bytes));

        let is_demanded = next.occasion == Occasion::Demand;
        let window = match [by_tokens, by_bytes].into_iter().flatten().min() {
            Some(window) => window,
            None if is_demanded => ASSUMED_WINDOW.max(used * 2),
            None => return None,
        };
        let mut room = Self { window, used, lasting: 0, percent: percent.into() };
        // Most requests end here, before their lasting part is weighed.
        if !is_demanded && used <= room.trigger() {
            return None;
        }
        room.lasting = lasting::weight(next).tokens;
        (is_demanded || used > room.trigger()).then_some(room)
    }

    pub(super) fn measure_again(&mut self, next: &NextRequest<'_>) {
        self.used = next.weight().tokens;
        self.lasting = lasting::weight(next).tokens;
    }

    /// The size at which room is made. If what lasts is near the host's share or over it, the
    /// share gives way, since otherwise every turn would rewrite the history.
    fn trigger(&self) -> u64 {
        let share = scaled(self.window, self.percent, 100);
        let least = (self.lasting * 3 / 2).min(self.lasting.midpoint(self.window));
        share.max(least).min(self.window)
    }

    /// What the conversation's turns may take before room is made again.
    pub(super) fn free(&self) -> u64 {
        self.trigger().saturating_sub(self.lasting).max(MIN_FREE)
    }

    /// The size to get down to, so that the next rewrite is far off.
    pub(super) fn goal(&self) -> u64 {
        self.lasting + self.free() / 2
    }

    /// The most that a request may have afterwards. The rest of the window is for the reply.
    pub(super) fn ceiling(&self) -> u64 {
        self.lasting + scaled(self.window.saturating_sub(self.lasting), 85, 100).max(MIN_FREE)
    }

    pub(super) fn fits(&self) -> bool {
        self.used <= self.window
    }

    pub(super) fn is_crowded_by_what_lasts(&self) -> bool {
        self.lasting > scaled(self.window, 3, 4)
    }

    /// What lasts is so far over the window that no error in the estimate explains it. Anything
    /// nearer is left for the server to judge.
    pub(super) fn is_hopeless(&self) -> bool {
        self.lasting > scaled(self.window, 3, 2)
    }
}

/// `amount * times / over`, which cannot overflow.
fn scaled(amount: u64, times: u64, over: u64) -> u64 {
    let exact = u128::from(amount) * u128::from(times) / u128::from(over.max(1));
    // No window is near this size, and the sums above have room to spare.
    exact.min(u128::from(u32::MAX)) as u64
}
