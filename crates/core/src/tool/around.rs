//! Runs a wrapper's code round a call.

use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use super::parsed::{Output, ParsedCall};
use crate::{Block, Context, IntoReply, Opinion, Prepared, Reply, ToolError};

/// A permitted call, as [`ToolExt::around_call`](crate::ToolExt::around_call) hands it to a wrapper.
#[must_use = "the tool does nothing unless the call is run"]
pub struct WrappedCall {
    inner: Box<dyn ParsedCall>,
    input: Value,
    cx: Context,
    rendering: Arc<OnceLock<Rendering>>,
}

/// The tool's own text for a UI, and the blocks that it stands for.
struct Rendering {
    text: String,
    blocks: Vec<Block>,
}

impl WrappedCall {
    /// The input that the tool will get.
    pub fn input(&self) -> &Value {
        &self.input
    }

    /// Runs the tool. The reply's data is the tool's output as JSON, for the host. Its blocks are
    /// what the model reads, so change those, as [`Reply::with_text`] does, to tell it something else.
    ///
    /// # Errors
    ///
    /// Whatever the tool fails with.
    pub async fn run(self) -> Result<Reply<Value>, ToolError> {
        let output = self.inner.call(self.cx).await?;
        let Output { data, blocks, rendered, follow_ups, changes, meta } = output;
        if let Some(text) = rendered {
            self.rendering.get_or_init(|| Rendering { text, blocks: blocks.clone() });
        }
        Ok(Reply { data, blocks: Some(blocks), follow_ups, changes, meta })
    }
}

// The input may hold secrets.
impl std::fmt::Debug for WrappedCall {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("WrappedCall").field("cx", &self.cx).finish_non_exhaustive()
    }
}

type Running = Pin<Box<dyn Future<Output = Result<Output, ToolError>> + Send>>;

/// A wrapper's closure, without its types.
#[derive(Clone)]
pub(super) struct AroundCall(Arc<dyn Fn(WrappedCall, Context) -> Running + Send + Sync>);

impl AroundCall {
    pub(super) fn new<F, Fut, R>(wrapper: F) -> Self
    where
        F: Fn(WrappedCall, Context) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<R, ToolError>> + Send + 'static,
        R: IntoReply,
    {
        Self(Arc::new(move |call, cx| {
            let running = wrapper(call, cx);
            Box::pin(async move { Output::new(running.await?.into_reply(), None) })
        }))
    }

    pub(super) fn wrap(&self, inner: Box<dyn ParsedCall>, input: Value) -> Box<dyn ParsedCall> {
        Box::new(Surrounded { wrapper: self.clone(), inner, input })
    }
}

/// A call that answers every question as the inner one does, and runs inside a wrapper.
struct Surrounded {
    wrapper: AroundCall,
    inner: Box<dyn ParsedCall>,
    input: Value,
}

#[async_trait]
impl ParsedCall for Surrounded {
    fn render(&self) -> Option<String> {
        self.inner.render()
    }

    fn timeout(&self) -> Option<Duration> {
        self.inner.timeout()
    }

    async fn prepare(&self, cx: &Context) -> Result<Prepared, ToolError> {
        self.inner.prepare(cx).await
    }

    async fn check_permissions(&self, cx: &Context) -> Opinion {
        self.inner.check_permissions(cx).await
    }

    async fn call(self: Box<Self>, cx: Context) -> Result<Output, ToolError> {
        let Self { wrapper, inner, input } = *self;
        let rendering = Arc::new(OnceLock::new());
        let call = WrappedCall { inner, input, cx: cx.clone(), rendering: rendering.clone() };
        let mut output = (wrapper.0)(call, cx).await?;
        // The tool's text for a UI would be wrong once the wrapper has replaced what it stands for.
        if let Some(rendering) = rendering.get()
            && output.blocks.starts_with(&rendering.blocks)
        {
            output.rendered = Some(rendering.text.clone());
        }
        Ok(output)
    }
}
