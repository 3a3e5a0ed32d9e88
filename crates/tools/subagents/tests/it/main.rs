//! The family through the real pipeline, with real tools and scripted models.
#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests")]

mod agents;
mod context;
mod endings;
mod files;
mod forks;
mod instructions;
mod interruptions;
mod names;
mod permissions;
mod skill_effects;
mod skill_text;
mod skills;
mod slash_commands;
mod stored;
mod subfolders;
mod support;
mod teams;
mod workflows;
mod worktrees;
