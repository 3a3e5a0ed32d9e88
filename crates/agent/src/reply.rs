//! Reads one reply from the model, starting each call as it arrives.

use std::time::Duration;

use futures_util::StreamExt;
use toolyard_core::{
    Block, Message, ModelError, ModelErrorKind, ModelEvent, ModelRequest, Refusal, Role,
    StopReason, ToolCall, Usage,
};
use toolyard_dispatch::{StreamingTurn, Turn};

use crate::{Agent, AgentEvent};

/// How many times in a row the model is asked again after its reply has broken off.
pub(crate) const MAX_RETRIES: u32 = 2;
const RETRY_DELAY: Duration = Duration::from_secs(1);

/// How long to wait before the retry with this number, or `None` if asking again is of no use.
pub(crate) fn wait_before_retry(error: &ModelError, number: u32) -> Option<Duration> {
    use ModelErrorKind::{Aborted, Connection, Server};
    let is_temporary = matches!(error.kind, Connection | Server | Aborted);
    error.retry_after.or(is_temporary.then(|| RETRY_DELAY * number))
}

/// What has arrived of a reply so far. It is kept outside the future of [`Reply::read`], so that it
/// survives when a cancellation drops that future.
#[derive(Debug, Default)]
pub(crate) struct Reply {
    pub(crate) usage: Usage,
    /// The model has started its stream, so its provider will not retry any more.
    pub(crate) has_begun: bool,
    pub(crate) refusal: Option<Refusal>,
    blocks: Vec<Block>,
    /// Text that has been shown, and whose finished block has not arrived yet.
    unfinished_text: String,
}

impl Reply {
    pub(crate) async fn read(
        &mut self,
        agent: &Agent,
        request: &ModelRequest,
        calls: &mut Calls,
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
                        Block::ToolUse(call) => calls.push(call.clone()),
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

    /// A broken or refused reply, up to its last call. Those calls have started, so the history
    /// must hold them.
    pub(crate) fn calls_only(self) -> Message {
        self.up_to_last(|block| matches!(block, Block::ToolUse(_)))
    }

    /// The reply without the blocks after the last wanted one. It is empty if none is wanted.
    fn up_to_last(mut self, is_wanted: impl Fn(&Block) -> bool) -> Message {
        match self.blocks.iter().rposition(is_wanted) {
            Some(last) => self.blocks.truncate(last + 1),
            None => self.blocks.clear(),
        }
        self.whole()
    }
}

/// Runs the calls of one reply.
///
/// The turn is started only when the first call arrives. A started turn takes the notices from the
/// inbox to send them with its results, and a reply without calls has no results to carry them.
pub(crate) struct Calls {
    unstarted: Option<Turn>,
    pub(crate) started: Option<StreamingTurn>,
}

impl Calls {
    pub(crate) fn new(turn: Turn) -> Self {
        Self { unstarted: Some(turn), started: None }
    }

    fn push(&mut self, call: ToolCall) {
        if let Some(turn) = self.unstarted.take() {
            self.started = Some(turn.stream());
        }
        if let Some(turn) = &mut self.started {
            turn.push(call);
        }
    }
}
