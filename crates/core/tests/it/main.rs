//! Tests of the pieces that work without a runtime; `toolyard-dispatch` tests the rest.
#![allow(clippy::unwrap_used, reason = "a test's helpers may panic")]

mod destructive;
mod messages;
#[cfg(unix)]
mod paths;
mod secrets;
mod session;
mod tools;
