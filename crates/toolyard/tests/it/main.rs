//! Settings files and the built-in tools, through the facade.
#![cfg(all(unix, feature = "fs", feature = "search", feature = "shell"))]
#![allow(clippy::unwrap_used)]

mod config;
mod extending;
mod faults;
mod files;
mod preferences;
mod sandbox;
mod sources;
mod store;
mod stored;
mod support;
