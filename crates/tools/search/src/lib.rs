//! The [`Grep`] and [`Glob`] tools.
//!
//! Both walk a tree in process and in parallel, on ripgrep's crates. They declare a read of that
//! tree, leave out each file that the session's policy hides, and give the host a [`SearchOutput`]: one
//! page of [`Hit`]s, with notes on whatever was cut or could not be searched. With an [`Index`], they
//! give the same answers in a large tree much sooner.
//!
//! ```
//! use std::time::Duration;
//!
//! use toolyard_core::Tool;
//! use toolyard_search::{Glob, Grep};
//!
//! // Give these to a runtime's builder, or `toolyard_search::tools()` for the defaults.
//! let grep = Grep::new().time_limit(Duration::from_secs(10));
//! let glob = Glob::new().max_results(500).ignore_files(false);
//!
//! assert_eq!((grep.name(), glob.name()), ("Grep", "Glob"));
//! assert_eq!(toolyard_search::tools().len(), 2);
//! ```

mod candidates;
mod files;
mod found;
mod glob;
mod grep;
mod ignores;
mod index;
mod names;
mod page;
mod root;
mod source;
mod tally;
mod threads;
mod traverse;
mod walk;

pub use found::{Hit, SearchOutput};
pub use glob::{Glob, GlobInput};
pub use grep::{Grep, GrepInput};
pub use index::{Index, IndexStatus};

/// The search tools, with their default limits.
pub fn tools() -> Vec<toolyard_core::AnyTool> {
    vec![Grep::new().into(), Glob::new().into()]
}
