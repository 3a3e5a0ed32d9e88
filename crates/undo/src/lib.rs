//! Keeps what is needed to take back the changes that commands make to files.
//!
//! Give a session the extension that [`commands`] returns. Whatever a call then changes in the
//! working directories gets a checkpoint, as an Edit does, whether a command, a job, a hook or a
//! tool of yours made the change.
//!
//! ```
//! use serde_json::json;
//! use toolyard_core::{NoInput, ToolCall, build_tool};
//! use toolyard_dispatch::Runtime;
//!
//! # #[tokio::main] async fn main() -> Result<(), toolyard_core::BoxError> {
//! # let folder = tempfile::tempdir()?;
//! let notes = folder.path().join("notes.md");
//! std::fs::write(&notes, "the only copy")?;
//! let tidy = build_tool("Tidy", |_: NoInput, cx| async move {
//!     Ok(tokio::fs::remove_file(cx.cwd().join("notes.md")).await?)
//! });
//! let runtime = Runtime::builder().tool(tidy).allow("Tidy").build()?;
//! let session = runtime.session_builder(folder.path()).extension(toolyard_undo::commands()).build()?;
//!
//! let outcome = session.turn([ToolCall::new("a", "Tidy", json!({}))]).await;
//! assert!(!notes.exists());
//!
//! session.undo_to(outcome.results()[0].mark).await;
//! assert_eq!(std::fs::read_to_string(&notes)?, "the only copy");
//! # Ok(()) }
//! ```
//!
//! A change is seen only afterwards, so a file's content must be at hand beforehand. For a file that
//! git has unchanged, it is borrowed from there; the others are copied. Git's folder is only read,
//! and no program is run.

mod copies;
mod git;
mod holdings;
mod ignored;
mod references;
mod scope;
mod tree;
mod trees;

pub use toolyard_disk::CommandUndo;

/// How much the copies of a session's files may take, unless you say otherwise: 512 MiB.
pub const DEFAULT_BUDGET: u64 = 512 << 20;

/// The extension for one session. It does nothing until a call might change something.
pub fn commands() -> CommandUndo {
    commands_within(DEFAULT_BUDGET)
}

/// As [`commands`], with another limit on the bytes that are copied beforehand. The smallest files
/// are copied first, and an undo names any change that it cannot take back for want of a copy.
pub fn commands_within(budget: u64) -> CommandUndo {
    CommandUndo::new(trees::Trees::new(budget))
}
