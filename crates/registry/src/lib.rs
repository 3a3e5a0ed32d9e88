//! Which tools a session has, how a model is told about them, and what input they accept.
//!
//! A [`Registry`] holds every tool, each behind a [`Gate`], and is shared by all sessions. A
//! [`Pool`] is one session's share of it: it writes definitions in any
//! [`Dialect`](toolyard_core::Dialect) and finds the [`Entry`] for a call, which checks the input.
//!
//! ```
//! use std::sync::Arc;
//! use serde_json::json;
//! use toolyard_core::{Dialect, SessionState, build_tool};
//! use toolyard_registry::{Gate, Pool, Registry};
//!
//! /// Double a number.
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Double {
//!     n: i32,
//! }
//!
//! let double = build_tool("Double", |input: Double, _| async move { Ok(input.n * 2) });
//! let mut registry = Registry::new();
//! registry.add(double, Gate::flag("maths"))?;
//! registry.enable("maths");
//!
//! let pool = Pool::new(Arc::new(registry), &SessionState::default(), &|_| true);
//! assert_eq!(pool.definitions(Dialect::OpenAi)[0]["function"]["name"], "Double");
//!
//! let input = pool.find("Double").and_then(|entry| entry.check_input(&json!({"n": "3"})));
//! assert_eq!(input.ok(), Some(json!({"n": 3})));
//! # Ok::<(), toolyard_registry::RegistryError>(())
//! ```
//!
//! When a pool's definitions pass [a threshold](Registry::defer_above), the tools that allow it are
//! deferred: the model sees only their names, and loads them with a `ToolSearch` tool that the pool
//! adds by itself. `toolyard-dispatch` gives each session a pool, and keeps it up to date.

mod definition;
mod entry;
mod error;
mod gate;
mod input;
mod nearest;
mod patterns;
mod pool;
mod registry;
mod schema;
mod search;
mod validator;

pub use entry::Entry;
pub use error::{RegistryError, RestoreError};
pub use gate::Gate;
pub use pool::Pool;
pub use registry::Registry;
