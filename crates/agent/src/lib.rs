//! A streaming agent loop: it asks a model, runs its calls while it is still writing, and sends the
//! results back until the model has answered.
//!
//! An [`Agent`] holds a session, a model and the history. Each [`Run`] answers one message and ends
//! in a [`Report`] that says why. A [`Transcript`] keeps the conversation in a file.
//!
//! ```
//! use std::sync::Arc;
//!
//! use serde_json::json;
//! use toolyard_agent::{Agent, End};
//! use toolyard_core::{NoInput, build_tool};
//! use toolyard_dispatch::Runtime;
//! use toolyard_test::{ScriptedModel, ScriptedReply};
//!
//! # #[tokio::main] async fn main() -> Result<(), toolyard_core::BoxError> {
//! let roll = build_tool("Roll", |_: NoInput, _| async { Ok(4) }).harmless();
//! let model = ScriptedModel::new([
//!     ScriptedReply::new().call("Roll", json!({})),
//!     ScriptedReply::new().text("You rolled a 4."),
//! ]);
//!
//! let runtime = Runtime::builder().tool(roll).model(Arc::new(model)).build()?;
//! let mut agent = Agent::new(runtime.session(".")?)?;
//! let report = agent.run("Roll a die.").await;
//! assert!(matches!(report.end, End::Answered));
//! assert_eq!(report.text, "You rolled a 4.");
//! # Ok(()) }
//! ```
//!
//! However a run ends, the agent can go on. If a [suspended](End::Suspended) or dropped run left
//! calls without results, the next run first answers them as interrupted. Thinking, and blocks that
//! toolyard does not know, go back to the model untouched.
//!
//! For long jobs, [`Compaction`] makes room when the model's window fills, [`Steering`] lets the user
//! write during a run, and [`Agent::rewind`] goes back to before one of their messages.

mod agent;
mod changes;
mod context;
mod event;
mod history;
mod instructions;
mod prompt;
mod repetition;
mod reply;
mod report;
mod rewind;
mod room;
mod run;
mod steering;
mod stops;
mod stubs;
mod transcript;

pub use agent::{Agent, MissingModel};
pub use context::{
    Compaction, ContextError, ContextKeeper, ContextStrategy, Fitted, NextRequest, Occasion,
};
#[doc(hidden)]
pub use context::{FORK_MARKER, estimate_block_tokens};
pub use event::AgentEvent;
pub use instructions::ProjectInstructions;
#[doc(hidden)]
pub use instructions::serve_workspace;
pub use report::{End, Report};
pub use rewind::{Rewind, RewindError, Rewound};
pub use run::Run;
pub use steering::Steering;
pub use stubs::replace_results;
pub use transcript::Transcript;
