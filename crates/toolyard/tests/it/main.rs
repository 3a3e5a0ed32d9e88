//! Settings files and the built-in tools, through the facade.
#![cfg(all(unix, feature = "fs", feature = "search", feature = "shell"))]
#![allow(clippy::unwrap_used)]

mod config;
mod environment;
mod extending;
mod faults;
mod files;
mod keys;
mod plugins;
mod preferences;
mod repository;
mod sandbox;
mod servers;
mod sources;
mod store;
mod stored;
mod support;
#[cfg(feature = "remote")]
mod workspace;
