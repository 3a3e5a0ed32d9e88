//! Tools in a container or over SSH, with policy and keys at home.
//!
//! A [`Worker`] serves a runtime's tools on a byte stream. A host connects to it through an
//! [`Endpoint`], and opens sessions in that [`Workspace`]. The files, commands and checkpoints of
//! such a session are the worker's. Its rules, prompts, audit log, model and keys stay on the host.
//!
//! ```no_run
//! use toolyard_dispatch::Runtime;
//! use toolyard_remote::{Endpoint, Workspace};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let runtime = Runtime::builder().deny("Read(.env)").build()?;
//! let workspace = Workspace::connect(Endpoint::command(["ssh", "box", "toolyard", "worker"])).await?;
//! let session = workspace.open(runtime.session_builder("/srv/app")).await?;
//! // From here on it is a session like any other.
//! session.shutdown().await;
//! workspace.shutdown().await;
//! # Ok(()) }
//! ```

mod endpoint;
mod error;
mod host;
mod link;
mod protocol;
mod worker;

pub use endpoint::Endpoint;
pub use error::Error;
pub use host::Workspace;
#[doc(hidden)]
pub use host::{Attendant, Begun, Furnisher, Furnishing};
#[doc(hidden)]
pub use worker::Setup;
pub use worker::Worker;
