//! Tests of the registry through its public API.
#![allow(clippy::unwrap_used, reason = "a test's helpers may panic")]

mod deferral;
mod dialects;
mod input;
mod overflow;
mod patterns;
mod pool;
mod support;
