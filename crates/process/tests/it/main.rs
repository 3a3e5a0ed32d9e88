//! Tests with real processes.
#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::panic)]

#[cfg(target_os = "linux")]
mod ending;
mod running;
mod terminal;

use std::time::Duration;

use toolyard_process::{Command, Event};

/// Longer than any test takes, even on a loaded machine.
const AMPLE: Duration = Duration::from_secs(120);

fn bash(script: &str) -> Command {
    Command::new("bash").args(["-c", script]).env("PATH", std::env::var_os("PATH").unwrap())
}

fn text(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).unwrap()
}

fn shown(event: Option<Event>) -> String {
    match event {
        Some(Event::Stdout { bytes, .. }) => text(&bytes).to_owned(),
        Some(Event::Exited { status, .. }) => status.to_string(),
        Some(other) => format!("{other:?}"),
        None => "the end".to_owned(),
    }
}
