//! Hooks, run against a stand-in for the pipeline.
#![allow(clippy::unwrap_used, clippy::panic)]

#[cfg(unix)]
mod commands;
mod config;
#[cfg(unix)]
mod conversation;
mod http;
mod in_process;
mod merging;
#[cfg(unix)]
mod stored;
mod support;
mod timeout;
