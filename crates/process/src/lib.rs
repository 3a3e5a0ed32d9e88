//! Runs a child process so that it can neither hang its caller nor outlive it.
//!
//! A [`Command`] starts in a session of its own, with no terminal, a null stdin and only the
//! environment it is given. [`Command::run`] waits for it under a deadline and returns its bounded
//! [`Output`]. [`Command::spawn`] gives a [`Child`], which streams [`Event`]s or hands over its
//! pipes. On Unix, `Command::spawn_in_terminal` gives the child a pseudo-terminal instead.
//!
//! The child and whatever it starts form its *group*. On a deadline, a request or a drop, the whole
//! group gets `SIGTERM` and, after a grace period, `SIGKILL`.
//!
//! ```
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> std::io::Result<()> {
//! # #[cfg(unix)] {
//! use std::time::Duration;
//! use toolyard_process::Command;
//!
//! let output = Command::new("sh")
//!     .args(["-c", r#"read name; echo "$GREETING, $name""#])
//!     .envs([("GREETING", "hello")])
//!     .stdin("world\n")
//!     .run(Duration::from_secs(30))
//!     .await?;
//! assert!(output.success());
//! assert_eq!(output.stdout, b"hello, world\n");
//! # } Ok(()) }
//! ```
//!
//! # What belongs to the group
//!
//! | System | Members |
//! |-|-|
//! | Linux | Every process in the child's session, so also those under `timeout` or `set -m` |
//! | Other Unix | The child's process group |
//! | Windows | The child's process tree, while the child lives. It is ended without a grace period |
//!
//! A daemon that calls `setsid` leaves the group; only a PID namespace can hold one.
//!
//! On Linux, if this process is killed, the kernel kills the child's process group too, even if the
//! child is only just starting.
//!
//! The child is reaped when its group is empty and not before. Until then its id cannot be reused,
//! so no signal ever reaches a stranger.
//!
//! Everything here needs a tokio runtime with I/O and time enabled.

mod child;
mod command;
mod descriptors;
mod lookup;
mod output;
mod pipe;
#[cfg(unix)]
mod pty;
mod signals;
mod static_glibc;

#[cfg(unix)]
#[path = "unix/mod.rs"]
mod system;
#[cfg(windows)]
#[path = "windows.rs"]
mod system;

#[doc(hidden)] // For toolyard-shell.
pub use child::GroupProbe;
pub use child::{Child, Event};
pub use command::Command;
#[doc(hidden)] // For toolyard-shell.
pub use descriptors::is_short_of_descriptors;
pub use lookup::find_program;
pub use output::Output;
#[cfg(unix)]
pub use pty::Pty;
#[doc(hidden)] // For the binary and the worker.
pub use signals::listen_for_end;
#[doc(hidden)] // For the small worker.
pub use static_glibc::use_built_in_lookups;
#[cfg(unix)]
#[doc(hidden)] // For toolyard-remote.
pub use system::TerminalLoan;
#[cfg(target_os = "linux")]
#[doc(hidden)] // For the worker's binaries.
pub use system::keeper::run_under_keeper;

/// Only Linux lets a process adopt orphans, so elsewhere the caller does its work itself.
#[cfg(not(target_os = "linux"))]
#[doc(hidden)] // For the worker's binaries.
pub fn run_under_keeper() -> Option<std::process::ExitCode> {
    None
}
