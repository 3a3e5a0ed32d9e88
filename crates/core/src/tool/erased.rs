//! The one place where a tool's types are erased.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    Block, Context, ContextChange, McpOrigin, Opinion, Prepared, ResultLimit, SessionState, Tool,
    ToolError,
};

/// Any [`Tool`], with its types erased. It is cheap to clone. Its methods are the trait's.
#[derive(Clone)]
pub struct AnyTool(Arc<dyn ErasedTool>);

/// Tools that can change while the program runs, such as an MCP server's.
#[async_trait]
pub trait ToolSource: Send + Sync {
    /// The tools as they are now. It must not wait.
    fn tools(&self) -> Vec<AnyTool>;

    /// A number that changes whenever `tools` would. It is asked before every turn.
    fn revision(&self) -> u64;

    /// Ends whatever the source has started.
    async fn shutdown(&self) {}
}

impl<T: Tool> From<T> for AnyTool {
    fn from(tool: T) -> Self {
        Self(Arc::new(tool))
    }
}

impl std::fmt::Debug for AnyTool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("AnyTool").field(&self.name()).finish()
    }
}

/// Declares the erased trait, its one implementation and `AnyTool`'s methods from one list.
macro_rules! forward {
    ($(fn $method:ident(&self $(, $arg:ident: $ty:ty)*) $(-> $ret:ty)?;)*) => {
        trait ErasedTool: Send + Sync {
            $(fn $method(&self $(, $arg: $ty)*) $(-> $ret)?;)*
            fn parse(self: Arc<Self>, input: &Value) -> serde_json::Result<Box<dyn ParsedCall>>;
        }

        impl<T: Tool> ErasedTool for T {
            $(fn $method(&self $(, $arg: $ty)*) $(-> $ret)? {
                Tool::$method(self $(, $arg)*)
            })*

            fn parse(self: Arc<Self>, input: &Value) -> serde_json::Result<Box<dyn ParsedCall>> {
                Ok(Box::new(Typed { input: T::Input::deserialize(input)?, tool: self }))
            }
        }

        impl AnyTool {
            $(
                #[doc = concat!("See [`Tool::", stringify!($method), "`].")]
                pub fn $method(&self $(, $arg: $ty)*) $(-> $ret)? {
                    self.0.$method($($arg),*)
                }
            )*
        }
    };
}

forward! {
    fn name(&self) -> &str;
    fn aliases(&self) -> Vec<String>;
    fn description(&self) -> String;
    fn input_schema(&self) -> Value;
    fn system_prompt(&self) -> Option<String>;
    fn is_enabled(&self, session: &SessionState) -> bool;
    fn is_deferrable(&self) -> bool;
    fn mcp_origin(&self) -> Option<&McpOrigin>;
    fn result_limit(&self) -> ResultLimit;
    fn stops_when_cancelled(&self) -> bool;
    fn normalize_input(&self, input: &mut Value, cx: &Context);
}

impl AnyTool {
    /// Parses an input that has passed the schema.
    #[doc(hidden)] // For `toolyard-dispatch`.
    pub fn parse(&self, input: &Value) -> Result<Box<dyn ParsedCall>, ToolError> {
        Arc::clone(&self.0).parse(input).map_err(|error| {
            let name = self.name();
            ToolError::invalid(format!("Invalid input for {name}: {error}. Fix it and call again."))
        })
    }

    /// Whether both are clones of one tool.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// A tool together with one parsed input. The methods are those of [`Tool`].
#[async_trait]
pub trait ParsedCall: Send + Sync {
    /// The call as plain text.
    fn render(&self) -> Option<String>;
    /// How long it may run.
    fn timeout(&self) -> Option<Duration>;
    /// Validates and prepares the call, and resolves its paths.
    async fn prepare(&self, cx: &Context) -> Result<Prepared, ToolError>;
    /// The tool's own opinion.
    async fn check_permissions(&self, cx: &Context) -> Opinion;
    /// Runs the call.
    async fn call(self: Box<Self>, cx: Context) -> Result<Output, ToolError>;
}

/// A [`Reply`](crate::Reply) with its data turned into JSON and blocks.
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

struct Typed<T: Tool> {
    tool: Arc<T>,
    input: T::Input,
}

#[async_trait]
impl<T: Tool> ParsedCall for Typed<T> {
    fn render(&self) -> Option<String> {
        self.tool.render_call(&self.input)
    }

    fn timeout(&self) -> Option<Duration> {
        self.tool.timeout(&self.input)
    }

    async fn prepare(&self, cx: &Context) -> Result<Prepared, ToolError> {
        let Self { tool, input } = self;
        tool.validate_input(input, cx).await?;
        let mut prepared = tool.prepare(input, cx).await?;
        prepared.read_only |= tool.is_read_only(input);
        prepared.concurrency_safe |= tool.is_concurrency_safe(input);
        prepared.destructive |= tool.is_destructive(input);
        prepared.resolve_paths(cx).await
    }

    async fn check_permissions(&self, cx: &Context) -> Opinion {
        self.tool.check_permissions(&self.input, cx).await
    }

    async fn call(self: Box<Self>, cx: Context) -> Result<Output, ToolError> {
        let Self { tool, input } = *self;
        let reply = tool.call(input, cx).await?;
        let data = serde_json::to_value(&reply.data).map_err(|error| {
            ToolError::failed("The tool ran, but its output is not JSON. Tell the user.")
                .with_source(error)
        })?;
        let blocks = reply.blocks.or_else(|| tool.to_blocks(&reply.data));
        Ok(Output {
            blocks: blocks.unwrap_or_else(|| match &data {
                Value::Null => Vec::new(),
                Value::String(text) => vec![Block::text(text)],
                other => vec![Block::text(other.to_string())],
            }),
            data,
            rendered: tool.render_result(&reply.data),
            follow_ups: reply.follow_ups,
            changes: reply.changes,
            meta: reply.meta,
        })
    }
}
