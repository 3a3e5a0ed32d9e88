//! The shell tools, run through the real pipeline with real processes.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, clippy::panic)]

mod directory;
mod environment;
mod fixture;
mod full_disk;
mod git;
mod jobs;
mod leaks;
mod leftovers;
#[cfg(feature = "monitor")]
mod monitor;
mod moving;
mod output;
mod own_tools;
mod permissions;
mod plain_sh;
mod powershell;
#[cfg(feature = "repl")]
mod repl;
mod running;
mod sandbox;
mod sed;
mod setters;
mod stored;
#[cfg(feature = "terminal")]
mod terminal;
mod workflows;
