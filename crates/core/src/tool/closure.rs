use std::pin::Pin;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::schema;
use crate::{Access, Context, IntoReply, Prepared, Reply, ResultLimit, Tool, ToolError, ToolHints};

type Running<T> = Pin<Box<dyn Future<Output = Result<T, ToolError>> + Send>>;
type Accesses<I> = Box<dyn Fn(&I) -> Vec<Access> + Send + Sync>;
type Prepare<I> = Box<dyn Fn(&I, &Context) -> Running<Prepared> + Send + Sync>;

/// How a tool says what a call will touch.
enum Declaration<I> {
    Accesses(Accesses<I>),
    Prepare(Prepare<I>),
}

/// Makes a [`Tool`] from an async closure, with the trait's fail-closed defaults.
///
/// The closure returns any serialisable value, or a [`Reply`]. The
/// [crate's front page](crate) has an example.
pub fn build_tool<I, R, F, Fut>(name: impl Into<String>, call: F) -> FnTool<I, R::Data>
where
    F: Fn(I, Context) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<R, ToolError>> + Send + 'static,
    R: IntoReply,
{
    FnTool {
        name: name.into(),
        call: Box::new(move |input, cx| {
            let running = call(input, cx);
            Box::pin(async move { running.await.map(R::into_reply) })
        }),
        declaration: Declaration::Accesses(Box::new(|_| vec![Access::Unknown])),
        aliases: Vec::new(),
        description: None,
        schema: None,
        timeout: None,
        result_limit: ResultLimit::Default,
        hints: ToolHints::default(),
        concurrency_safe: false,
        destructive: false,
        stops_when_cancelled: false,
    }
}

/// A tool made by [`build_tool`]. For what its methods do not offer, implement [`Tool`].
#[must_use]
pub struct FnTool<I, O> {
    name: String,
    call: Box<dyn Fn(I, Context) -> Running<Reply<O>> + Send + Sync>,
    declaration: Declaration<I>,
    aliases: Vec<String>,
    description: Option<String>,
    schema: Option<Value>,
    timeout: Option<Duration>,
    result_limit: ResultLimit,
    hints: ToolHints,
    concurrency_safe: bool,
    destructive: bool,
    stops_when_cancelled: bool,
}

impl<I, O> FnTool<I, O> {
    /// Says what a call with this input will touch.
    pub fn accesses(mut self, list: impl Fn(&I) -> Vec<Access> + Send + Sync + 'static) -> Self {
        self.declaration = Declaration::Accesses(Box::new(list));
        self
    }

    /// Sets [`Tool::prepare`], in place of [`accesses`](Self::accesses). Use it when the accesses
    /// take work to find, or to give the prompt a [preview](Prepared::with_preview).
    ///
    /// It runs before permission is given, and may run more than once. It must change nothing, and
    /// its errors must reveal nothing about a file. The example on [`Prepared`] uses it.
    pub fn prepare_with<F, Fut>(mut self, prepare: F) -> Self
    where
        I: Clone,
        F: Fn(I, Context) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Prepared, ToolError>> + Send + 'static,
    {
        self.declaration = Declaration::Prepare(Box::new(move |input, cx| {
            Box::pin(prepare(input.clone(), cx.clone()))
        }));
        self
    }

    /// Says that calls touch nothing, so they need no approval.
    pub fn harmless(self) -> Self {
        self.accesses(|_| Vec::new())
    }

    /// Says that calls change nothing, which lets them through plan mode.
    pub fn read_only(mut self) -> Self {
        self.hints = self.hints.only_reads();
        self
    }

    /// Says that calls may run beside others.
    pub fn concurrency_safe(mut self) -> Self {
        self.concurrency_safe = true;
        self
    }

    /// Says that calls destroy something.
    pub fn destructive(mut self) -> Self {
        self.destructive = true;
        self
    }

    /// Says that a cancelled call returns by itself. See [`Tool::stops_when_cancelled`].
    pub fn stopping_when_cancelled(mut self) -> Self {
        self.stops_when_cancelled = true;
        self
    }

    /// Adds another name that reaches the tool.
    pub fn with_alias(mut self, alias: impl Into<String>) -> Self {
        self.aliases.push(alias.into());
        self
    }

    /// Sets the description, in place of the input's doc comment.
    pub fn with_description(mut self, description: impl Into<String>) -> Self {
        self.description = Some(description.into());
        self
    }

    /// Sets what holds for every call. It replaces an earlier [`read_only`](Self::read_only).
    pub fn with_hints(mut self, hints: ToolHints) -> Self {
        self.hints = hints;
        self
    }

    /// Sets the input's JSON Schema, for one that is known only at run time.
    pub fn with_schema(mut self, schema: Value) -> Self {
        self.schema = Some(schema);
        self
    }

    /// Sets how long a call may run.
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Sets how long a result may be.
    pub fn with_result_limit(mut self, limit: ResultLimit) -> Self {
        self.result_limit = limit;
        self
    }
}

impl<I, O> std::fmt::Debug for FnTool<I, O> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FnTool").field("name", &self.name).finish_non_exhaustive()
    }
}

#[async_trait]
impl<I, O> Tool for FnTool<I, O>
where
    I: DeserializeOwned + JsonSchema + Send + Sync + 'static,
    O: Serialize + Send + 'static,
{
    type Input = I;
    type Output = O;

    fn name(&self) -> &str {
        &self.name
    }

    async fn call(&self, input: I, cx: Context) -> Result<Reply<O>, ToolError> {
        (self.call)(input, cx).await
    }

    fn aliases(&self) -> Vec<String> {
        self.aliases.clone()
    }

    fn description(&self) -> String {
        self.description.clone().unwrap_or_else(schema::description_of::<I>)
    }

    fn input_schema(&self) -> Value {
        self.schema.clone().unwrap_or_else(schema::schema_of::<I>)
    }

    fn result_limit(&self) -> ResultLimit {
        self.result_limit
    }

    fn timeout(&self, _: &I) -> Option<Duration> {
        self.timeout
    }

    fn stops_when_cancelled(&self) -> bool {
        self.stops_when_cancelled
    }

    async fn prepare(&self, input: &I, cx: &Context) -> Result<Prepared, ToolError> {
        match &self.declaration {
            Declaration::Accesses(list) => Ok(Prepared::new(list(input))),
            Declaration::Prepare(prepare) => prepare(input, cx).await,
        }
    }

    fn hints(&self) -> ToolHints {
        self.hints.clone()
    }

    fn is_concurrency_safe(&self, _: &I) -> bool {
        self.concurrency_safe
    }

    fn is_destructive(&self, _: &I) -> bool {
        self.destructive
    }
}
