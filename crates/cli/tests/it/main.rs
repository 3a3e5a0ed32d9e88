//! The binary, run as its users run it.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

mod commands;
mod exec;
mod mcp;
mod options;
mod policy;
mod programs;
mod stored;
mod subagents;
mod support;
mod triggers;
