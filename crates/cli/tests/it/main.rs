//! The binary, run as its users run it.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

mod commands;
mod exec;
mod options;
mod support;
