//! The shell tools, run through the real pipeline with real processes.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, clippy::panic)]

mod directory;
mod fixture;
mod git;
mod jobs;
mod leaks;
mod output;
mod permissions;
mod powershell;
mod running;
mod sandbox;
mod sed;
