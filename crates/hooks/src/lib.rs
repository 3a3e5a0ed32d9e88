//! Code of yours that runs around each tool call and around the conversation: in this process, as
//! a command, or on a server.
//!
//! A [`Hook`] hears of events and gives a [`HookReply`] to each. [`Hooks`] holds any number of
//! them, each with its [`HookOptions`], and [`Hooks::from_json`] reads the hooks of a settings file.
//! Give them to a runtime or a session, which runs those that match an event side by side.
//! Hooks of the type `http` need the feature `http`.
//!
//! ```
//! use toolyard_hooks::{HookOptions, HookReply, Hooks, on_pre_tool_use};
//!
//! let freeze = on_pre_tool_use(|call| async move {
//!     Ok(match call.input["file_path"].as_str() {
//!         Some(path) if path.ends_with(".lock") => HookReply::deny("Lock files are frozen."),
//!         _ => HookReply::none(),
//!     })
//! });
//!
//! let mut hooks = Hooks::default();
//! hooks.add_with(freeze, HookOptions::default().matcher("Edit|Write")?.deny_on_failure());
//! assert!(!hooks.is_empty());
//! # Ok::<(), toolyard_hooks::ConfigProblem>(())
//! ```
//!
//! # When hooks disagree
//!
//! Every hook sees the same call, and none sees another's reply. The order in which they finish
//! never matters.
//!
//! | Replies | Outcome |
//! |-|-|
//! | Different decisions | Deny beats defer, which beats ask, which beats allow |
//! | Different inputs | The call is denied |
//! | One allows, another changes the input | The new input stands; the allow does not, since it was given for another call |
//! | Different outputs | The output is withheld, since each may show what the other removed |
//! | An error, a panic or a timeout | A message for the host; with [`HookOptions::deny_on_failure`], a denial too |

mod config;
mod context;
mod conversation;
mod equivalent;
mod event;
mod external;
#[doc(hidden)] // For toolyard-dispatch and toolyard-remote.
pub mod far;
mod hook;
mod hooks;
mod late;
mod merge;
mod occasion;
mod options;
mod protocol;
mod reply;
mod rounds;
mod run;

pub use config::ConfigProblem;
#[doc(hidden)] // For the crates of toolyard that read files.
pub use context::{HookContext, HookOwner};
#[doc(hidden)] // For toolyard-subagents.
pub use conversation::AgentTypeNames;
pub use conversation::{ConversationEvent, HookSession};
pub use event::{HookCall, PendingApproval, ToolFailure, ToolSuccess};
pub use hook::{
    Hook, on_notification, on_permission_request, on_post_compact, on_post_tool_use,
    on_post_tool_use_failure, on_pre_compact, on_pre_tool_use, on_session_end, on_session_start,
    on_stop, on_subagent_start, on_subagent_stop, on_user_prompt_submit,
};
pub use hooks::Hooks;
pub use merge::HookOutcome;
#[doc(hidden)] // Only toolyard-dispatch runs hooks.
pub use occasion::Occasion;
pub use options::HookOptions;
pub use reply::{HookReply, NewOutput};
pub use run::HookFeedback;
#[doc(hidden)] // Only toolyard-dispatch runs hooks.
pub use run::HookKinds;
