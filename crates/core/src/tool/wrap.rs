//! Renaming, re-describing and wrapping a tool.

use std::sync::Arc;

use serde_json::Value;

use super::around::{AroundCall, WrappedCall};
use crate::{AnyTool, Context, IntoReply, ToolError};

/// Renames, re-describes or wraps any tool: a built-in one, your own, or an [`AnyTool`].
///
/// The result is still that tool in every other way. It declares the same accesses, and the rules
/// and hooks that were written for it still apply. The methods can be chained; a later wrapper goes
/// round an earlier one.
///
/// ```
/// use toolyard_core::{NoInput, ToolExt, build_tool};
///
/// let clock = build_tool("Clock", |_: NoInput, _cx| async { Ok("12:00") });
/// let wrapped = clock.renamed("time").with_description("Tell the time.").around_call(
///     |call, _cx| async move {
///         let reply = call.run().await?;
///         Ok(reply.with_added_text("The time zone is UTC."))
///     },
/// );
/// assert_eq!(wrapped.name(), "time");
/// assert_eq!(wrapped.aliases(), ["Clock"]);
/// ```
pub trait ToolExt: Into<AnyTool> + sealed::Sealed {
    /// Gives the model another name to call it by.
    ///
    /// The earlier name becomes an alias, so rules, hook matchers and nested calls may use either.
    /// Hooks and prompters are told the [original name](AnyTool::original_name), because they often
    /// test it.
    #[must_use]
    fn renamed(self, name: impl Into<String>) -> AnyTool {
        self.into().wrapped(|wrapping| {
            wrapping.names.push(name.into());
            wrapping.shows_original_name = false;
        })
    }

    /// Replaces all that the model is told about it. Some descriptions hold a list, as Agent's does
    /// of the agents. To keep that, build the new text from [`AnyTool::description`].
    #[must_use]
    fn with_description(self, description: impl Into<String>) -> AnyTool {
        self.into().wrapped(|wrapping| wrapping.description = Some(description.into()))
    }

    /// Withdraws what its [hints](crate::ToolHints) promise, such as that it only reads. Use this
    /// with a [wrapper](Self::around_call) that does more than the tool.
    #[must_use]
    fn without_hints(self) -> AnyTool {
        self.into().wrapped(|wrapping| wrapping.hides_hints = true)
    }

    /// Changes each input that the model, or another tool, sends to it.
    ///
    /// `change` gets input that fits the schema, and runs before anything else looks at it. Hooks,
    /// rules and the prompt therefore judge the input that will really run. Deny and ask rules also
    /// judge the input as it was sent. If a hook or a person then edits the input, it is not changed
    /// again.
    ///
    /// `change` must not block, and must always make the same change to the same input. It runs again
    /// when a suspended call is resumed, and an approval holds only for the input that it was given for.
    #[must_use]
    fn change_input(
        self,
        change: impl Fn(&mut Value, &Context) + Send + Sync + 'static,
    ) -> AnyTool {
        self.into().wrapped(|wrapping| wrapping.input_changes.push(Arc::new(change)))
    }

    /// Runs your code round each call that has been permitted.
    ///
    /// `wrapper` may do something first, then [run](WrappedCall::run) the call or fail without
    /// running it, and then change the reply or the error. As with [`build_tool`](crate::build_tool),
    /// it returns a [`Reply`](crate::Reply) or any serialisable value.
    ///
    /// The wrapper shares the call's timeout, and its permission covers only what the tool declared.
    /// To touch anything else, use [`Context::call_tool`] or [`Context::ask_permission`], and add
    /// [`without_hints`](Self::without_hints). To keep something from the model, use a post-hook
    /// instead, which also deletes the files that hold a long output.
    #[must_use]
    fn around_call<F, Fut, R>(self, wrapper: F) -> AnyTool
    where
        F: Fn(WrappedCall, Context) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<R, ToolError>> + Send + 'static,
        R: IntoReply,
    {
        self.into().wrapped(|wrapping| wrapping.around_calls.push(AroundCall::new(wrapper)))
    }
}

impl<T: Into<AnyTool>> ToolExt for T {}

mod sealed {
    pub trait Sealed {}
    impl<T: Into<crate::AnyTool>> Sealed for T {}
}
