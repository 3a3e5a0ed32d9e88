//! Tests of the public API.
#![allow(clippy::unwrap_used, clippy::panic)]

#[cfg(feature = "image")]
mod images;
#[cfg(feature = "pdf")]
mod pdfs;
mod text;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

#[cfg(any(feature = "image", feature = "pdf"))]
#[track_caller]
fn assert_says<T>(outcome: Result<T, impl std::fmt::Display>, words: &str) {
    let error = outcome.err().map(|error| error.to_string()).unwrap_or_default();
    assert!(error.contains(words), "{words:?} is not in {error:?}");
}
