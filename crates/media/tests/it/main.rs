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
