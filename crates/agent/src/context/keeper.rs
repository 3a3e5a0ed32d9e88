//! Runs a strategy before each request of one conversation.

use std::sync::Arc;

use toolyard_core::{Model, ModelError, ModelErrorKind, ModelRequest, StopReason, Usage};
use toolyard_dispatch::Session;

use super::gauge::Gauge;
use super::strategy::Equipment;
use super::weight::Scales;
use super::{Compaction, ContextError, ContextStrategy, NextRequest, Occasion};
use crate::history::rewrite::{
    calls_and_results_pair, drop_bound_thinking, forget_lost_results, only_grows,
};

/// With each overflow at least halving the history, this is enough for one of 60 windows.
const MAX_OVERFLOWS_IN_A_ROW: i32 = 6;

/// Keeps one conversation's requests within its model's limits.
///
/// An [`Agent`](crate::Agent) has one. With a loop of your own, keep one beside your history: call
/// [`fit`](Self::fit) before each request, and tell it how the request went.
///
/// ```
/// use toolyard_agent::ContextKeeper;
/// use toolyard_core::{BoxError, Model, ModelReply, ModelRequest};
///
/// /// `request.messages` is the history.
/// async fn next_reply(
///     keeper: &mut ContextKeeper,
///     model: &dyn Model,
///     request: &mut ModelRequest,
/// ) -> Result<ModelReply, BoxError> {
///     loop {
///         keeper.fit(request).await?;
///         match model.complete(request).await {
///             Ok(reply) => {
///                 let was_cut_off = keeper.note_reply(reply.usage, &reply.stop);
///                 if !was_cut_off {
///                     return Ok(reply);
///                 }
///             }
///             Err(error) if keeper.note_failure(&error) => {}
///             Err(error) => return Err(error.into()),
///         }
///     }
/// }
/// ```
pub struct ContextKeeper {
    pub(crate) strategy: Arc<dyn ContextStrategy>,
    with: Equipment,
    /// The limit on the reply in the latest request.
    max_tokens: Option<u32>,
}

/// What became of a request that a [`ContextKeeper`] was given.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Fitted {
    /// Its messages were changed.
    pub is_changed: bool,
    /// Its size as it came, in tokens.
    pub tokens_before: u64,
    /// Its size now.
    pub tokens: u64,
    /// What the person should know, such as that a summary failed.
    pub warnings: Vec<String>,
}

impl ContextKeeper {
    /// A keeper for a conversation with `model`, which also writes its summaries. It starts with
    /// [`Compaction::new`].
    pub fn new(session: &Session, model: Arc<dyn Model>) -> Self {
        let with = Equipment {
            session: session.handle(),
            scales: Scales::new(model.info().dialect.protocol()),
            model,
            gauge: Gauge::default(),
            usage: Usage::default(),
            summary_has_failed: false,
        };
        Self { strategy: Arc::new(Compaction::new()), with, max_tokens: None }
    }

    /// Uses another strategy.
    #[must_use]
    pub fn strategy(mut self, strategy: impl ContextStrategy) -> Self {
        self.strategy = Arc::new(strategy);
        self
    }

    /// Makes room in the request's messages if that is needed. Keep them as your history.
    ///
    /// # Errors
    ///
    /// If the request cannot be made to fit. The messages are then as they were, as they are if
    /// this future is dropped.
    pub async fn fit(&mut self, request: &mut ModelRequest) -> Result<Fitted, ContextError> {
        self.run_strategy(request, Occasion::Routine, &|| {}).await
    }

    /// Makes room now, whether or not the request would fit.
    ///
    /// # Errors
    ///
    /// As [`fit`](Self::fit).
    pub async fn compact(&mut self, request: &mut ModelRequest) -> Result<Fitted, ContextError> {
        self.run_strategy(request, Occasion::Demand, &|| {}).await
    }

    /// Learns the true size of the request that was fitted last. Returns true if the window filled
    /// up during the reply, so that it is worth fitting the request and asking again.
    pub fn note_reply(&mut self, usage: Usage, stop: &StopReason) -> bool {
        let gauge = &mut self.with.gauge;
        gauge.note_accepted(usage.total().saturating_sub(usage.output_tokens));

        // Most servers give the same reason for a full window as for too long a reply.
        let window = gauge.window(self.with.model.info().context_tokens);
        let is_at_window =
            window.is_some_and(|window| usage.total().abs_diff(window) <= window / 100);
        let is_at_own_limit =
            self.max_tokens.is_some_and(|most| usage.output_tokens >= most.into());
        let has_filled_up = match stop {
            StopReason::ContextFull => true,
            StopReason::MaxTokens => is_at_window && !is_at_own_limit,
            _ => false,
        };
        if has_filled_up {
            gauge.note_too_many_tokens(Some(usage.total()));
        } else {
            gauge.note_whole_reply();
        }
        has_filled_up
    }

    /// Learns from the failure of the request that was fitted last. Returns true if it was refused
    /// for its length, so that it is worth fitting the request and asking again.
    pub fn note_failure(&mut self, error: &ModelError) -> bool {
        if error.kind != ModelErrorKind::InputTooLong {
            return false;
        }
        if error.has_too_many_bytes {
            self.with.gauge.note_too_many_bytes();
        } else {
            self.with.gauge.note_too_many_tokens(error.context_tokens);
        }
        true
    }

    /// The tokens that summaries have used since this was last called. The session's budget has
    /// been charged already.
    pub fn take_usage(&mut self) -> Usage {
        std::mem::take(&mut self.with.usage)
    }

    /// `announce` is called before each question that the strategy puts to the model.
    pub(crate) async fn run_strategy(
        &mut self,
        request: &mut ModelRequest,
        occasion: Occasion,
        announce: &(dyn Fn() + Sync),
    ) -> Result<Fitted, ContextError> {
        let fitted = self.try_strategy(request, occasion, announce).await;
        if fitted.is_err() {
            self.with.gauge.give_up();
        }
        fitted
    }

    async fn try_strategy(
        &mut self,
        request: &mut ModelRequest,
        mut occasion: Occasion,
        announce: &(dyn Fn() + Sync),
    ) -> Result<Fitted, ContextError> {
        if request.messages.last().is_some_and(|last| last.calls().next().is_some()) {
            return Err(ContextError::CallsWaiting);
        }
        let with = &mut self.with;
        with.scales.count_pages(&request.messages).await;
        let before = with.scales.request(request);
        let has_overflowed = with.gauge.take_overflow(before, with.model.info().context_tokens);
        if with.gauge.overflows_in_a_row() > MAX_OVERFLOWS_IN_A_ROW {
            return Err(ContextError::Full);
        }
        if has_overflowed && occasion == Occasion::Routine {
            occasion = Occasion::Overflow;
        }

        let mut next = NextRequest {
            request: request.clone(),
            occasion,
            with,
            announce,
            warnings: Vec::new(),
            summary: None,
        };
        match self.strategy.fit(&mut next).await {
            // The request may still fit. If it does not, the server's refusal ends the run.
            Err(error @ ContextError::Refused(_)) if occasion == Occasion::Routine => {
                next.request = request.clone();
                next.warnings.push(format!("The context is filling up, and {error}"));
            }
            other => other?,
        }

        let is_rewritten = !only_grows(&request.messages, &next.request.messages);
        let is_changed = is_rewritten || next.request.messages.len() > request.messages.len();
        if is_rewritten {
            drop_bound_thinking(&mut next.request.messages);
        }
        let mut after = if is_changed { next.weight() } else { before };
        let has_shrunk = after.tokens < before.tokens || after.bytes < before.bytes;
        if occasion == Occasion::Overflow && !has_shrunk {
            return Err(ContextError::Full);
        }
        if is_changed {
            check_still_valid(request, &next.request)?;
        }
        if is_rewritten && next.summary.is_some() {
            next.run_hooks_after_summary().await;
            after = next.weight();
        }

        let NextRequest { request: changed, warnings, with, .. } = next;
        if is_changed {
            forget_lost_results(&with.session, &request.messages, &changed.messages);
            request.messages = changed.messages;
        }
        with.gauge.note_sent(after);
        self.max_tokens = request.max_tokens;
        let tokens_before = with.gauge.tokens(before.tokens);
        Ok(Fitted { is_changed, tokens_before, tokens: with.gauge.tokens(after.tokens), warnings })
    }
}

/// An invalid history would make every later request of the conversation fail.
fn check_still_valid(old: &ModelRequest, new: &ModelRequest) -> Result<(), ContextError> {
    if calls_and_results_pair(&old.messages) && !calls_and_results_pair(&new.messages) {
        let problem = "the context strategy left no message, or parted a call from its result; \
                       keep or remove the two together";
        return Err(ContextError::Strategy(problem.to_owned()));
    }
    Ok(())
}

impl std::fmt::Debug for ContextKeeper {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ContextKeeper").field("session", &self.with.session).finish_non_exhaustive()
    }
}
