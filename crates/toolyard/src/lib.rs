//! The tool runtime for LLM agents: it turns a model's tool calls into checked, scheduled and
//! bounded actions, and those into results.
//!
//! A [`Runtime`] holds tools, rules and hooks. A [`Session`] is one conversation, and a
//! [turn](Session::turn) runs the calls of one assistant message.
//!
//! ```
//! use schemars::JsonSchema;
//! use serde::Deserialize;
//! use serde_json::json;
//! use toolyard::prelude::*;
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
//! })
//! .read_only()
//! .concurrency_safe();
//!
//! let runtime = Runtime::builder().default_tools().tool(count).allow("WordCount").build()?;
//! let session = runtime.session(".")?;
//! let tools = session.definitions(Dialect::Anthropic); // goes into your own request
//!
//! let calls = [ToolCall::new("a", "WordCount", json!({"text": "one two"}))];
//! let outcome = session.turn(calls).await; // one result per call, in order
//! assert_eq!(outcome.results()[0].text(), "2");
//! # Ok(()) }
//! ```
//!
//! No settings file is read unless you ask. [`Settings`] loads the user's, the project's and an
//! administrator's:
//!
//! ```no_run
//! use toolyard::prelude::*;
//!
//! let settings = Settings::loader(".").trust(Trust::Trusted).load()?;
//! let runtime = Runtime::builder().default_tools().settings(&settings).build()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! All of `toolyard-core` and `toolyard-dispatch` is at the root. Each other layer is a module:
//! [`tools`], [`permissions`], [`hooks`], [`registry`], [`disk`], [`media`], [`process`] and, with their
//! features, `agent`, `providers`, `remote` and `mcp`.
//!
//! # Features
//!
//! All but the `mcp` ones are on by default.
//!
//! | Feature | Adds |
//! |-|-|
//! | `agent` | A ready-made loop |
//! | `undo` | Undo for what commands, hooks and other tools change in the working directories |
//! | `hooks-http` | Hooks of the type `http` |
//! | `providers` | Clients for the model APIs of Anthropic, OpenAI and Gemini |
//! | `remote` | Sessions whose tools run in a container or over SSH, and the worker for them |
//! | `fs` | Read, Edit, Write, NotebookEdit, ApplyPatch |
//! | `image`, `pdf` | Those kinds of file, for Read and WebFetch, and their checkers in [`media`] |
//! | `search` | Grep, Glob |
//! | `shell` | Bash, PowerShell, TaskOutput, TaskStop, and the sandbox |
//! | `terminal`, `monitor` | Terminal and TerminalCapture; Monitor. Behind gates of those names |
//! | `repl` | Repl, behind the gates `repl` and `experimental` together |
//! | `lsp` | LSP, behind the gate `lsp` |
//! | `planning` | TodoWrite, the task list, plan mode, AskUserQuestion |
//! | `triggers` | Sleep, the cron tools, PushNotification, SendUserFile |
//! | `triggers-http` | RemoteTrigger, SubscribePR, and notifications by webhook |
//! | `subagents` | Agent and Skill; behind gates, forks, teams, worktrees, workflows and context tools |
//! | `web` | WebFetch, WebSearch |
//! | `mcp`, `mcp-http`, `mcp-oauth` | Tools from MCP servers on stdio, over HTTP, and behind a sign-in |
//! | `mcp-server`, `mcp-server-http` | A pool as an MCP server on stdio, and over HTTP |
//! | `browser` | WebBrowser, behind the gate `browser` |

mod builder;
mod config;
#[cfg(feature = "remote")]
pub mod remote;
mod settings;
pub mod tools;

pub use builder::RuntimeBuilderExt;
pub use settings::{Settings, SettingsFile, SettingsLoader, SettingsProblem, Trust};
#[cfg(feature = "agent")]
pub use toolyard_agent as agent;
pub use toolyard_core::*;
pub use toolyard_disk as disk;
pub use toolyard_dispatch::*;
#[cfg(any(feature = "mcp", feature = "mcp-server"))]
pub use toolyard_mcp as mcp;
pub use toolyard_media as media;
pub use toolyard_process as process;
#[cfg(feature = "providers")]
pub use toolyard_providers as providers;
#[cfg(feature = "undo")]
pub use toolyard_undo as undo;

/// What most hosts and tool authors need: `use toolyard::prelude::*`.
pub mod prelude {
    pub use crate::hooks::{
        ConversationEvent, Hook, HookCall, HookOptions, HookReply, Hooks, on_notification,
        on_permission_request, on_post_compact, on_post_tool_use, on_post_tool_use_failure,
        on_pre_compact, on_pre_tool_use, on_session_end, on_session_start, on_stop,
        on_subagent_start, on_subagent_stop, on_user_prompt_submit,
    };
    pub use crate::{
        Access, Answer, Block, BoxError, Budget, CallResult, Context, Dialect, EnvPolicy,
        FailureKind, Mode, NamedAccess, NoInput, Outcome, PathAccess, PermissionRequest, Prepared,
        Prompter, Reply, Runtime, RuntimeBuilderExt, Session, Settings, Snapshot, Stop, Suspension,
        Tool, ToolCall, ToolError, ToolExt, Trust, async_trait, build_tool,
    };
}
