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
//! | To | See |
//! |-|-|
//! | Write a tool | [`build_tool`] or [`Tool`], [`Context`], [`Reply`], [`ToolError`] |
//! | Say what a call touches | [`Prepared`], [`Access`] |
//! | Keep state or work across calls | [`Extension`], [`Jobs`], [`Inbox`] |
//! | Ask a person | [`Prompter`] |
//! | Plug in a model | [`Model`], [`Message`], [`Dialect`] |
//!
//! `toolyard-dispatch` runs tools, and `toolyard-test` tries one out.

mod access;
mod approval;
mod cancellation;
mod context;
mod dialect;
mod error;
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
pub use approval::{Answer, PermissionRequest, Prompter, Remember, RuleStore};
pub use async_trait::async_trait;
pub use cancellation::Cancellation;
pub use context::{Context, Directories, Progress};
pub use dialect::{Dialect, DialectError};
pub use error::{BoxError, Failure, FailureKind, ToolError};
#[doc(hidden)] // For the stored formats of the other toolyard crates.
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
pub use session::secrets::{SecretFilter, Secrets};
pub use session::state_dir::StateDir;
pub use session::turn_values::TurnValues;
pub use session::{AgentLabel, SessionState};
pub use tool::closure::{FnTool, build_tool};
pub use tool::erased::{AnyTool, ToolSource};
pub use tool::prepared::{Equivalent, Prepared, Preview};
pub use tool::reply::{ContextChange, IntoReply, Reply};
pub use tool::schema::NoInput;
pub use tool::{McpOrigin, ResultLimit, Tool};
