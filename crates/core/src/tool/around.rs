//! Runs a wrapper's code round a call.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures_core::future::BoxFuture;
use serde_json::Value;

use super::parsed::{Output, ParsedCall};
use crate::support::lock;
use crate::{Context, Forgotten, IntoReply, Opinion, Prepared, Reply, ToolError};

/// A permitted call, as [`ToolExt::around_call`](crate::ToolExt::around_call) hands it to a wrapper.
#[must_use = "the tool does nothing unless the call is run"]
pub struct WrappedCall {
    inner: Box<dyn ParsedCall>,
    input: Value,
    cx: Context,
    /// Where `run` leaves the tool's own output, without its data.
    original: Arc<Mutex<Option<Box<Output>>>>,
}

impl WrappedCall {
    /// The input that the tool will get.
    pub fn input(&self) -> &Value {
        &self.input
    }

    /// Runs the tool. The reply's data is the tool's output as JSON, for the host. Its blocks are
    /// what the model reads, so change those, as [`Reply::with_text`] does, to tell it something else.
    ///
    /// The tool's follow-ups, metadata and changes to the session are not in the reply. They are kept
    /// whatever the wrapper returns, unless that is an error.
    ///
    /// # Errors
    ///
    /// Whatever the tool fails with.
    pub async fn run(self) -> Result<Reply<Value>, ToolError> {
        let mut output = self.inner.call(self.cx).await?;
        let reply = Reply::new(output.data.take()).with_blocks(output.blocks.clone());
        *lock(&self.original) = Some(output);
        Ok(reply)
    }
}

// The input may hold secrets.
impl std::fmt::Debug for WrappedCall {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("WrappedCall").field("cx", &self.cx).finish_non_exhaustive()
    }
}

type Running = Pin<Box<dyn Future<Output = Result<Box<Output>, ToolError>> + Send>>;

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

    async fn prepare(&self, cx: &Context) -> Result<Arc<Prepared>, ToolError> {
        self.inner.prepare(cx).await
    }

    fn check_permissions<'a>(&'a self, cx: &'a Context) -> BoxFuture<'a, Opinion> {
        self.inner.check_permissions(cx)
    }

    async fn call(self: Box<Self>, cx: Context) -> Result<Box<Output>, ToolError> {
        let Self { wrapper, inner, input } = *self;
        let original = Arc::new(Mutex::new(None));
        let call = WrappedCall { inner, input, cx: cx.clone(), original: original.clone() };
        let mut result = (wrapper.0)(call, cx.clone()).await;
        let Some(original) = lock(&original).take() else { return result };

        let mut model_sees_original = false;
        if let Ok(output) = &mut result {
            model_sees_original = output.blocks.starts_with(&original.blocks);
            if model_sees_original {
                output.rendered = original.rendered;
            }
            output.follow_ups.splice(..0, original.follow_ups);
            output.changes.splice(..0, original.changes);
            if output.meta.is_none() {
                output.meta = original.meta;
            }
        }
        if !model_sees_original {
            // Otherwise Read, for one, would later say that the model has seen the file already.
            cx.session().extensions.forget(&Forgotten::Calls(vec![cx.call_id().to_owned()]));
        }
        result
    }
}
