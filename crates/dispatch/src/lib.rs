//! Turns a model's tool calls into results: checked, permitted, scheduled and bounded.
//!
//! A [`Runtime`] holds the tools, rules and hooks, and is built once. A [`Session`] is one
//! conversation. A [`Turn`] runs the calls of one assistant message and gives an [`Outcome`], with
//! exactly one result per call, in order, whatever went wrong.
//!
//! ```
//! use schemars::JsonSchema;
//! use serde::Deserialize;
//! use serde_json::json;
//! use toolyard_core::{Dialect, ToolCall, build_tool};
//! use toolyard_dispatch::Runtime;
//!
//! /// Count the words in a text.
//! #[derive(Deserialize, JsonSchema)]
//! struct Count {
//!     text: String,
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let count = build_tool("WordCount", |input: Count, _cx| async move {
//!     Ok(input.text.split_whitespace().count())
//! });
//! let runtime = Runtime::builder().tool(count).allow("WordCount").build()?;
//! let session = runtime.session(".")?;
//!
//! let tools = session.definitions(Dialect::Anthropic); // goes into your own request
//! assert_eq!(tools[0]["name"], "WordCount");
//!
//! let outcome = session.turn([ToolCall::new("a", "WordCount", json!({"text": "one two"}))]).await;
//! assert_eq!(outcome.results()[0].text(), "2");
//! # Ok(()) }
//! ```
//!
//! Tools and messages come from `toolyard-core`. The other layers that these types name are here as
//! [`disk`], [`hooks`], [`permissions`] and [`registry`].
//!
//! # Scheduling
//!
//! Calls are validated and permitted in order, each when its turn comes. Consecutive
//! concurrency-safe calls then overlap, ten at most by default; any other call runs alone. This
//! holds between simultaneous turns on one session too. [`Turn::stream`] starts each call while
//! the model is still writing the next.

// A map of the source. Each module imports only from those above it, which a test enforces.
//
//   audit, error, events, stop,     plain data
//   suspension, outcome, version, lasting,
//   conversation_access, milestone
//   workspace                       what passes between a host and its worker
//   tool_changes, config            what a runtime was built with
//   state                           what the calls of a session or a turn share
//   call                            one call, and the seam by which a tool gets back in
//   pipeline                        the seven stages; start reading here
//   running, scheduler              runs a turn's calls through the pipeline
//   nested                          the other side of that seam
//   streaming, turn, snapshot,      what a host holds
//   session, runtime
//   mirror                          what a worker holds

mod audit;
mod call;
mod config;
mod conversation_access;
mod error;
mod events;
mod lasting;
mod milestone;
mod mirror;
mod nested;
mod outcome;
mod pipeline;
mod running;
mod runtime;
mod scheduler;
mod session;
mod snapshot;
mod state;
mod stop;
mod streaming;
mod suspension;
mod tool_changes;
mod turn;
mod version;
#[doc(hidden)] // For `toolyard-remote`.
pub mod workspace;

#[doc(hidden)]
pub use conversation_access::ConversationAccess;
pub use error::SetupError;
pub use events::{Event, EventKind, EventSink, Events, event_channel};
pub use lasting::LastingCalls;
pub use milestone::Milestone;
#[doc(hidden)] // For `toolyard-remote`.
pub use mirror::{Mirror, call::MirroredCall};
pub use outcome::Outcome;
pub use runtime::Runtime;
pub use runtime::builder::RuntimeBuilder;
pub use session::Session;
pub use session::builder::SessionBuilder;
pub use snapshot::Snapshot;
#[doc(hidden)]
pub use state::touched::TouchedPaths;
pub use stop::{Cascade, Stop};
pub use streaming::StreamingTurn;
pub use suspension::Suspension;
pub use turn::Turn;
pub use {
    toolyard_disk as disk, toolyard_hooks as hooks, toolyard_permissions as permissions,
    toolyard_registry as registry,
};
