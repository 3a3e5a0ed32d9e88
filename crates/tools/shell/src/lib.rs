//! The tools that run commands: [`Bash`], [`PowerShell`], and [`TaskOutput`] and [`TaskStop`] for
//! background jobs.
//!
//! Both shells share one runner. A command gets no stdin and no terminal, its output is bounded,
//! and nothing that it starts outlives its session. [`Bash`] declares what each part of a command
//! line will touch, so that rules and safety checks apply to it. A [`ShellSandbox`], made from
//! [`SandboxSettings`], confines what runs. A successful call's data is a [`ShellOutput`].
//!
//! ```
//! use toolyard_core::AnyTool;
//! use toolyard_shell::{Bash, SandboxSettings, ShellSandbox, TaskOutput, TaskStop};
//!
//! let settings: SandboxSettings =
//!     serde_json::from_str(r#"{"enabled": true, "network": {"allowedDomains": ["*.crates.io"]}}"#)?;
//! let sandbox = ShellSandbox::new(settings)?;
//! for warning in sandbox.warnings() {
//!     eprintln!("{warning}");
//! }
//!
//! let tools: [AnyTool; 3] =
//!     [Bash::new().sandbox(sandbox).into(), TaskOutput::new().into(), TaskStop::new().into()];
//! assert_eq!(tools.map(|tool| tool.name().to_owned()), ["Bash", "TaskOutput", "TaskStop"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A tool of your own runs a command under the same rules and sandbox through [`Bash::declare`] and
//! [`Bash::run`].
//!
//! # Features
//!
//! Each adds tools whose process outlives the call. `docs/terminals.md` describes them.
//!
//! | Feature | Adds |
//! |-|-|
//! | `terminal` | `Terminal` and `TerminalCapture`, on Unix |
//! | `repl` | `Repl`, on Unix |
//! | `monitor` | `Monitor` |

#![cfg_attr(
    not(all(unix, feature = "monitor", feature = "repl", feature = "terminal")),
    allow(dead_code, unused_imports, reason = "parts of the runner serve only the optional tools")
)]

mod bash;
mod git;
mod jobs;
#[cfg(feature = "monitor")]
mod monitor;
mod powershell;
#[cfg(all(unix, feature = "repl"))]
mod repl;
mod run;
mod sandbox;
#[cfg(all(unix, feature = "terminal"))]
mod terminal;
mod words;

pub use bash::Bash;
pub use jobs::{JobReport, JobStatus, TaskOutput, TaskOutputInput, TaskStop, TaskStopInput};
#[cfg(feature = "monitor")]
pub use monitor::{Monitor, MonitorInput};
pub use powershell::PowerShell;
#[cfg(all(unix, feature = "repl"))]
pub use repl::{Repl, ReplInput};
pub use run::{ShellInput, ShellOutput};
pub use sandbox::{
    FilesystemSettings, NetworkSettings, SandboxError, SandboxSettings, ShellSandbox,
};
// For the `toolyard` crate, which merges settings files and confines language servers.
#[doc(hidden)]
pub use sandbox::{HostRules, PathsOfFile, ServerSandbox, SettingsSources};
#[cfg(all(unix, feature = "terminal"))]
pub use terminal::{
    Terminal, TerminalCapture, TerminalCaptureInput, TerminalInput, TerminalOutput,
};
pub use toolyard_bash_analyzer::{Operands, Program};
pub use toolyard_sandbox::Backend;

/// Finds a program on this process's `PATH`, or where a shell would look if there is none.
fn find_program(name: &str) -> Option<std::path::PathBuf> {
    let search_path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    toolyard_process::find_program(name, search_path)
}
