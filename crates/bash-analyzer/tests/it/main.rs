//! The analyzer, through its public API.
#![allow(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

mod forms;
mod generator;
mod limits;
mod paths;
mod read_only;
mod real_bash;
mod reports;
mod sed_edit;
