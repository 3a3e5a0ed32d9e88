//! The worker's binary, reached as its users reach it.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, clippy::panic)]

mod bare_root;
mod container;
mod ending;
mod kills;
mod ssh;
mod support;
