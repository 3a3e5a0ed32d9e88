//! Sessions whose tools run in a container or over SSH, and the worker that runs them.
//!
//! On a runtime with [settings for workspaces](Settings::loader_for_workspaces), each session that
//! is [opened](Workspace::open) has its own project's settings too:
//!
//! ```no_run
//! use toolyard::prelude::*;
//! use toolyard::remote::{Endpoint, Workspace};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let settings = Settings::loader_for_workspaces().load()?;
//! let runtime = Runtime::builder().default_tools().settings(&settings).build()?;
//!
//! let workspace = Workspace::connect(Endpoint::command(["ssh", "box", "toolyard", "worker"])).await?;
//! let session = workspace.open(runtime.session_builder("/srv/app")).await?;
//! for warning in session.warnings() {
//!     eprintln!("{warning}");
//! }
//! # Ok(()) }
//! ```

pub use toolyard_remote::*;

pub use crate::settings::far::{Project, SessionBuilderExt};
use crate::{RuntimeBuilder, Settings};

/// The worker that `toolyard worker` runs. Each session gets the tools that work on files and
/// programs, set up as its project's settings and its host's say.
pub fn default_worker() -> Worker {
    worker_with(|builder, _| builder)
}

/// The [default worker](default_worker), with tools of your own. For each session, `add` gets the
/// runtime's builder and the session's settings, on a thread that may block. A tool with the name
/// of a default one replaces it.
pub fn worker_with(
    add: impl Fn(RuntimeBuilder, &Settings) -> RuntimeBuilder + Send + Sync + 'static,
) -> Worker {
    // Each session has a runtime of its own, and all of them share this.
    #[cfg(feature = "search")]
    let add = {
        let index = toolyard_search::Index::new();
        move |builder: RuntimeBuilder, settings: &Settings| {
            add(builder.extension(index.clone()), settings)
        }
    };
    Worker::with_setup(move |setup| crate::settings::far::runtime_for(setup, &add))
}
