//! The binary, run as its users run it.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

mod commands;
mod exec;
mod hooks;
mod instructions;
mod lsp;
mod mcp;
mod mcp_offers;
mod model_server;
mod options;
mod policy;
mod programs;
mod run;
mod sdk_types;
mod search;
mod setups;
mod sign_in;
mod state;
mod stored;
mod subagents;
mod support;
mod triggers;
mod undo;
mod workspace;
