//! What a conversation's replies and refusals have taught about its size and its model's limits.

use super::weight::Weight;

/// The first overflow shows that the request is at least this much over the window.
const FIRST_EXCESS: f64 = 1.1;
/// Each further one in a row shows that too little was freed, and asks for this much more.
const FURTHER_EXCESS: f64 = 1.5;

/// A guess that is below the model's claim may come from a passing fault, or a bad estimate. It is
/// dropped after this many requests, and after four times as many for each guess before it.
const FIRST_GUESS_LASTS: u32 = 10;

#[derive(Default)]
pub(super) struct Gauge {
    /// The estimate for the request that went out last.
    sent: Weight,
    counted: Option<Counted>,
    /// The most tokens that the server has taken in one request.
    largest_accepted: u64,
    learned_window: Option<u64>,
    /// For a window that was only guessed: how many requests have been accepted since, and how many
    /// guesses there have been.
    accepted_since_guess: Option<u32>,
    guesses: u32,
    learned_max_bytes: Option<u64>,
    /// Set when the server has proved the count too low. Sizes are multiplied by it until the
    /// server counts again.
    correction: Option<f64>,
    /// The latest request did not fit, and no room has been made since.
    overflow: Option<Overflow>,
    overflows_in_a_row: i32,
}

/// The server's count of a request, beside our estimate for the same one.
#[derive(Clone, Copy)]
struct Counted {
    tokens: u64,
    estimate: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Overflow {
    Tokens,
    Bytes,
}

impl Gauge {
    /// The tokens of a request: the server's last count, plus an estimate of what is new.
    pub(super) fn tokens(&self, estimate: u64) -> u64 {
        let mut tokens = estimate as f64;
        if let Some(counted) = self.counted {
            let ratio = counted.tokens as f64 / counted.estimate.max(1) as f64;
            tokens = match estimate.checked_sub(counted.estimate) {
                // If this conversation's text has been denser than we estimate, so is the new text.
                Some(new) => counted.tokens as f64 + new as f64 * ratio.clamp(1.0, 2.0),
                None => tokens * ratio,
            };
        }
        (tokens * self.correction.unwrap_or(1.0)) as u64
    }

    /// The smaller of the window that the model claims and the one that it has shown, but never
    /// less than it has been seen to take.
    pub(super) fn window(&self, claimed: Option<u64>) -> Option<u64> {
        let lasts =
            FIRST_GUESS_LASTS.saturating_mul(4u32.saturating_pow(self.guesses.saturating_sub(1)));
        let has_lapsed =
            claimed.is_some() && self.accepted_since_guess.is_some_and(|count| count >= lasts);
        let learned = self.learned_window.filter(|_| !has_lapsed);
        let window = [claimed, learned].into_iter().flatten().min()?;
        Some(window.max(self.largest_accepted))
    }

    pub(super) fn learned_max_bytes(&self) -> Option<u64> {
        self.learned_max_bytes
    }

    pub(super) fn note_sent(&mut self, weight: Weight) {
        self.sent = weight;
    }

    /// `input_tokens` is 0 if the server does not count.
    pub(super) fn note_accepted(&mut self, input_tokens: u64) {
        if input_tokens > 0 {
            self.counted = Some(Counted { tokens: input_tokens, estimate: self.sent.tokens });
            self.correction = None;
        }
        self.largest_accepted = self.largest_accepted.max(input_tokens);
        if let Some(count) = &mut self.accepted_since_guess {
            *count = count.saturating_add(1);
        }
    }

    pub(super) fn note_whole_reply(&mut self) {
        self.overflows_in_a_row = 0;
    }

    /// If the server does not name its window, that lies between what it took and what it refused.
    pub(super) fn note_too_many_tokens(&mut self, named_window: Option<u64>) {
        if let Some(window) = named_window.filter(|window| *window > 0) {
            self.learned_window = Some(window);
            self.largest_accepted = self.largest_accepted.min(window);
            self.accepted_since_guess = None;
        } else {
            self.learned_window = Some(self.tokens(self.sent.tokens) / 10 * 9);
            self.accepted_since_guess = Some(0);
            self.guesses += u32::from(self.overflows_in_a_row == 0);
        }
        self.overflow = Some(Overflow::Tokens);
        self.overflows_in_a_row += 1;
    }

    pub(super) fn note_too_many_bytes(&mut self) {
        self.learned_max_bytes = Some(self.sent.bytes / 4 * 3);
        self.overflow = Some(Overflow::Bytes);
        self.overflows_in_a_row += 1;
    }

    pub(super) fn overflows_in_a_row(&self) -> i32 {
        self.overflows_in_a_row
    }

    /// Says whether the latest request did not fit, and the next is no smaller. If so, the next
    /// counts as too large from now on, whatever we had reckoned.
    pub(super) fn take_overflow(&mut self, next: Weight, claimed_window: Option<u64>) -> bool {
        let overflow = self.overflow.take();
        // The run may have ended first, and the history been rewound or replaced since.
        if next.tokens < self.sent.tokens {
            return false;
        }
        if overflow == Some(Overflow::Tokens)
            && let Some(window) = self.window(claimed_window)
        {
            let excess = if self.overflows_in_a_row > 1 { FURTHER_EXCESS } else { FIRST_EXCESS };
            let shortfall = window as f64 * excess / self.tokens(next.tokens).max(1) as f64;
            self.correction = Some(self.correction.unwrap_or(1.0) * shortfall.max(1.0));
        }
        overflow.is_some()
    }

    /// A later run starts afresh, since it may bring a request that fits.
    pub(super) fn give_up(&mut self) {
        self.correction = None;
        self.overflows_in_a_row = 0;
    }
}
