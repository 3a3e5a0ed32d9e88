use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use futures_util::{StreamExt, stream};
use serde_json::Value;
use toolyard_core::support::lock;
use toolyard_core::{
    Block, Model, ModelError, ModelErrorKind, ModelEvent, ModelInfo, ModelRequest, ModelStream,
    StopReason, ToolCall, Usage, async_trait,
};

type Script = dyn Fn(&ModelRequest) -> ScriptedReply + Send + Sync;

/// A [`Model`] that plays a script and records what it was sent. Clones share both.
#[derive(Clone)]
pub struct ScriptedModel {
    script: Arc<Script>,
    info: ModelInfo,
    requests: Option<Arc<Mutex<Vec<ModelRequest>>>>,
    calls: Arc<AtomicU64>,
}

/// One reply of a [`ScriptedModel`].
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct ScriptedReply {
    blocks: Vec<Block>,
    usage: Usage,
    ending: Ending,
}

#[derive(Debug, Clone, Default)]
enum Ending {
    #[default]
    Natural,
    Stop(StopReason),
    Error(ModelError),
    Never,
}

impl ScriptedReply {
    /// A reply with nothing in it yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds text.
    pub fn text(self, text: impl Into<String>) -> Self {
        self.block(Block::text(text))
    }

    /// Adds a call, which gets a fresh id when it is played.
    pub fn call(self, tool: &str, input: Value) -> Self {
        self.block(Block::ToolUse(ToolCall::new("", tool, input)))
    }

    /// Adds any block.
    pub fn block(mut self, block: Block) -> Self {
        self.blocks.push(block);
        self
    }

    /// Sets the tokens that it reports.
    pub fn usage(mut self, usage: Usage) -> Self {
        self.usage = usage;
        self
    }

    /// Ends for this reason, in place of the natural one.
    pub fn stop(mut self, reason: StopReason) -> Self {
        self.ending = Ending::Stop(reason);
        self
    }

    /// Breaks off with this error after its blocks.
    pub fn fail(mut self, error: ModelError) -> Self {
        self.ending = Ending::Error(error);
        self
    }

    /// Goes silent for good after its blocks.
    pub fn stall(mut self) -> Self {
        self.ending = Ending::Never;
        self
    }
}

impl ScriptedModel {
    /// Plays these replies in order, and then fails.
    pub fn new(replies: impl IntoIterator<Item = ScriptedReply>) -> Self {
        let replies = Mutex::new(VecDeque::from_iter(replies));
        Self::from_fn(move |_| {
            lock(&replies).pop_front().unwrap_or_else(|| {
                let error = ModelError::new(ModelErrorKind::Request, "the script has run out");
                ScriptedReply::new().fail(error)
            })
        })
    }

    /// Works out each reply from the request, which suits several agents that share one model.
    pub fn from_fn(
        script: impl Fn(&ModelRequest) -> ScriptedReply + Send + Sync + 'static,
    ) -> Self {
        let mut info = ModelInfo::default();
        info.name = "scripted".to_owned();
        Self {
            script: Arc::new(script),
            info,
            requests: Some(Arc::default()),
            calls: Arc::default(),
        }
    }

    /// Sets the name and abilities that it claims.
    #[must_use]
    pub fn with_info(mut self, info: ModelInfo) -> Self {
        self.info = info;
        self
    }

    /// Records nothing, for a test that watches memory.
    #[must_use]
    pub fn without_recording(mut self) -> Self {
        self.requests = None;
        self
    }

    /// What it has been sent so far.
    pub fn requests(&self) -> Vec<ModelRequest> {
        self.requests.as_ref().map(|requests| lock(requests).clone()).unwrap_or_default()
    }
}

#[async_trait]
impl Model for ScriptedModel {
    fn info(&self) -> ModelInfo {
        self.info.clone()
    }

    async fn stream(&self, request: &ModelRequest) -> Result<ModelStream, ModelError> {
        if let Some(requests) = &self.requests {
            lock(requests).push(request.clone());
        }
        let reply = (self.script)(request);
        let mut events = vec![ModelEvent::Usage(reply.usage)];
        let mut natural = StopReason::EndTurn;
        for mut block in reply.blocks {
            if let Block::ToolUse(call) = &mut block {
                natural = StopReason::ToolUse;
                if call.id.is_empty() {
                    call.id = format!("call_{}", self.calls.fetch_add(1, Relaxed) + 1);
                }
            }
            let words = block.as_text().unwrap_or_default().split_inclusive(' ');
            events.extend(words.map(|word| ModelEvent::TextDelta(word.to_owned())));
            events.push(ModelEvent::Block(block));
        }
        let ending = match reply.ending {
            Ending::Natural => stream::iter([Ok(ModelEvent::Stop(natural))]).boxed(),
            Ending::Stop(reason) => stream::iter([Ok(ModelEvent::Stop(reason))]).boxed(),
            Ending::Error(error) => stream::iter([Err(error)]).boxed(),
            Ending::Never => stream::pending().boxed(),
        };
        Ok(stream::iter(events).map(Ok).chain(ending).boxed())
    }
}

impl std::fmt::Debug for ScriptedModel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ScriptedModel").field("info", &self.info).finish_non_exhaustive()
    }
}
