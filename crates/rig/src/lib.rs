//! toolyard's tools in a [rig](https://docs.rs/rig-core/0.44) agent, and rig's tools in toolyard.
//!
//! [`dynamic_tools`] hands a session's pool to rig, and each call still goes through validation,
//! hooks, rules and the scheduler. [`from_rig`] and [`from_dynamic`] go the other way.
//!
//! ```
//! use rig_agent::AgentBuilder;
//! use rig_agent::test_utils::{MockAddTool, MockCompletionModel};
//! use toolyard_dispatch::Runtime;
//! use toolyard_rig::{dynamic_tools, from_rig};
//!
//! # #[tokio::main] async fn main() -> Result<(), toolyard_core::BoxError> {
//! # let model = MockCompletionModel::text("Hello.");
//! let add = from_rig(MockAddTool).harmless().concurrency_safe();
//! let session = Runtime::builder().tool(add).build()?.session(".")?;
//!
//! let agent = AgentBuilder::new(model).dynamic_tools(dynamic_tools(&session)).build();
//! agent.prompt("Hello?").max_turns(20).await?;
//! # Ok(()) }
//! ```
//!
//! This is the one toolyard crate with another project's types in its signatures: rig 0.44's,
//! behind the default feature `rig-0-44`.

#[cfg(feature = "rig-0-44")]
mod export;
#[cfg(feature = "rig-0-44")]
mod import;

#[cfg(feature = "rig-0-44")]
pub use export::dynamic_tools;
#[cfg(feature = "rig-0-44")]
pub use import::{from_dynamic, from_rig};
