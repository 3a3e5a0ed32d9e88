//! The trait through which a host decides what stays in the context.

use std::sync::Arc;

use futures_util::StreamExt;
use toolyard_core::{
    Message, Model, ModelError, ModelErrorKind, ModelEvent, ModelRequest, StopReason, Usage,
    async_trait,
};
use toolyard_dispatch::Session;

use super::ContextError;
use super::gauge::Gauge;
use super::weight::{Scales, Weight};

/// Sees each request before it goes, and may change its messages.
///
/// [`Compaction`](crate::Compaction) is the ready-made one. What a strategy changes becomes the
/// history. toolyard then removes thinking that the change has made invalid, and tells the tools
/// which results are gone. One strategy serves an agent and all its sub-agents.
///
/// ```
/// use toolyard_agent::{Compaction, ContextError, ContextStrategy, NextRequest};
/// use toolyard_core::async_trait;
///
/// /// Reports each request's size, and leaves the rest to the ready-made strategy.
/// struct Watch;
///
/// #[async_trait]
/// impl ContextStrategy for Watch {
///     async fn fit(&self, next: &mut NextRequest<'_>) -> Result<(), ContextError> {
///         println!("{} tokens of {:?}", next.tokens(), next.window());
///         Compaction::new().fit(next).await
///     }
/// }
/// ```
#[async_trait]
pub trait ContextStrategy: Send + Sync + 'static {
    /// Changes the request's messages if it must. Do so seldom, since each change loses the prompt
    /// cache, and never part a call from its result.
    ///
    /// Put a summary, or any other text of your own, in a [`Block::notice`](toolyard_core::Block::notice).
    /// Bare text in a user's message counts as the user's words, and can permit calls in `auto` mode.
    ///
    /// # Errors
    ///
    /// An error ends the run. Its changes are then discarded, as they are if the run is cancelled.
    async fn fit(&self, next: &mut NextRequest<'_>) -> Result<(), ContextError>;
}

/// Why a [`ContextStrategy`] is being asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Occasion {
    /// A request is about to go.
    Routine,
    /// The last request did not fit. Unless this one is made smaller, the context counts as full.
    Overflow,
    /// The host has asked for room to be made now.
    Demand,
}

/// What one conversation's strategy works with.
pub(super) struct Equipment {
    pub(super) session: Session,
    pub(super) model: Arc<dyn Model>,
    pub(super) scales: Scales,
    pub(super) gauge: Gauge,
    /// What the strategy's own requests have used, and nobody has collected yet.
    pub(super) usage: Usage,
    /// The latest summary failed, so the next is put off until nothing else helps.
    pub(super) summary_has_failed: bool,
}

/// The request that is about to go to the model, as a [`ContextStrategy`] sees it.
pub struct NextRequest<'a> {
    pub(super) request: ModelRequest,
    pub(super) occasion: Occasion,
    pub(super) with: &'a mut Equipment,
    pub(super) announce: &'a (dyn Fn() + Sync),
    pub(super) warnings: Vec<String>,
    /// The model's latest answer to the strategy. It is empty from when hooks have let it be asked.
    pub(super) summary: Option<String>,
}

impl NextRequest<'_> {
    /// The request, with the changes made so far.
    pub fn request(&self) -> &ModelRequest {
        &self.request
    }

    /// Its messages. The system prompt and the tools cannot be changed.
    pub fn messages_mut(&mut self) -> &mut Vec<Arc<Message>> {
        &mut self.request.messages
    }

    /// Why the strategy is being asked.
    pub fn occasion(&self) -> Occasion {
        self.occasion
    }

    /// The session that the request belongs to, which may be a sub-agent's.
    pub fn session(&self) -> &Session {
        &self.with.session
    }

    /// Its size as it is now: the server's last count, plus an estimate of what has changed.
    pub fn tokens(&self) -> u64 {
        self.with.gauge.tokens(self.weight().tokens)
    }

    /// The model's window, if it has claimed one or a refusal has shown it.
    pub fn window(&self) -> Option<u64> {
        self.with.gauge.window(self.with.model.info().context_tokens)
    }

    /// Asks the conversation's model something, such as for a summary, and returns its text. The
    /// tokens are charged to the budget and counted in the usage, even if it fails or is cancelled.
    ///
    /// The `PreCompact` hooks run before the first question. If the history is then rewritten, the
    /// `PostCompact` hooks get the last answer as the summary.
    ///
    /// # Errors
    ///
    /// If a hook objects, the budget is spent, or the model fails, refuses, is cut off or writes nothing.
    pub async fn ask(&mut self, question: &ModelRequest) -> Result<String, ContextError> {
        let (text, reason) = self.ask_for_any_reply(question).await?;
        Ok(answer(text, &reason)?)
    }

    /// As `ask`, but whatever the model's reason for stopping.
    pub(super) async fn ask_for_any_reply(
        &mut self,
        question: &ModelRequest,
    ) -> Result<(String, StopReason), ContextError> {
        let budget = self.with.session.state().budget.clone();
        budget.check().map_err(ContextError::Budget)?;
        self.run_hooks_before_summary().await?;
        (self.announce)();
        let mut events = self.with.model.stream(question).await?;
        let used_before = self.with.usage;
        let mut charged = 0;
        let mut text = String::new();
        while let Some(event) = events.next().await {
            match event? {
                ModelEvent::Block(block) => text += block.as_text().unwrap_or_default(),
                ModelEvent::Usage(so_far) => {
                    self.with.usage = used_before;
                    self.with.usage += so_far;
                    // If this goes over the budget, the next request is not made.
                    let _ = budget.charge_tokens(so_far.total().saturating_sub(charged));
                    charged = so_far.total().max(charged);
                }
                ModelEvent::Stop(reason) => {
                    self.summary = Some(text.clone());
                    return Ok((text, reason));
                }
                _ => {}
            }
        }
        Err(ModelError::new(ModelErrorKind::Connection, "the reply ended before it was complete")
            .into())
    }

    pub(super) fn weight(&self) -> Weight {
        self.with.scales.request(&self.request)
    }
}

pub(super) fn answer(text: String, reason: &StopReason) -> Result<String, ModelError> {
    let problem = match reason {
        StopReason::Refusal => "the model refused".to_owned(),
        StopReason::MaxTokens | StopReason::ContextFull => "the reply was cut off".to_owned(),
        StopReason::Other(reason) => format!("the reply ended with `{reason}`, which is no answer"),
        _ if text.trim().is_empty() => "the model's reply held no text".to_owned(),
        _ => return Ok(text),
    };
    Err(ModelError::new(ModelErrorKind::Protocol, problem))
}

impl std::fmt::Debug for NextRequest<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("NextRequest").field("occasion", &self.occasion).finish_non_exhaustive()
    }
}
