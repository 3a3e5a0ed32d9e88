//! Reads one reply from the model, starting each call as it arrives.

use futures_util::StreamExt;
use toolyard_core::{
    Block, Message, ModelError, ModelErrorKind, ModelEvent, ModelRequest, Refusal, Role,
    StopReason, Usage,
};
use toolyard_dispatch::StreamingTurn;

use crate::{Agent, AgentEvent};

/// What has arrived so far. It outlives [`Reply::read`], which may be dropped at any point.
#[derive(Debug, Default)]
pub(crate) struct Reply {
    pub(crate) usage: Usage,
    pub(crate) has_begun: bool,
    pub(crate) refusal: Option<Refusal>,
    blocks: Vec<Block>,
    unfinished_text: String,
}

impl Reply {
    pub(crate) async fn read(
        &mut self,
        agent: &Agent,
        request: &ModelRequest,
        turn: &mut Calls<impl FnOnce() -> StreamingTurn>,
    ) -> Result<StopReason, ModelError> {
        let on_retry = |error, wait| agent.tell(AgentEvent::Retrying { error: &error, wait });
        let mut events = agent.model.stream_reporting_retries(request, &on_retry).await?;
        self.has_begun = true;
        while let Some(event) = events.next().await {
            match event? {
                ModelEvent::TextDelta(text) => {
                    agent.tell(AgentEvent::Text { text: &text });
                    self.unfinished_text.push_str(&text);
                }
                ModelEvent::ThinkingDelta(text) => agent.tell(AgentEvent::Thinking { text: &text }),
                ModelEvent::Block(block) => {
                    match &block {
                        Block::ToolUse(call) => turn.push(call.clone()),
                        Block::Text { .. } => self.unfinished_text.clear(),
                        _ => {}
                    }
                    self.blocks.push(block);
                }
                ModelEvent::Usage(usage) => self.usage = usage,
                ModelEvent::Refusal(refusal) => self.refusal = Some(refusal),
                ModelEvent::Warning(text) => agent.tell(AgentEvent::Warning { message: &text }),
                ModelEvent::Stop(StopReason::Other(reason)) => {
                    let message = format!("the reply ended with `{reason}`, which is no answer");
                    let mut error = ModelError::new(ModelErrorKind::Aborted, message);
                    error.code = Some(reason);
                    return Err(error);
                }
                ModelEvent::Stop(reason) => return Ok(reason),
                _ => {}
            }
        }
        Err(ModelError::new(ModelErrorKind::Connection, "the reply ended before it was complete"))
    }

    /// The reply as the model finished it.
    pub(crate) fn whole(self) -> Message {
        Message::new(Role::Assistant, self.blocks)
    }

    /// What a person saw of a reply that they interrupted.
    pub(crate) fn interrupted(mut self) -> Message {
        if !self.unfinished_text.trim().is_empty() {
            self.blocks.push(Block::text(std::mem::take(&mut self.unfinished_text)));
        }
        self.up_to_last(|block| matches!(block, Block::ToolUse(_) | Block::Text { .. }))
    }

    /// Of a broken reply, just enough to report the calls that have been made.
    pub(crate) fn calls_only(self) -> Message {
        self.up_to_last(|block| matches!(block, Block::ToolUse(_)))
    }

    fn up_to_last(mut self, wanted: impl Fn(&Block) -> bool) -> Message {
        self.blocks.truncate(self.blocks.iter().rposition(wanted).map_or(0, |last| last + 1));
        self.whole()
    }
}

/// A turn that begins with the first call, so that a reply without one leaves the inbox alone.
pub(crate) struct Calls<F> {
    begin: Option<F>,
    pub(crate) turn: Option<StreamingTurn>,
}

impl<F: FnOnce() -> StreamingTurn> Calls<F> {
    pub(crate) fn new(begin: F) -> Self {
        Self { begin: Some(begin), turn: None }
    }

    fn push(&mut self, call: toolyard_core::ToolCall) {
        if let Some(begin) = self.begin.take() {
            self.turn = Some(begin());
        }
        if let Some(turn) = &mut self.turn {
            turn.push(call);
        }
    }
}
