//! The tools through the real pipeline. Every server is the test's own, on loopback.
#![cfg(test)]

mod cron;
mod files;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "http")]
mod pull_requests;
#[cfg(feature = "http")]
mod server;
mod sleep;
mod stored;

use toolyard_core::{CallResult, FailureKind};

fn failure(result: &CallResult) -> Option<FailureKind> {
    result.failure.as_ref().map(|failure| failure.kind)
}
