//! Confines a child process with bubblewrap, Landlock or Seatbelt.
//!
//! A [`Policy`] says what a command may reach. A [`Sandbox`] is a [`Backend`] that has been found to work here. It
//! states the [`Gap`]s that it would leave in a policy, and turns an [`Invocation`] into a
//! [`Command`](std::process::Command) for you to spawn, with a [`Guard`] to keep until that command has ended.
//!
//! ```no_run
//! use toolyard_sandbox::{Invocation, Policy, Sandbox};
//!
//! let sandbox = Sandbox::detect()?;
//! let policy = Policy::new()
//!     .writable("/home/me/project")
//!     .read_only("/home/me/project/.git/hooks")
//!     .hidden("/home/me/.ssh")
//!     .allow_domain("*.crates.io");
//! for gap in sandbox.gaps(&policy)? {
//!     eprintln!("partly confined: {gap}");
//! }
//!
//! let build = Invocation::new("cargo", "/home/me/project").args(["build"]).envs([("PATH", "/usr/bin:/bin")]);
//! let (mut command, guard) = sandbox.prepare(&policy, &build)?;
//! let status = command.status()?;
//! drop(guard);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Everything here is synchronous and briefly touches the file system. `docs/sandbox.md` has the threat model.

#![cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, reason = "parts of the layout serve only the Linux back ends")
)]

mod caches;
mod domains;
mod error;
mod gap;
mod guard;
mod holder;
mod invocation;
mod layout;
#[cfg(target_os = "linux")]
mod linux;
mod obstacle;
mod plan;
mod policy;
mod removal;
mod resolve;
mod sandbox;
mod seatbelt;
mod space;

pub use error::{Error, Unavailable};
pub use gap::Gap;
pub use guard::Guard;
pub use invocation::Invocation;
pub use policy::Policy;
pub use sandbox::{Backend, Sandbox};
// For `toolyard-shell`, which runs the commands of a conversation.
#[doc(hidden)]
pub use holder::is_placeholder;
#[doc(hidden)]
pub use obstacle::{HostRefusal, Obstacle, Obstacles};
#[doc(hidden)]
pub use space::{AskForHost, GitWatcher, SharedRun, SharedSpace, remove_leftovers};

// For the test that interrupts each tool.
#[doc(hidden)]
#[cfg(target_os = "linux")]
pub use linux::{DiskStep, intercept_disk_steps};
