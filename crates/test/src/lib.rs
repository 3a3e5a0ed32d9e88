//! Test your tools and agents with no network and no person.
//!
//! [`ToolBench`] runs a tool through the real pipeline in a scratch folder. [`ScriptedModel`] plays
//! a model, and [`RecordingPrompter`] a person.
//!
//! ```
//! use schemars::JsonSchema;
//! use serde::Deserialize;
//! use serde_json::json;
//! use toolyard_core::{Access, PathAccess, build_tool};
//! use toolyard_test::ToolBench;
//!
//! #[derive(Deserialize, JsonSchema)]
//! struct Size {
//!     path: String,
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), toolyard_core::BoxError> {
//! let size = build_tool("Size", |input: Size, cx| async move {
//!     Ok(tokio::fs::metadata(cx.approved_path(&input.path)?).await?.len())
//! })
//! .accesses(|input| vec![Access::Read(PathAccess::file(&input.path))]);
//!
//! let bench = ToolBench::builder().tool(size).runtime(|r| r.deny("Read(.env)")).build()?;
//! bench.write("a.txt", "four")?;
//! assert_eq!(bench.call("Size", json!({"path": "a.txt"})).await.data, 4);
//! assert!(bench.call("Size", json!({"path": ".env"})).await.text().contains("denied"));
//! # Ok(()) }
//! ```

mod bench;
mod model;
mod prompter;
mod tools;

pub use bench::{ToolBench, ToolBenchBuilder};
pub use model::{ScriptedModel, ScriptedReply};
pub use prompter::RecordingPrompter;
pub use tools::{overflow_test, testing_permission};
/// The runtime and the session that a [`ToolBench`] hands out.
pub use toolyard_dispatch as dispatch;
