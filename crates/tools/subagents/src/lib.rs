//! Tools that hand work to other agents, and tools that shape an agent's own context.
//!
//! [`Subagents`] holds the family's configuration and [adds](Subagents::add_to) its tools to a
//! runtime. It reads no file unless it is given a [`directory`](Subagents::directory).
//!
//! ```
//! use std::sync::Arc;
//!
//! use serde_json::json;
//! use toolyard_core::ToolCall;
//! use toolyard_dispatch::Runtime;
//! use toolyard_subagents::Subagents;
//! use toolyard_test::{ScriptedModel, ScriptedReply};
//!
//! # #[tokio::main] async fn main() -> Result<(), toolyard_core::BoxError> {
//! let model = ScriptedModel::new([ScriptedReply::new().text("It is in src/main.rs.")]);
//! let runtime = Subagents::new().add_to(Runtime::builder()).model(Arc::new(model)).build()?;
//!
//! let task = json!({"description": "Find main", "prompt": "Where is main?", "subagent_type": "Explore"});
//! let session = runtime.session(".")?;
//! let outcome = session.turn([ToolCall::new("a", "Agent", task)]).await;
//! assert_eq!(outcome.results()[0].data["text"], "It is in src/main.rs.");
//! # Ok(()) }
//! ```
//!
//! | Gate | Adds |
//! |-|-|
//! | none | `Agent` (if the session has a model), `Skill` (if there is a skill or a command; a person runs one through [`Skills`]) |
//! | `extra-agents` | The agent types `verification`, `toolyard-guide` and `statusline-setup` |
//! | `fork` | The agent type `fork`, which inherits the conversation |
//! | `teams` | `TeamCreate`, `TeamDelete`, `SendMessage`, `ListPeers`; see also [`coordinator`] |
//! | `worktrees` | `EnterWorktree`, `ExitWorktree` |
//! | `context` | `CtxInspect`, `Snip` |
//! | `workflow` | `Workflow` |
//! | `pull-requests` | `SuggestBackgroundPR` |

mod agent;
mod child;
mod connector;
mod context;
mod family;
mod library;
mod pull_request;
mod rules;
mod shell_text;
mod skill;
mod teams;
mod tool_lists;
mod workflow;
mod worktree;

use std::time::Duration;

pub use connector::{InlineServers, McpConnector};
pub use family::Subagents;
pub use library::Origin;
#[doc(hidden)] // For the facade.
pub use library::{Loaded, PluginParts, far::Definitions};
pub use skill::person::{SkillInfo, Skills};
pub use teams::coordinator::coordinator;

/// The timeout of a call that only waits for others, each of which has its own.
const WHILE_OTHERS_RUN: Duration = Duration::from_secs(24 * 60 * 60);

/// An optional parameter, for which models often send an empty string.
fn given(parameter: Option<&String>) -> Option<&str> {
    parameter.map(|text| text.trim()).filter(|text| !text.is_empty())
}
