//! The pipeline and the scheduler, driven through sessions.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test's helpers may panic")]

mod approval;
mod children;
mod endings;
mod failures;
mod hooks;
mod limits;
mod nesting;
mod pipeline;
mod properties;
mod saving;
mod scheduling;
mod stored;
mod support;
mod wrapping;
