//! The trait for in-process hooks, and its closure adapters.

use toolyard_core::{BoxError, async_trait};

use crate::{ConversationEvent, HookCall, HookReply, PendingApproval, ToolFailure, ToolSuccess};

/// A hook in this process. Each method does nothing by default.
///
/// A method's future is dropped when it times out or the call is cancelled, so it must not block.
///
/// This hook refuses to let any tool write a lock file:
///
/// ```
/// use toolyard_core::{Access, BoxError, async_trait};
/// use toolyard_hooks::{Hook, HookCall, HookReply, Hooks};
///
/// struct KeepLockFiles;
///
/// #[async_trait]
/// impl Hook for KeepLockFiles {
///     async fn pre_tool_use(&self, call: &HookCall) -> Result<HookReply, BoxError> {
///         for access in call.cx.accesses() {
///             if let Access::Write(path) = access
///                 && path.resolved().ends_with("Cargo.lock")
///             {
///                 return Ok(HookReply::deny("Change Cargo.toml, and let cargo update the lock."));
///             }
///         }
///         Ok(HookReply::none())
///     }
/// }
///
/// let mut hooks = Hooks::default();
/// hooks.add(KeepLockFiles);
/// ```
#[async_trait]
pub trait Hook: Send + Sync + 'static {
    /// A call is valid, and permission is about to be decided.
    async fn pre_tool_use(&self, _call: &HookCall) -> Result<HookReply, BoxError> {
        Ok(HookReply::none())
    }

    /// A person is about to be asked. The hook may answer instead.
    async fn permission_request(&self, _pending: &PendingApproval) -> Result<HookReply, BoxError> {
        Ok(HookReply::none())
    }

    /// A call has succeeded. Its result has been neither stored nor shown.
    async fn post_tool_use(&self, _success: &ToolSuccess) -> Result<HookReply, BoxError> {
        Ok(HookReply::none())
    }

    /// A call ran and failed. Invalid and denied calls never get here.
    async fn post_tool_use_failure(&self, _failure: &ToolFailure) -> Result<HookReply, BoxError> {
        Ok(HookReply::none())
    }

    /// A conversation begins or goes on. `kind` is `startup`, `resume` or `compact`. A note goes to
    /// the model.
    async fn session_start(&self, _event: &ConversationEvent) -> Result<HookReply, BoxError> {
        Ok(HookReply::none())
    }

    /// The user has written `text`. A note goes to the model with it. A denial drops the message,
    /// and only the person sees why.
    async fn user_prompt_submit(&self, _event: &ConversationEvent) -> Result<HookReply, BoxError> {
        Ok(HookReply::none())
    }

    /// The model has answered with `text`. A denial or a note sends it back to work, eight times in
    /// a row at most.
    async fn stop(&self, _event: &ConversationEvent) -> Result<HookReply, BoxError> {
        Ok(HookReply::none())
    }

    /// A sub-agent of the type `kind` begins. A note goes to its model.
    async fn subagent_start(&self, _event: &ConversationEvent) -> Result<HookReply, BoxError> {
        Ok(HookReply::none())
    }

    /// A sub-agent of the type `kind` has answered with `text`. The effects are those of
    /// [`stop`](Self::stop).
    async fn subagent_stop(&self, _event: &ConversationEvent) -> Result<HookReply, BoxError> {
        Ok(HookReply::none())
    }

    /// The history is about to be summarised. `kind` is `manual` or `auto`. A denial prevents it.
    async fn pre_compact(&self, _event: &ConversationEvent) -> Result<HookReply, BoxError> {
        Ok(HookReply::none())
    }

    /// The history has been summarised as `text`. `kind` is `manual` or `auto`.
    async fn post_compact(&self, _event: &ConversationEvent) -> Result<HookReply, BoxError> {
        Ok(HookReply::none())
    }

    /// The conversation ends, for the reason `kind`.
    async fn session_end(&self, _event: &ConversationEvent) -> Result<HookReply, BoxError> {
        Ok(HookReply::none())
    }

    /// A person is wanted. `kind` is such as `permission_prompt`, and `text` says what for.
    async fn notification(&self, _event: &ConversationEvent) -> Result<HookReply, BoxError> {
        Ok(HookReply::none())
    }
}

macro_rules! closure_adapter {
    ($adapter:ident, $method:ident, $event:ty) => {
        #[doc = concat!("A hook that runs a closure as [`Hook::", stringify!($method), "`].")]
        pub fn $adapter<F, Fut>(closure: F) -> impl Hook
        where
            F: Fn($event) -> Fut + Send + Sync + 'static,
            Fut: Future<Output = Result<HookReply, BoxError>> + Send + 'static,
        {
            struct Adapter<F>(F);

            #[async_trait]
            impl<F, Fut> Hook for Adapter<F>
            where
                F: Fn($event) -> Fut + Send + Sync + 'static,
                Fut: Future<Output = Result<HookReply, BoxError>> + Send + 'static,
            {
                async fn $method(&self, event: &$event) -> Result<HookReply, BoxError> {
                    (self.0)(event.clone()).await
                }
            }

            Adapter(closure)
        }
    };
}

closure_adapter!(on_pre_tool_use, pre_tool_use, HookCall);
closure_adapter!(on_permission_request, permission_request, PendingApproval);
closure_adapter!(on_post_tool_use, post_tool_use, ToolSuccess);
closure_adapter!(on_post_tool_use_failure, post_tool_use_failure, ToolFailure);
closure_adapter!(on_session_start, session_start, ConversationEvent);
closure_adapter!(on_user_prompt_submit, user_prompt_submit, ConversationEvent);
closure_adapter!(on_stop, stop, ConversationEvent);
closure_adapter!(on_subagent_start, subagent_start, ConversationEvent);
closure_adapter!(on_subagent_stop, subagent_stop, ConversationEvent);
closure_adapter!(on_pre_compact, pre_compact, ConversationEvent);
closure_adapter!(on_post_compact, post_compact, ConversationEvent);
closure_adapter!(on_session_end, session_end, ConversationEvent);
closure_adapter!(on_notification, notification, ConversationEvent);
