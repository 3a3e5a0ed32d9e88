//! The one place where a tool's types are erased.

use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;

use super::around::AroundCall;
use super::parsed::{ParsedCall, Typed};
use crate::host::Need;
use crate::{Context, McpOrigin, ResultLimit, SessionState, Tool, ToolError, ToolHints};

/// Any [`Tool`], with its types erased. It is cheap to clone. Its methods are the trait's, and
/// [`ToolExt`](crate::ToolExt) renames or wraps it.
#[derive(Clone)]
pub struct AnyTool {
    tool: Arc<dyn ErasedTool>,
    /// `None` for a tool that nobody has renamed or wrapped.
    wrapping: Option<Arc<Wrapping>>,
}

/// What [`ToolExt`](crate::ToolExt) has put round a tool.
#[derive(Clone, Default)]
pub(super) struct Wrapping {
    /// The names that it has been given, oldest first.
    pub(super) names: Vec<String>,
    /// Hooks know a renamed tool by its original name.
    pub(super) shows_original_name: bool,
    pub(super) description: Option<String>,
    pub(super) hides_hints: bool,
    /// Innermost first.
    pub(super) input_changes: Vec<InputChange>,
    /// Innermost first.
    pub(super) around_calls: Vec<AroundCall>,
}

pub(super) type InputChange = Arc<dyn Fn(&mut Value, &Context) + Send + Sync>;

/// Tools that can change while the program runs, such as an MCP server's.
#[async_trait]
pub trait ToolSource: Send + Sync {
    /// The tools as they are now. It must not wait.
    fn tools(&self) -> Vec<AnyTool>;

    /// A number that changes whenever `tools` would. It is asked before every turn.
    fn revision(&self) -> u64;

    /// A stand-in for a tool that the source lacks for now, such as one of a server that is down.
    /// It is never called or listed. If the session's rules would keep it, a model that asks for
    /// `name` reads its description, in place of "There is no tool named…".
    ///
    /// `name` may also be a keyword that the model searches for. This must not wait.
    fn stand_in(&self, name: &str) -> Option<AnyTool> {
        let _ = name;
        None
    }

    /// Ends whatever the source has started.
    async fn shutdown(&self) {}

    /// What the sessions of a runtime with this source must mask.
    #[doc(hidden)] // For the tokens of MCP servers.
    fn secrets(&self) -> Option<crate::Secrets> {
        None
    }
}

impl<T: Tool> From<T> for AnyTool {
    fn from(tool: T) -> Self {
        Self { tool: Arc::new(tool), wrapping: None }
    }
}

impl std::fmt::Debug for AnyTool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("AnyTool").field(&self.name()).finish()
    }
}

/// Declares the erased trait and its one implementation. Each listed method also becomes a method
/// of `AnyTool` that only passes the question on.
macro_rules! forward {
    ($($(#[$attribute:meta])* fn $method:ident(&self $(, $arg:ident: $ty:ty)*) $(-> $ret:ty)?;)*) => {
        trait ErasedTool: Send + Sync {
            $(fn $method(&self $(, $arg: $ty)*) $(-> $ret)?;)*
            fn name(&self) -> &str;
            fn aliases(&self) -> Vec<String>;
            fn description(&self) -> String;
            fn description_in(&self, session: &SessionState) -> Option<String>;
            fn hints(&self) -> ToolHints;
            fn parse(self: Arc<Self>, input: &Value) -> serde_json::Result<Box<dyn ParsedCall>>;
        }

        impl<T: Tool> ErasedTool for T {
            $(fn $method(&self $(, $arg: $ty)*) $(-> $ret)? {
                Tool::$method(self $(, $arg)*)
            })*

            fn name(&self) -> &str {
                Tool::name(self)
            }

            fn aliases(&self) -> Vec<String> {
                Tool::aliases(self)
            }

            fn description(&self) -> String {
                Tool::description(self)
            }

            fn description_in(&self, session: &SessionState) -> Option<String> {
                Tool::description_in(self, session)
            }

            fn hints(&self) -> ToolHints {
                Tool::hints(self)
            }

            fn parse(self: Arc<Self>, input: &Value) -> serde_json::Result<Box<dyn ParsedCall>> {
                Ok(Box::new(Typed { input: T::Input::deserialize(input)?, tool: self }))
            }
        }

        impl AnyTool {
            $(
                #[doc = concat!("See [`Tool::", stringify!($method), "`].")]
                $(#[$attribute])*
                pub fn $method(&self $(, $arg: $ty)*) $(-> $ret)? {
                    self.tool.$method($($arg),*)
                }
            )*
        }
    };
}

forward! {
    fn input_schema(&self) -> Value;
    fn system_prompt(&self) -> Option<String>;
    fn reminder(&self, session: &SessionState) -> Option<String>;
    fn is_enabled(&self, session: &SessionState) -> bool;
    #[doc(hidden)] // For `toolyard-registry` and `toolyard-dispatch`.
    fn need(&self) -> Option<Need>;
    #[doc(hidden)] // For `toolyard-dispatch`.
    fn job_field(&self) -> Option<&'static str>;
    #[doc(hidden)] // For `toolyard-registry` and `toolyard-dispatch`.
    fn leads_from_host(&self) -> bool;
    #[doc(hidden)] // For `toolyard-dispatch`.
    fn has_sandbox(&self) -> bool;
    fn is_deferrable(&self) -> bool;
    fn mcp_origin(&self) -> Option<&McpOrigin>;
    fn result_limit(&self) -> ResultLimit;
    fn stops_when_cancelled(&self) -> bool;
    fn normalize_input(&self, input: &mut Value, cx: &Context);
}

impl AnyTool {
    /// See [`Tool::name`].
    pub fn name(&self) -> &str {
        if let Some(wrapping) = &self.wrapping
            && !wrapping.shows_original_name
            && let Some(latest) = wrapping.names.last()
        {
            return latest;
        }
        self.original_name()
    }

    /// The name that it had before it was [renamed](crate::ToolExt::renamed). Use this to
    /// recognise a particular tool.
    pub fn original_name(&self) -> &str {
        self.tool.name()
    }

    /// See [`Tool::aliases`]. A renamed tool's earlier names are among them.
    pub fn aliases(&self) -> Vec<String> {
        let Some(wrapping) = &self.wrapping else { return self.tool.aliases() };
        let mut all_names = vec![self.original_name().to_owned()];
        all_names.extend(self.tool.aliases());
        all_names.extend_from_slice(&wrapping.names);

        let mut aliases = Vec::new();
        for name in all_names {
            if name != self.name() && !aliases.contains(&name) {
                aliases.push(name);
            }
        }
        aliases
    }

    /// See [`Tool::description`].
    pub fn description(&self) -> String {
        let replaced = self.wrapping.as_ref().and_then(|wrapping| wrapping.description.clone());
        replaced.unwrap_or_else(|| self.tool.description())
    }

    /// See [`Tool::description_in`]. A description that the host has given stays.
    #[doc(hidden)] // For `toolyard-registry`.
    pub fn description_in(&self, session: &SessionState) -> Option<String> {
        if self.wrapping.as_ref().is_some_and(|wrapping| wrapping.description.is_some()) {
            return None;
        }
        self.tool.description_in(session)
    }

    /// See [`Tool::hints`].
    pub fn hints(&self) -> ToolHints {
        let is_hidden = self.wrapping.as_ref().is_some_and(|wrapping| wrapping.hides_hints);
        if is_hidden { ToolHints::default() } else { self.tool.hints() }
    }

    /// Whether both are clones of one tool.
    pub fn is_same(&self, other: &Self) -> bool {
        let wrapping = |tool: &Self| tool.wrapping.as_ref().map(Arc::as_ptr);
        self.has_same_core(other) && wrapping(self) == wrapping(other)
    }

    /// Whether both are one tool, however each is renamed or wrapped.
    #[doc(hidden)] // For `toolyard-dispatch`.
    pub fn has_same_core(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.tool, &other.tool)
    }

    /// The same tool, with its original name as its name and the later ones as aliases.
    #[doc(hidden)] // For `toolyard-dispatch`, which shows this to hooks.
    #[must_use]
    pub fn under_original_name(&self) -> Self {
        if self.name() == self.original_name() {
            return self.clone();
        }
        self.clone().wrapped(|wrapping| wrapping.shows_original_name = true)
    }

    /// Whether a wrapper wants to change the input that a caller sends.
    #[doc(hidden)] // For `toolyard-dispatch`.
    pub fn changes_input(&self) -> bool {
        self.wrapping.as_ref().is_some_and(|wrapping| !wrapping.input_changes.is_empty())
    }

    /// Lets the wrappers change an input, outermost first.
    #[doc(hidden)] // For `toolyard-dispatch`.
    pub fn apply_input_changes(&self, input: &mut Value, cx: &Context) {
        let Some(wrapping) = &self.wrapping else { return };
        for change in wrapping.input_changes.iter().rev() {
            change(input, cx);
        }
    }

    /// Parses an input that has passed the schema.
    #[doc(hidden)] // For `toolyard-dispatch`.
    pub fn parse(&self, input: &Value) -> Result<Box<dyn ParsedCall>, ToolError> {
        let mut parsed = Arc::clone(&self.tool).parse(input).map_err(|error| {
            let name = self.name();
            ToolError::invalid(format!("Invalid input for {name}: {error}. Fix it and call again."))
        })?;
        if let Some(wrapping) = &self.wrapping {
            for around in &wrapping.around_calls {
                parsed = around.wrap(parsed, input.clone());
            }
        }
        Ok(parsed)
    }

    /// A copy with a changed wrapping. Other clones stay as they are.
    pub(super) fn wrapped(mut self, change: impl FnOnce(&mut Wrapping)) -> Self {
        change(Arc::make_mut(self.wrapping.get_or_insert_default()));
        self
    }
}
