//! Tests across crates.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test's helpers may panic")]

#[cfg(unix)]
mod catalogue;
#[cfg(target_os = "linux")]
mod days_work;
#[cfg(target_os = "linux")]
mod interruptions;
mod layers;
#[cfg(unix)]
mod long_jobs;
mod random_jobs;
#[cfg(unix)]
mod remote_agents;
mod source;
#[cfg(target_os = "linux")]
mod undo;
