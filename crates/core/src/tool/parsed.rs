//! A call whose input has been parsed, and its output, both without their types.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_core::future::BoxFuture;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::{Block, Context, ContextChange, Opinion, Prepared, Reply, Tool, ToolError};

/// A tool together with one parsed input. The methods are those of [`Tool`].
///
/// Large results are on the heap, because each future that passes one on would copy it.
#[async_trait]
pub trait ParsedCall: Send + Sync {
    /// The call as plain text.
    fn render(&self) -> Option<String>;
    /// How long it may run.
    fn timeout(&self) -> Option<Duration>;
    /// Validates and prepares the call, and resolves its paths.
    async fn prepare(&self, cx: &Context) -> Result<Arc<Prepared>, ToolError>;
    /// The tool's own opinion.
    fn check_permissions<'a>(&'a self, cx: &'a Context) -> BoxFuture<'a, Opinion>;
    /// Runs the call.
    async fn call(self: Box<Self>, cx: Context) -> Result<Box<Output>, ToolError>;
}

/// A [`Reply`] with its data turned into JSON and blocks.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Output {
    /// The output.
    pub data: Value,
    /// What the model reads.
    pub blocks: Vec<Block>,
    /// The result as plain text for a UI.
    pub rendered: Option<String>,
    /// Messages that follow the turn's results.
    pub follow_ups: Vec<String>,
    /// Changes to the session.
    pub changes: Vec<ContextChange>,
    /// MCP `_meta`.
    pub meta: Option<Map<String, Value>>,
}

impl Output {
    pub(super) fn new<T: Serialize>(
        reply: Reply<T>,
        rendered: Option<String>,
    ) -> Result<Box<Self>, ToolError> {
        let data = serde_json::to_value(&reply.data).map_err(|error| {
            ToolError::failed("The tool ran, but its output is not JSON. Tell the user.")
                .with_source(error)
        })?;
        let blocks = reply.blocks.unwrap_or_else(|| match &data {
            Value::Null => Vec::new(),
            Value::String(text) => vec![Block::text(text)],
            other => vec![Block::text(other.to_string())],
        });
        let Reply { follow_ups, changes, meta, .. } = reply;
        Ok(Box::new(Self { data, blocks, rendered, follow_ups, changes, meta }))
    }
}

pub(super) struct Typed<T: Tool> {
    pub(super) tool: Arc<T>,
    pub(super) input: T::Input,
}

#[async_trait]
impl<T: Tool> ParsedCall for Typed<T> {
    fn render(&self) -> Option<String> {
        self.tool.render_call(&self.input)
    }

    fn timeout(&self) -> Option<Duration> {
        self.tool.timeout(&self.input)
    }

    async fn prepare(&self, cx: &Context) -> Result<Arc<Prepared>, ToolError> {
        let Self { tool, input } = self;
        tool.validate_input(input, cx).await?;
        let mut prepared = tool.prepare(input, cx).await?;
        prepared.read_only |= tool.is_read_only(input);
        prepared.concurrency_safe |= tool.is_concurrency_safe(input);
        prepared.destructive |= tool.is_destructive(input);
        if prepared.has_pending_paths() {
            prepared = Box::pin(prepared.resolve_paths(cx)).await?;
        }
        Ok(Arc::new(prepared))
    }

    fn check_permissions<'a>(&'a self, cx: &'a Context) -> BoxFuture<'a, Opinion> {
        self.tool.check_permissions(&self.input, cx)
    }

    async fn call(self: Box<Self>, cx: Context) -> Result<Box<Output>, ToolError> {
        let Self { tool, input } = *self;
        let mut reply = tool.call(input, cx).await?;
        if reply.blocks.is_none() {
            reply.blocks = tool.to_blocks(&reply.data);
        }
        let rendered = tool.render_result(&reply.data);
        Output::new(reply, rendered)
    }
}
