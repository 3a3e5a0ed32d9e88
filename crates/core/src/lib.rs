//! The [`Tool`] trait, and the types that join toolyard's layers.
//!
//! A tool has a typed input and output. Before each call it says what the call will touch, as a
//! list of [`Access`]es; rules, safety checks and prompts all work on that list, so a tool holds no
//! permission code. A tool that says nothing runs alone and needs approval.
//!
//! ```
//! use schemars::JsonSchema;
//! use serde::Deserialize;
//! use toolyard_core::{Access, PathAccess, Tool, build_tool};
//!
//! /// Count the lines of a file.
//! #[derive(Deserialize, JsonSchema)]
//! struct Count {
//!     path: String,
//! }
//!
//! let count = build_tool("LineCount", |input: Count, cx| async move {
//!     let text = tokio::fs::read_to_string(cx.approved_path(&input.path)?).await?;
//!     Ok(text.lines().count())
//! })
//! .accesses(|input| vec![Access::Read(PathAccess::file(&input.path))])
//! .read_only()
//! .concurrency_safe();
//!
//! assert_eq!(count.description(), "Count the lines of a file.");
//! ```
//!
//! `toolyard-dispatch` runs tools, and `toolyard-test` tries one out.
//!
//! # What is here, by topic
//!
//! The first type of each group is the one to start with.
//!
//! ## Writing a tool
//!
//! - [`build_tool`] makes an [`FnTool`] from a closure. [`Tool`] is the trait, for everything else.
//! - Input and output: [`Reply`], [`NoInput`], [`IntoReply`], [`ResultLimit`], [`ContextChange`].
//! - Failure: [`ToolError`] in a tool; [`Failure`], [`FailureKind`] and [`BoxError`] in a host.
//! - The running call: [`Context`], with its [`Directories`], [`Progress`], [`Cancellation`] and
//!   [`TurnValues`].
//!
//! ## Changing and collecting tools
//!
//! - [`ToolExt`] renames or wraps any tool. A wrapper runs a [`WrappedCall`].
//! - [`AnyTool`] is a tool without its types. A [`ToolSource`] has tools that come and go, and an
//!   [`McpOrigin`] says which server one is from.
//!
//! ## Saying what a call touches
//!
//! - [`Prepared`] lists the call's [`Access`]es, and each [`Preview`] that a prompt shows.
//! - [`ToolHints`] say what holds for every call of a tool.
//! - The kinds of access: [`PathAccess`] with its [`Extent`], [`RunAccess`] with its
//!   [`Confinement`], [`HostAccess`] and [`NamedAccess`].
//!
//! ## Permission
//!
//! - A [`Prompter`] puts a [`PermissionRequest`] to a person, and returns an [`Answer`]. Rules that
//!   the person wants to [`Remember`] go to a [`RuleStore`].
//!   The request says how far the call is [`Undoable`].
//! - The [`Mode`] settles what no rule does ([`UnknownMode`] is a misspelt one). A decision is a
//!   [`Verdict`], and a tool or a hook may give an [`Opinion`].
//! - A running call can consult the [`Policy`], which gives a sandbox its [`PathLimits`].
//!
//! ## State that lasts for a conversation
//!
//! - [`SessionState`] holds all of it. In a sub-agent it has an [`AgentLabel`].
//! - Your own state is an [`Extension`], kept in [`Extensions`]. It says what a sub-agent of each
//!   [`ChildKind`] will [`Inherit`], hears what the model has [`Forgotten`], and guards what it
//!   saved with [`check_format_version`].
//! - Background work is a [`Job`] among the session's [`Jobs`], from its [`JobSpec`] to its
//!   [`JobEnd`]. News for the model waits in the [`Inbox`].
//! - Limits and privacy: [`Budget`] and [`BudgetLimit`], [`Secrets`] and [`SecretFilter`],
//!   [`EnvPolicy`], [`StateDir`].
//!
//! ## Messages
//!
//! - A [`Message`] has a [`Role`] and [`Block`]s, such as a [`ToolCall`] or a [`ToolResult`]. The
//!   host gets more of each result than the model does, as a [`CallResult`].
//! - A [`Dialect`] reads and writes one API's JSON, or fails with a [`DialectError`].
//!
//! ## Models
//!
//! - A [`Model`] takes a [`ModelRequest`], and gives a [`ModelStream`] of [`ModelEvent`]s.
//!   [`ModelInfo`] says what it can do.
//! - The stream ends in a [`ModelReply`], with its [`StopReason`], its [`Usage`] and perhaps a
//!   [`Refusal`], or in a [`ModelError`] of some [`ModelErrorKind`].
//! - A [`Conversation`] is the exchange that a call came from.

mod access;
mod approval;
mod cancellation;
mod context;
mod dialect;
mod error;
#[doc(hidden)] // For remote workspaces, and changes with their protocol.
pub mod far;
mod format_version;
#[doc(hidden)] // The contract with `toolyard-dispatch`, which changes with it.
pub mod host;
mod message;
mod model;
mod path;
mod policy;
mod session;
#[doc(hidden)] // Shared by toolyard's own crates, and changes with them.
pub mod support;
mod tool;
#[doc(hidden)] // Shared with `toolyard-registry` and `toolyard-providers`, and changes with them.
pub mod wire;

pub use access::{Access, Confinement, HostAccess, NamedAccess, RunAccess};
pub use approval::{Answer, PermissionRequest, Prompter, Remember, RuleStore, Undoable};
pub use async_trait::async_trait;
pub use cancellation::Cancellation;
pub use context::{Context, Directories, Progress};
pub use dialect::{Dialect, DialectError};
pub use error::{BoxError, Failure, FailureKind, ToolError};
pub use format_version::check_format_version;
pub use message::{Block, CallResult, Message, Role, ToolCall, ToolResult};
pub use model::conversation::Conversation;
pub use model::error::{ModelError, ModelErrorKind};
pub use model::usage::Usage;
pub use model::{
    Model, ModelEvent, ModelInfo, ModelReply, ModelRequest, ModelStream, Refusal, StopReason,
};
pub use path::{Extent, PathAccess};
pub use policy::{Mode, Opinion, PathLimits, Policy, UnknownMode, Verdict};
pub use session::budget::{Budget, BudgetLimit};
pub use session::environment::EnvPolicy;
pub use session::extensions::{ChildKind, Extension, Extensions, Forgotten, Inherit};
pub use session::inbox::Inbox;
pub use session::jobs::{Job, JobEnd, JobSpec, Jobs};
#[doc(hidden)] // For `toolyard-shell` and `toolyard-dispatch`.
pub use session::private_files::PrivateFiles;
pub use session::secrets::{SecretFilter, Secrets};
pub use session::state_dir::StateDir;
pub use session::turn_values::TurnValues;
pub use session::{AgentLabel, SessionState};
pub use tool::around::WrappedCall;
pub use tool::closure::{FnTool, build_tool};
pub use tool::erased::{AnyTool, ToolSource};
pub use tool::hints::ToolHints;
pub use tool::prepared::{Checkpointing, Equivalent, PersonsQuestion, Prepared, Preview};
pub use tool::reply::{ContextChange, IntoReply, Reply};
pub use tool::schema::NoInput;
pub use tool::wrap::ToolExt;
pub use tool::{McpOrigin, ResultLimit, Tool};
