use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tokio::time::Instant;

/// What a conversation may spend, sub-agents included. The default has no limits.
///
/// Clones share what has been spent, even if they are given other limits later. So keep a clone to
/// read the totals, or give clones to several sessions to let them draw on one budget. For separate
/// budgets, make a new one for each session.
///
/// A snapshot holds neither the limits nor what has been spent.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Budget {
    deadline: Option<Instant>,
    calls: Meter,
    tokens: Meter,
    stored_bytes: Meter,
}

#[derive(Debug, Clone, Default)]
struct Meter {
    limit: Option<u64>,
    spent: Arc<AtomicU64>,
}

impl Meter {
    fn charge(&self, amount: u64, name: BudgetLimit) -> Result<(), BudgetLimit> {
        // `fetch_add` would wrap round on overflow. Both outcomes of this hold the earlier value.
        let update =
            self.spent.fetch_update(Relaxed, Relaxed, |spent| Some(spent.saturating_add(amount)));
        let (Ok(before) | Err(before)) = update;
        let after = before.saturating_add(amount);
        if self.limit.is_some_and(|limit| after > limit) {
            return Err(name);
        }
        Ok(())
    }

    fn spent(&self) -> u64 {
        self.spent.load(Relaxed)
    }

    fn is_overdrawn(&self) -> bool {
        self.limit.is_some_and(|limit| self.spent() > limit)
    }
}

/// The part of a [`Budget`] that ran out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BudgetLimit {
    /// Time.
    #[error("the session's deadline has passed")]
    Deadline,
    /// Tool calls.
    #[error("the session's budget of tool calls is spent")]
    Calls,
    /// Model tokens.
    #[error("the session's budget of tokens is spent")]
    Tokens,
    /// Bytes in the state folder.
    #[error("the session's budget of stored output is spent")]
    StoredBytes,
}

impl Budget {
    /// No limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ends the work at this moment.
    pub fn with_deadline(mut self, deadline: impl Into<Instant>) -> Self {
        self.deadline = Some(deadline.into());
        self
    }

    /// Limits tool calls, nested ones included.
    pub fn with_calls(mut self, calls: u64) -> Self {
        self.calls.limit = Some(calls);
        self
    }

    /// Limits model tokens, read and written. The reply that crosses the limit is the last.
    pub fn with_tokens(mut self, tokens: u64) -> Self {
        self.tokens.limit = Some(tokens);
        self
    }

    /// Limits the bytes written to the state folder.
    pub fn with_stored_bytes(mut self, bytes: u64) -> Self {
        self.stored_bytes.limit = Some(bytes);
        self
    }

    /// The deadline.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// The calls so far. Those that the limit refused do not count.
    pub fn calls_spent(&self) -> u64 {
        self.calls.spent().min(self.calls.limit.unwrap_or(u64::MAX))
    }

    /// The tokens so far, which can be over the limit.
    pub fn tokens_spent(&self) -> u64 {
        self.tokens.spent()
    }

    /// The bytes charged so far, including any that the limit refused.
    pub fn stored_bytes_spent(&self) -> u64 {
        self.stored_bytes.spent()
    }

    /// How many more bytes may be stored, if there is a limit.
    #[doc(hidden)] // For a remote workspace, which stores them.
    pub fn stored_bytes_left(&self) -> Option<u64> {
        Some(self.stored_bytes.limit?.saturating_sub(self.stored_bytes.spent()))
    }

    /// Charges one call.
    ///
    /// # Errors
    ///
    /// If this call is over the limit, or any part of the budget has run out. Do not make the call.
    pub fn charge_call(&self) -> Result<(), BudgetLimit> {
        self.check()?;
        self.calls.charge(1, BudgetLimit::Calls)
    }

    /// Charges tokens that have been used.
    ///
    /// # Errors
    ///
    /// If the total is now over the limit. The tokens are counted all the same.
    pub fn charge_tokens(&self, tokens: u64) -> Result<(), BudgetLimit> {
        self.tokens.charge(tokens, BudgetLimit::Tokens)
    }

    /// Charges bytes that are about to be stored.
    ///
    /// # Errors
    ///
    /// If the total is now over the limit. Do not store the bytes.
    pub fn charge_stored_bytes(&self, bytes: u64) -> Result<(), BudgetLimit> {
        self.stored_bytes.charge(bytes, BudgetLimit::StoredBytes)
    }

    /// Checks that the work may go on.
    ///
    /// # Errors
    ///
    /// If the deadline has passed, or any charge has gone over its limit.
    pub fn check(&self) -> Result<(), BudgetLimit> {
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Err(BudgetLimit::Deadline)
        } else if self.calls.is_overdrawn() {
            Err(BudgetLimit::Calls)
        } else if self.tokens.is_overdrawn() {
            Err(BudgetLimit::Tokens)
        } else if self.stored_bytes.is_overdrawn() {
            Err(BudgetLimit::StoredBytes)
        } else {
            Ok(())
        }
    }
}
