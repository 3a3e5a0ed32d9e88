//! The crate's public behaviour, on real folders.

#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "the fixtures are test code too")]

mod classifier;
mod commands;
mod layers;
mod names;
mod paths;
mod policy;
mod properties;
mod safety;
mod sessions;
mod spellings;
mod suggestions;
mod support;
mod syntax;
