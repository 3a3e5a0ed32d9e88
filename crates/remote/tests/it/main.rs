//! Hosts and workers, over real streams and real files.
#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test's helpers may panic")]

mod calls;
mod decisions;
mod hooks;
mod hostile;
mod jobs;
mod long_use;
mod lost_links;
mod parity;
mod round_trips;
mod sandbox;
mod saving;
mod support;
