//! Tests with real processes.
#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::panic)]

#[cfg(target_os = "linux")]
mod ending;
mod running;
mod terminal;

use std::time::Duration;

use toolyard_process::Command;

/// Longer than any test takes, even on a loaded machine.
const AMPLE: Duration = Duration::from_secs(120);

fn bash(script: &str) -> Command {
    Command::new("bash").args(["-c", script]).env("PATH", std::env::var_os("PATH").unwrap())
}

fn text(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).unwrap()
}
