//! Tests of the four protocols against loopback servers.
#![allow(clippy::unwrap_used, reason = "a test's helpers may panic")]

mod anthropic;
mod errors;
mod faults;
mod gemini;
mod history;
mod moving;
mod openai;
mod remedies;
mod responses;
mod server;
mod settings;
mod surrogates;
