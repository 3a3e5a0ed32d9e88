//! Tests of both protocols against loopback servers.
#![allow(clippy::unwrap_used, reason = "a test's helpers may panic")]

mod anthropic;
mod faults;
mod history;
mod openai;
mod server;
